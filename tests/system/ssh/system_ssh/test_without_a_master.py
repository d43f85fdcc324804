"""One login serves where ssh cannot share its connection, as on Windows."""

import pytest

from gputui.model.errors import GputuiError
from gputui.ssh.auth import timeouts
from gputui.ssh.command import Command
from gputui.ssh.shell import SLOW_START
from gputui.ssh.transfer_route import connector
from gputui.transfer.transfer import Transfer
from gputui.transfer.types.notice import NoticeKind
from gputui.transfer.types.request import Location, Request
from tests.rig import direct
from tests.rig.files import MEDIUM, tree, write
from tests.rig.lab import UNSHARED, until
from tests.rig.logins import CODES, User, add_with_pam, configure, put_behind, set_pam
from tests.rig.other_servers import NoShell
from tests.rig.server import Server, make_key
from tests.system.ssh.like_ssh.clients import Case, Clients

HELLO = Command(("echo", "hi"))
REPORT = '<nvidia_smi_log><gpu id="00000000:1A:00.0"><uuid>GPU-1</uuid></gpu></nvidia_smi_log>'


@pytest.fixture(autouse=True)
def without_a_master(lab, monkeypatch):
    lab.use(UNSHARED, monkeypatch)


class WithSftpServerInUsr(Server):
    def _sshd_command(self, extra_settings):
        command = super()._sshd_command(extra_settings)
        (self.folder / "usr/lib").mkdir(exist_ok=True)
        (self.folder / "usr/lib/sftp-server").symlink_to(self.sftp_server)
        return command


def add_with_code(lab, sftp_options="", **options):
    """Its /etc/ssh/sshd_config names an sftp-server, unless `sftp_options` is None."""
    server = add_with_pam(lab, ["code"], **options)
    if sftp_options is not None:
        (server.root / "etc/ssh").mkdir(exist_ok=True)
        line = f"Subsystem\tsftp  {server.sftp_server} {sftp_options} # a comment\n"
        (server.root / "etc/ssh/sshd_config").write_text(line)
    return server


async def copy(link, source, target, **options):
    """Returns the failures, and the kinds of the notices."""
    notices, request = [], Request((source,), target, **options)
    summary = await Transfer(request, connector(lambda host: link), None, notices.append).run()
    return summary.failures, {notice.kind for notice in notices}


@pytest.mark.parametrize(
    "options",
    [
        pytest.param({"sshd": ["#no sftp"], "sftp_options": None}, id="no SFTP"),
        pytest.param({"python": False}, id="no Python"),
        pytest.param({}, id="both", marks=pytest.mark.thorough),
    ],
)
def test_status_and_a_copy_ask_for_one_code_each(lab, options, monkeypatch, tmp_path):
    server = add_with_code(lab, **options)
    server.replay_smi(REPORT)
    data, clients = write(server.home / "f"), Clients(lab, Case(), monkeypatch)
    for arguments in (("status", "lab9"), ("cp", "lab9:f", tmp_path / "copy")):
        result = clients.gputui(*arguments)
        assert result[:4] == (True, 1, 0, 1), result.output
    assert tree(tmp_path)["copy"] == data


@pytest.mark.thorough
def test_a_jump_host_asks_for_one_code_for_status_and_one_for_a_copy(lab, monkeypatch, tmp_path):
    put_behind(add_with_code(lab, name="gate"), server := lab.add())
    configure(lab, "Host lab9\nProxyJump gate")
    data, clients = write(server.home / "d/f", MEDIUM), Clients(lab, Case(), monkeypatch)
    for arguments in (("status", "lab9"), ("cp", "-r", "lab9:d", tmp_path)):
        result = clients.gputui(*arguments)
        assert result[:4] == (True, 1, 0, 2), result.output
    assert tree(tmp_path / "d") == {"f": data}


@pytest.mark.parametrize("python", [True, False])
async def test_an_upload_after_a_code_follows_the_options_of_sftp(lab, links, tmp_path, python):
    server, user = add_with_code(lab, "-u 027", python=python), User(*CODES)
    data, link = write(tmp_path / "f", MEDIUM), links(prompter=user)
    assert (await link.run(HELLO)).output == "hi\n"  # as the check for read-only hosts does
    ends = Location(None, str(tmp_path / "f")), Location("lab9", "f")
    failures, notices = await copy(link, *ends, connections=2)
    assert (failures, NoticeKind.SFTP_ONLY in notices) == ((), not python)
    assert (tree(server.home)["f"], (server.home / "f").stat().st_mode & 0o777) == (data, 0o640)
    assert (len(user.questions), server.listener.connections) == (1, 1)


