"""Copies through the startup files and wrappers that stand between sshd and a command."""

import pytest

from gputui.transfer.types.failure import FailureReason
from gputui.transfer.types.notice import NoticeKind
from tests.rig.files import Trip, tree, write
from tests.rig.lab import UNSHARED
from tests.rig.trees import MIB

BY_THE_SHELL = "Subsystem sftp {sftp_server}"
UNQUOTED = "ForceCommand $SSH_ORIGINAL_COMMAND"
PLAIN_WORDS_ONLY = 'case $SSH_ORIGINAL_COMMAND in *[\\;\\(\\"]*) echo Rejected; exit 1;; esac'
thorough = pytest.mark.thorough

# The lines of sshd_config, and the .bashrc.
SETUPS = {
    "exec sh": ([BY_THE_SHELL], "exec sh"),
    "exec sh, internal SFTP": ([], "exec sh"),
    "exec bash -l": ([BY_THE_SHELL], "echo Welcome; kept=$PATH; export kept; exec /bin/bash -l"),
    "sh without exec": ([BY_THE_SHELL], "sh"),
    "a question": ([BY_THE_SHELL], "printf 'Load CUDA? '; read answer"),
    "text": ([BY_THE_SHELL], "echo Welcome; printf careful >&2"),
    "another folder": ([], "cd /tmp"),
    "unquoted": ([UNQUOTED], ""),
    "unquoted, SFTP works": ([UNQUOTED, BY_THE_SHELL], ""),
    "unquoted, one session": ([UNQUOTED, "MaxSessions 1"], ""),
    "unquoted exec": (["ForceCommand exec $SSH_ORIGINAL_COMMAND"], ""),
    "eval": (['ForceCommand eval "$SSH_ORIGINAL_COMMAND"'], ""),
    "sh -c": (['ForceCommand sh -c "$SSH_ORIGINAL_COMMAND"'], ""),
    "plain words only": ([f"ForceCommand {PLAIN_WORDS_ONLY}; $SSH_ORIGINAL_COMMAND"], ""),
    "authorized_keys": ([], ""),
}
USUAL = {
    ("exec sh", "upload", "builtin"),
    ("unquoted", "download", "ssh"),
    ("unquoted, SFTP works", "direct", "builtin"),
}


def restrict_keys(server, command):
    keys = server.folder / "authorized_keys"
    lines = keys.read_text().splitlines()
    keys.write_text("".join(f'command="{command}" {line}\n' for line in lines if line))


def change_passwd(server, old, new):
    passwd = server.root / "etc/passwd"
    passwd.write_text(passwd.read_text().replace(old, new))


def every_case():
    ways = [(way, by) for way in ("download", "upload") for by in ("builtin", "ssh", UNSHARED)]
    cases = [(setup, *way) for setup in SETUPS for way in (*ways, ("direct", "builtin"))]
    cases.remove(("unquoted, one session", "direct", "builtin"))  # -R needs three sessions
    return [pytest.param(*case, marks=() if case in USUAL else thorough) for case in cases]


@pytest.mark.parametrize(("setup", "way", "transport"), every_case())
async def test_a_copy_works_where_commands_do(
    lab, tmp_path, monkeypatch, workers_first, setup, way, transport
):
    sshd, bashrc = SETUPS[setup]
    lab.use(transport, monkeypatch)
    trip = Trip(lab, tmp_path, way, {"sshd": sshd})
    if way == "direct":  # the rig has moved the source's home, for the sake of its .ssh
        source = lab.servers["lab9"]
        change_passwd(source, "::/run/rig:", "::/home/me:")
        (source.folder / ".ssh").rename(source.home / ".ssh")
    for name, server in lab.servers.items():
        (server.home / ".bashrc").write_text(f"{bashrc}\n")
        (server.home / ".bash_profile").write_text("PATH=$kept\n")
        if setup == "authorized_keys":
            restrict_keys(server, "$SSH_ORIGINAL_COMMAND")
        if way == "download":
            link = lab.link(name)
            await link.warm_up()
            await link.close()
    write(trip.source / "ds/small", 1000)
    write(trip.source / "ds/large", 10 * MIB)
    summary = await trip.copy("ds", "ds", recursive=True, connections=1)
    assert (summary.failures, tree(trip.target / "ds")) == ((), tree(trip.source / "ds"))
    assert NoticeKind.CONNECTION_FAILED not in trip.events
    assert (NoticeKind.SFTP_ONLY in trip.events) == (
        "MaxSessions 1" in sshd and transport != UNSHARED
    )
    if transport == "builtin" and way != "direct":
        (server,) = lab.servers.values()
        assert (summary.connections, server.logins("paramiko")) == (2, 1)
    # A shell that ran the helper's source as a script would leave files.
    for server in lab.servers.values():
        assert {each.name for each in server.home.glob("[!.]*")} == {"ds"}


@thorough
@pytest.mark.parametrize("way", ["download", "upload"])
@pytest.mark.parametrize(("shell", "sshd"), [("tcsh", [BY_THE_SHELL]), ("fish", [])])
async def test_a_copy_works_with_a_shell_of_another_family(lab, tmp_path, shell, sshd, way):
    trip = Trip(lab, tmp_path, way, {"shell": shell, "sshd": sshd})
    (server,) = lab.servers.values()
    program = next(line for line in server.run("cat /etc/passwd").split() if line[:3] == "me:")
    program = program.rpartition(":")[2]
    change_passwd(server, program, "/bin/bash")
    (server.home / ".bashrc").write_text(f"exec {program}\n")
    data = write(trip.source / "large", 5 * MIB)
    assert ((await trip.copy("large", ".")).failures, tree(trip.target)["large"]) == ((), data)
    # fish runs nothing until its input ends, so only sshd's own SFTP works.
    assert (NoticeKind.SFTP_ONLY in trip.events) == (shell == "fish")


@pytest.mark.parametrize("transport", ["builtin", pytest.param("ssh", marks=thorough)])
async def test_an_account_with_a_fixed_command_gets_no_copy(lab, tmp_path, monkeypatch, transport):
    lab.use(transport, monkeypatch)
    trip = Trip(lab, tmp_path, "upload", {})
    restrict_keys(lab.servers["w5"], "echo Backups only")
    write(trip.source / "file")
    (failure,) = (await trip.copy("file", ".")).failures
    assert (failure.reason, failure.detail) == (FailureReason.NO_SFTP, "Backups only")
    assert (tree(trip.target), lab.servers["w5"].listener.connections) == ({}, 1)
