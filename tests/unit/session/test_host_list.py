"""Naming hosts in the list, and what is saved of them."""

import pytest

from gputui.model.errors import GputuiError
from gputui.monitor.fleet import Fleet
from gputui.present.messages import say
from gputui.session.host_list import HostList
from gputui.session.session import Session
from gputui.ssh.config.target import NamedHost, SshOptions, SshTarget
from gputui.ssh.importing.imported_host import UnusableHost
from gputui.storage.settings.errors import SettingsFileError
from gputui.storage.settings.file import SettingsFile
from gputui.storage.store import Store

SAVED = 'version = 2\nhosts = ["云"]\n[named_hosts."云"]\naddress = "me@a:1"  # rented\n'


@pytest.fixture
def path(private_home):
    return private_home / "settings.toml"


def opened(path, text=None):
    if text is not None:
        path.write_text(text, "utf-8")
    saved = (file := SettingsFile(path)).load()
    session = Session(Fleet(()), Store(), None, file, ssh=SshOptions(named_hosts=saved.named_hosts))
    for name in saved.hosts:
        session.fleet.add(session.make_host(name))
    return HostList(session, ["lab9"]), session


def add(hosts, *typed):
    hosts.add(addition := hosts.read(*typed))
    hosts.apply()
    return " ".join(map(say, addition.caveats))


def test_only_a_named_host_makes_the_file_version_2(path):
    add(opened(path, "version = 1  # old\n[groups]\ng = ['w5']\n")[0], "ssh -p 2222 me@h")
    assert "version = 1" in path.read_text()
    add(opened(path)[0], "ssh -J gate me@h", "big.one")
    add(opened(path)[0], "ssh -C me@h")
    saved = SettingsFile(path).load()
    assert path.read_text().startswith("version = 2  # old\n")
    assert (saved.hosts, saved.groups) == (("me@h:2222", "big.one", "me@h"), {"g": ("w5",)})
    assert saved.named_hosts == {
        "big.one": NamedHost("me@h", (), ("ProxyJump=gate",)),
        "me@h": NamedHost("me@h", (), ("Compression=yes",)),
    }


def test_a_name_gets_a_new_address_after_a_warning_and_is_watched_there(path):
    hosts, session = opened(path, SAVED)
    before = session.fleet.hosts["云"]
    assert add(hosts, "ssh -p 2 me@b", "云") == "This replaces 云 (me@a:1)."
    assert session.fleet.hosts["云"] is not before
    assert session.ssh.for_host("root@云")[0] == SshTarget("b", "root", 2)
    assert path.read_text("utf-8") == SAVED.replace("me@a:1", "me@b:2")


def test_an_unticked_name_is_offered_again_until_it_is_forgotten(path):
    hosts, _session = opened(path, SAVED)
    hosts.entries[0].ticked = False
    hosts.apply()
    hosts, _session = opened(path)
    assert hosts.entries[0].named == NamedHost("me@a:1")
    hosts.forget(hosts.entries[0])
    hosts.apply()
    assert [entry.name for entry in opened(path)[0].entries] == ["lab9"]


@pytest.mark.parametrize(
    ("text", "name", "cause"),
    [
        *(("h", name, "cannot be a name") for name in ("local", "c", "my box", "a:b", "@g", "-x")),
        *(("h", "lab9", "ssh config has"), ("a b", "two", "one host"), ("", "none", "one host")),
        *(("me@h 2222", "", "colon before the port"), ("ssh -C 云", "again", "Give its address")),
    ],
)
def test_a_name_that_would_not_work_is_refused(path, text, name, cause):
    with pytest.raises(UnusableHost) as raised:
        opened(path, SAVED)[0].read(text, name)
    assert cause in say(raised.value.message)


@pytest.mark.parametrize("text", ["sftp://me@h", "http://h/?token=x", "Host *\n Port 2", "S3cret!"])
def test_a_word_that_no_name_service_knows_is_refused(path, text):
    with pytest.raises(GputuiError):
        opened(path, "")[0].read(text)


@pytest.mark.parametrize("line", ["port = 22", "keys = 'a'", 'keys = ["D:\\temp"]'])
def test_a_mistake_in_a_named_host_is_an_error_with_its_line(path, line):
    with pytest.raises(SettingsFileError) as raised:
        opened(path, SAVED + line)
    assert raised.value.line == 5


def test_a_putty_session_is_saved_only_if_ticked_and_then_offered_once(path, monkeypatch):
    sessions = {name: {"HostName": "me@h"} for name in ("My box", "lab9")}
    monkeypatch.setattr("gputui.ssh.importing.putty.sessions", lambda: sessions)
    hosts, _session = opened(path, "")
    hosts.entries[2].ticked = hosts.entries[2].touched = True
    hosts.apply()
    assert SettingsFile(path).load().named_hosts == {"lab9-putty": NamedHost("me@h:22")}
    assert [entry.name for entry in opened(path)[0].entries] == ["lab9-putty", "lab9", "My-box"]
