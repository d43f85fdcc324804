"""--read-only-host covers a machine under any name, and no other machine."""

import shutil

import pytest

from gputui.model.errors import ErrorCode, GputuiError
from gputui.transfer.types.request import Location, Request
from tests.rig.lab import until
from tests.rig.server import public_key
from tests.rig.trips import add_alias

SAME = "This is the same machine as guarded."


@pytest.fixture
def server(lab):
    return lab.add_managed()


def add_guarded(lab, port, *, host_key=None, can_log_in=True):
    with lab.config.open("a") as file:
        file.write(f"Host guarded\n HostName 127.0.0.1\n Port {port}\n IdentityFile {lab.key}\n")
        file.write(" User me\n" if can_log_in else " User nobody\n")
    if host_key:
        with lab.known_hosts.open("a") as file:
            file.write(f"[127.0.0.1]:{port} {public_key(host_key)}\n")


@pytest.fixture
def second_port(server):
    listener = server.listener.on_another_port()
    yield listener.port
    listener.stop()


def persistence_off(lab):
    return lab.gputui("persistence", "lab9", "off", "--yes", "--read-only-host", "guarded")


@pytest.mark.parametrize("known_by", ["boot id", "host key", "address"])
def test_a_second_alias_of_a_read_only_machine_is_refused(lab, server, second_port, known_by):
    port = server.listener.port if known_by == "address" else second_port
    add_guarded(lab, port, host_key=server.host_keys[0], can_log_in=known_by == "boot id")
    if known_by == "address":
        lab.config.write_text(lab.config.read_text() + " HostKeyAlias never-seen\n")
    result = persistence_off(lab)
    assert (result.returncode, SAME in result.stderr, server.calls()) == (1, True, [])


def test_a_clone_with_the_same_host_key_and_a_host_that_is_down_protect_no_other(lab, server):
    clone = lab.add_managed("guarded", known=False)
    for suffix in ("", ".pub"):
        shutil.copy(f"{server.host_keys[0]}{suffix}", f"{clone.host_keys[0]}{suffix}")
    before = lab.known_hosts.read_text()
    pinned = f"[127.0.0.1]:{clone.listener.port} {public_key(clone.host_keys[0])}\n"
    lab.known_hosts.write_text(before + pinned)
    assert (persistence_off(lab).returncode, clone.logins()) == (0, 1)
    lab.add_managed("down").listener.stop()
    lab.change("persistence", "lab9", "on", "--read-only-host", "down")


def test_a_read_only_host_that_nothing_tells_apart_is_taken_for_the_same(lab, server, second_port):
    add_guarded(lab, second_port, can_log_in=False)
    result = persistence_off(lab)
    assert (result.returncode, server.calls()) == (1, [])
    assert "this may be the read-only host guarded" in result.stderr
    # A name with an empty label has no address, and no name server is asked for it.
    lab.config.write_text(lab.config.read_text() + "Host typo\n HostName no..where\n")
    lab.change("persistence", "lab9", "off", "--read-only-host", "typo")


def test_an_upload_to_an_alias_is_refused_and_a_download_is_not(lab, server, tmp_path):
    add_alias(lab, "guarded", server)
    (tmp_path / "up").touch()
    refused = lab.gputui("cp", tmp_path / "up", "lab9:", "--read-only-host", "guarded")
    assert (refused.returncode, SAME in refused.stderr) == (1, True)
    assert not (server.home / "up").exists()
    (server.home / "down").touch()
    lab.gputui("cp", "lab9:down", tmp_path, "--read-only-host", "guarded")
    assert (tmp_path / "down").exists()


async def test_the_app_refuses_an_upload_to_an_alias_and_then_shows_it_as_read_only(
    lab, server, tmp_path
):
    add_alias(lab, "guarded", server)
    (tmp_path / "up").touch()
    request = Request((Location(None, str(tmp_path / "up")),), Location("lab9", "."))
    async with (session := lab.session(hosts=["guarded"])).fleet:
        transfer = session.transfers.add(request)
        await until(lambda: transfer.failures or transfer.summary)
        assert [failure.code for failure in transfer.failures] == [ErrorCode.READ_ONLY]
        assert (session.can_change("lab9"), (server.home / "up").exists()) == (False, False)
        with pytest.raises(GputuiError):
            session.transfers.add(request)


async def test_two_watched_aliases_are_matched_without_another_login(lab, server):
    add_alias(lab, "guarded", server)
    async with (session := lab.session(hosts=["guarded"])).fleet as fleet:
        fleet.add(session.make_host("guarded"))
        await until(lambda: not session.can_change("lab9"))
    assert server.logins() == 2
