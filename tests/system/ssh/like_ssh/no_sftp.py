"""Servers with a shell, on which scp fails."""

from tests.rig import parts


def no_sftp_subsystem_and_one_session_at_a_time(lab):
    lab.add(sshd=["#no sftp", "MaxSessions 1"])


def sftp_server_that_is_not_installed(lab):
    lab.add(sshd=["Subsystem sftp /nonexistent"], python=parts.python36())


def login_script_that_prints(lab):
    server = lab.add(sshd=["Subsystem sftp {sftp_server}"])
    (server.home / ".bashrc").write_text("echo Welcome!\n")
