"""PuTTY's saved sessions. Under Wine they are in the registry, and elsewhere in files."""

import sys
import uuid
from urllib.parse import quote

import pytest

from gputui.present.messages import say
from gputui.ssh.config.target import NamedHost
from gputui.ssh.importing import putty
from gputui.ssh.importing.imported_host import UnusableHost


@pytest.fixture
def save(private_home, monkeypatch):
    """Saves a session as PuTTY does, but not among the user's own."""
    root = rf"Software\gputui-test-{uuid.uuid4().hex}"
    monkeypatch.setattr(putty, "REGISTRY_KEY", root)
    names = []

    def in_registry(name, **settings):
        names.append(name := rf"{root}\{name}")
        with winreg.CreateKey(winreg.HKEY_CURRENT_USER, name) as key:
            for setting, value in settings.items():
                kind = winreg.REG_DWORD if isinstance(value, int) else winreg.REG_SZ
                winreg.SetValueEx(key, setting, 0, kind, value)

    def in_a_file(name, **settings):
        (folder := private_home / ".putty/sessions").mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("".join(f"{k}={v}\n" for k, v in settings.items()), "utf-8")

    if sys.platform != "win32":
        yield in_a_file
        return
    import winreg

    yield in_registry
    for name in [*names, root] if names else ():
        winreg.DeleteKey(winreg.HKEY_CURRENT_USER, name)


def test_ssh_sessions_are_listed_by_their_decoded_names(save, monkeypatch):
    monkeypatch.setattr("locale.getencoding", lambda: "cp936")
    assert putty.sessions() == {}
    save(quote("实验室 9号", encoding="gbk"), HostName="a", PortNumber=2222, UserName="张三")
    save(
        quote("学校", encoding="gbk"),
        HostName="me@b:7",
        PortNumber=22,
        UserName="other",
        Protocol="ssh",
    )
    save("Default%20Settings", HostName="", Protocol="ssh")
    save("switch", HostName="c", Protocol="telnet")
    assert {name: putty.read(each, {}).host for name, each in putty.sessions().items()} == {
        "实验室 9号": NamedHost("张三@a:2222"),
        "学校": NamedHost("me@b:22"),  # its bytes are valid UTF-8 too
    }


def test_a_jump_host_is_taken_over_and_another_proxy_is_refused(save):
    save("gate", HostName="me@g", PortNumber=2)
    save("by-session", HostName="me@a", ProxyMethod=6, ProxyHost="gate", ProxyPort=80)
    save("by-host", HostName="me@a", ProxyMethod=6, ProxyHost="j", ProxyPort=3, ProxyUsername="u")
    save("socks", HostName="me@a", ProxyMethod=2, ProxyHost="p")
    found = putty.sessions()
    assert putty.read(found["by-session"], found).host.settings == ("ProxyJump=me@g:2",)
    assert putty.read(found["by-host"], found).host.settings == ("ProxyJump=u@j:3",)
    with pytest.raises(UnusableHost) as raised:
        putty.read(found["socks"], found)
    assert "SOCKS 5" in say(raised.value.message)


@pytest.mark.parametrize(
    ("host", "excluded", "is_direct"),
    [
        *(("localhost", "", True), ("127.0.0.2", "", True), ("10.0.0.5", "*.edu, 10.0.*", True)),
        *(("A.lab.edu", "x *.edu", True), ("lab90", "lab9", True), ("10.1.0.5", "10.0.*", False)),
    ],
)
def test_a_host_that_putty_reaches_without_its_proxy_gets_none(host, excluded, is_direct):
    session = {"HostName": host, "ProxyMethod": "6", "ProxyHost": "g", "ProxyExcludeList": excluded}
    assert (putty.read(session, {}).host.settings == ()) == is_direct


def test_the_settings_that_bear_on_getting_in_are_taken_over_or_named():
    gate = {"HostName": "g", "PublicKeyFile": "gate.ppk"}
    session = {"HostName": "me@a", "AddressFamily": "2", "Compression": "1", "AuthPlugin": "x"}
    session |= {"ProxyMethod": "6", "ProxyHost": "gate", "SSHManualHostKeys": "SHA256:a"}
    imported = putty.read(session, {"gate": gate})
    assert imported.host.settings == ("AddressFamily=inet6", "Compression=yes", "ProxyJump=g:22")
    lost, key, user = map(say, imported.caveats)
    assert "AuthPlugin, SSHManualHostKeys" in lost and "gate.ppk" in key and "USER@g:22" in user
    assert not putty.read({"HostName": "a", "UserNameFromEnvironment": "1"}, {}).caveats


def test_what_is_lost_of_a_session_is_said():
    session = {"HostName": "a", "PublicKeyFile": r"C:\k.ppk", "PortForwardings": "L80=a:80"}
    forwards, key, user = map(say, putty.read(session, {}).caveats)
    assert "PortForwardings" in forwards and r"C:\k.ppk" in key and "USER@a:22" in user