async def test_in_place_of_internal_sftp_the_program_starts_at_home(lab, links, tmp_path):
    server = add_with_code(lab, "-u 027", kind=WithSftpServerInUsr)
    settings = server.root / "etc/ssh/sshd_config"
    settings.write_text(settings.read_text().replace(str(server.sftp_server), "internal-sftp"))
    (server.home / ".bashrc").write_text("cd /tmp\n")
    write(tmp_path / "f")
    ends = Location(None, str(tmp_path / "f")), Location("lab9", "f")
    await copy(links(prompter=User(*CODES)), *ends)
    assert (server.home / "f").stat().st_mode & 0o777 == 0o640


def test_a_direct_copy_asks_for_one_code(lab, monkeypatch):
    source, target = add_with_code(lab), lab.add("w5")
    between, data = direct.join(source, target), write(source.home / "f")
    # `join` has moved the account's home.
    set_pam(source, "auth required /run/rig/codes.so secret=/home/me/.google_authenticator")
    result = Clients(lab, Case(), monkeypatch).gputui("cp", "-R", "lab9:/home/me/f", "w5:f")
    assert (result.got_in, result.prompts) == (True, 1), result.output
    assert (tree(target.home)["f"], between.connections) == (data, 1)


@pytest.mark.parametrize(("first_key", "logins"), [("id", 2), ("wrong", 1)])
async def test_sftp_gets_a_login_unless_that_would_repeat_a_failure(
    lab, links, tmp_path, first_key, logins
):
    server, _ = lab.add(), make_key(lab.folder / "wrong")
    configure(lab, f"IdentityFile {lab.folder / first_key}")
    data = write(server.home / "f")
    await copy(links(), Location("lab9", "f"), Location(None, str(tmp_path / "copy")))
    assert (tree(tmp_path)["copy"], server.listener.connections) == (data, logins)


async def test_an_account_with_only_sftp_takes_a_second_code_and_no_third(lab, links, tmp_path):
    server, user, told = add_with_code(lab, kind=NoShell), User(*CODES), []
    user.tell = lambda host, message: told.append(message.template)
    data = write(tmp_path / "f", MEDIUM)
    ends = Location(None, str(tmp_path / "f")), Location("lab9", "f")
    failures, _ = await copy(links(prompter=user), *ends, connections=2)
    assert (failures, tree(server.home)["f"], len(user.questions)) == ((), data, 2)
    assert sum("one more login" in each for each in told) == 1


async def test_nologin_costs_one_connection_until_it_is_lifted(isolated_lab, links, tmp_path):
    server, link = isolated_lab.add(), links()
    (server.root / "etc/nologin").write_text("Back at noon\n")
    (failure,), _ = await copy(link, Location("lab9", "f"), Location(None, str(tmp_path)))
    assert (failure.detail, server.listener.connections) == ("Back at noon", 1)
    with pytest.raises(GputuiError, match="Back at noon"):
        await link.run(HELLO)
    (server.root / "etc/nologin").unlink()
    assert [(await link.run(HELLO)).output for _ in range(2)] == ["hi\n"] * 2
    assert server.listener.connections == 2


async def test_the_user_is_told_of_a_slow_shell(lab, links, monkeypatch):
    lab.add()
    user, told = User(), []
    user.tell = lambda host, message: told.append(message)
    monkeypatch.setattr("gputui.ssh.system.sessions.SLOW_START_S", 0)
    await links(prompter=user).route()
    assert told == [SLOW_START]


async def test_a_copy_that_finds_the_carrier_silent_gives_it_up(lab, links, monkeypatch):
    server, link = lab.add(), links()
    await link.warm_up()
    server.listener.freeze()
    monkeypatch.setattr(timeouts, "KEEPALIVE_S", 0.05)
    await (await link.route()).open_stream("cat", print, lambda: None)
    await until(lambda: link.login.is_closed)


@pytest.mark.parametrize("python", [True, False], ids=["Python", "bash"])
async def test_shells_run_side_by_side_and_end_when_they_are_left(lab, links, python):
    server, link = lab.add(python=python), links()
    (data := server.home / "data").write_bytes(every_byte := bytes(range(256)) * 700)
    talker, reader, deaf = [await link.open_sh() for _ in range(3)]
    talker.write(b"while echo more; do sleep 0.05; done\n")
    deaf.write(b"exec <&-; echo closed; exec sleep 1\n")
    await deaf.read_until(b"closed\n")
    deaf.write(b"nobody reads this\n")
    reader.write(b'echo ready; cat - "$HOME/data"; echo the end; exit\n')
    await reader.read_until(b"ready\n")
    reader.write(every_byte)
    reader.end_input()
    assert await reader.read_until(b"the end\n") == every_byte + data.read_bytes()
    for each in (talker, reader, deaf):
        each.close()
    await until(lambda: not any(map(server.listener.pids, ("sh\n", "dd", "sleep"))))
    assert ((await link.run(HELLO)).output, server.listener.connections) == ("hi\n", 1)
