"""Accounts whose startup files or wrapper stand between sshd and a command."""

from tests.rig import parts

SFTP_BY_THE_SHELL = "Subsystem sftp {sftp_server}"


def login_script_that_becomes_another_shell(lab):
    (lab.add(sshd=[SFTP_BY_THE_SHELL]).home / ".bashrc").write_text("exec sh\n")


def wrapper_that_does_not_quote_the_command(lab):
    lab.add(sshd=["ForceCommand $SSH_ORIGINAL_COMMAND"], python=parts.python36())
