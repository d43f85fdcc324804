import shutil
import socket
from dataclasses import replace

import pytest

from gputui.cli.main import main
from gputui.model.errors import ErrorCode, GputuiError
from gputui.ssh.config import resolver
from gputui.ssh.config.parser import copy_for_openssh
from gputui.ssh.config.target import NamedHost, SshOptions, SshTarget, parse_target
from tests.rig import parts

CONFIG = r"""# 实验室
Host lab9 lab9b # not w5
    HostName 10.0.0.9
    Port=2200 # a comment
    IdentityFile "~/my keys/%h-%r"
    IdentityFile C:\Users\me\id
Host w? !w6
    User bob
    HostName %h.Example.org
    StrictHostKeyChecking accept-new
    Include {folder}/extra*.conf
Match host *.example.org user bob
    ConnectTimeout 1m5s
Host *
    User fallback
    IdentitiesOnly yes
    UserKnownHostsFile "{folder}/known hosts" {folder}/more
    GlobalKnownHostsFile none
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "extra1.conf").write_text("Port 7\nHost included\n  Port 8\n")
    (tmp_path / "config").write_text(CONFIG.format(folder=tmp_path), encoding="utf-8")
    return tmp_path / "config"


async def resolve(name, path, *settings):
    return await resolver.resolve(parse_target(name), SshOptions(str(path), settings=settings))


async def test_an_alias_is_resolved(path, private_home):
    host = await resolve("lab9", path)
    assert (host.hostname, host.port, host.user) == ("10.0.0.9", 2200, "fallback")
    assert host.identity_files == (f"{private_home}/my keys/10.0.0.9-fallback", r"C:\Users\me\id")
    assert host.user_known_hosts == (f"{path.parent}/known hosts", f"{path.parent}/more")


@pytest.mark.parametrize("name", ["lab9", "w5", "w6", "included", "x@w5:99", "elsewhere"])
async def test_without_ssh_we_read_the_config_as_ssh_does(path, monkeypatch, name):
    parts.openssh()
    by_ssh = await resolve(name, path, "IdentityFile=/k")
    monkeypatch.setattr(shutil, "which", lambda program: None)
    ours = await resolve(name, path, "IdentityFile=/k")
    assert replace(ours, algorithms=by_ssh.algorithms) == by_ssh  # each ssh has its own defaults


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "gbk"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
async def test_a_config_saved_on_windows_means_the_same(path, encoding, newline):
    before = await resolve("lab9", path)
    path.write_text(path.read_text("utf-8"), encoding, newline=newline)
    assert replace(await resolve("lab9", path), algorithms=before.algorithms) == before


async def test_an_included_config_saved_on_windows_means_the_same(path):
    (path.parent / "extra1.conf").write_text("Port 7\n", "utf-16")
    assert (await resolve("w5", path)).port == 7
    (folder := path.parent / "for ssh").mkdir()
    assert "\nport 7\n" in parts.run("ssh", "-GF", copy_for_openssh(path, folder), "w5")


async def test_as_in_the_newest_ssh_a_proxy_command_may_follow_proxy_jump_none(path, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda program: None)
    host = await resolve("lab9", path, "ProxyJump=none", "ProxyCommand=nc %h")
    assert host.proxy_command == "nc 10.0.0.9"


async def test_without_ssh_the_systems_config_binds_too_unless_a_file_is_named(
    tmp_path, path, private_home, monkeypatch
):
    monkeypatch.setattr(shutil, "which", lambda program: None)
    monkeypatch.setattr("gputui.ssh.config.paths.Paths.system_folder", str(tmp_path))
    (tmp_path / "ssh_config").write_text("Port 1\nInclude policy\n")
    (tmp_path / "policy").write_text("Match final all\nRevokedHostKeys /revoked\n")
    (private_home / ".ssh").mkdir()
    (private_home / ".ssh/config").write_text("Port 2\n")
    host = await resolver.resolve(SshTarget("lab9"), SshOptions())
    assert (host.port, host.revoked_host_keys) == (2, ("/revoked",))
    assert (await resolve("lab9", path)).revoked_host_keys == ()


def test_aliases_are_listed_without_patterns(path):
    assert resolver.list_aliases(SshOptions(str(path))) == ["lab9", "lab9b", "included"]


@pytest.mark.parametrize("has_ssh", [True, False])
async def test_an_error_is_named_with_its_line(path, monkeypatch, has_ssh):
    if not has_ssh:
        monkeypatch.setattr(shutil, "which", lambda program: None)
    path.write_text('Host a\n  User "unclosed\n')
    with pytest.raises(GputuiError, match="line 2"):
        await resolve("a", path)


@pytest.mark.parametrize(
    ("text", "target"),
    [
        ("lab9", SshTarget("lab9")),
        ("me@corp@lab9:2222", SshTarget("lab9", "me@corp", 2222)),
        ("ssh://status", SshTarget("status")),
        ("::1", SshTarget("::1")),
        ("[::1]:22", SshTarget("::1", None, 22)),
        ("服务器", SshTarget("服务器")),
    ],
)
def test_targets(text, target):
    assert parse_target(text) == target


@pytest.mark.parametrize(
    "text", ["", "-oProxyCommand=x", "a b", "@group", "a;b", "$(x)@h", "-x@h", "h:0", "h:x", "a\n"]
)
def test_what_is_not_a_host_never_reaches_ssh(text):
    with pytest.raises(GputuiError) as refusal:
        parse_target(text)
    assert refusal.value.code in (ErrorCode.BAD_HOST, ErrorCode.BAD_PORT)


def test_an_unknown_host_gets_one_line(monkeypatch, capsys):
    real = socket.getaddrinfo

    def without_dns(host, port, family=0, type=0, proto=0, flags=0):
        return real(host, port, family, type, proto, flags | socket.AI_NUMERICHOST)

    monkeypatch.setattr(socket, "getaddrinfo", without_dns)
    assert main(["status", "-F", "none", "lab99"]) == 1
    assert capsys.readouterr().err == (
        "gputui: lab99: No host called 'lab99' was found. "
        "Check the spelling, or add it to your ssh config.\n"
    )


@pytest.mark.parametrize(
    ("jumps", "chain"),
    [
        ("gate", ["me@10.0.0.1:22"]),
        ("you@gate:2,other", ["you@10.0.0.1:2", "x@other:22"]),
        ("other,gate", ["x@other:22", "me@10.0.0.1:22"]),
        ("circle", ["x@circle:22", "x@10.0.0.2:22"]),
    ],
)
async def test_a_named_host_can_be_a_jump_host(either_parser, tmp_path, jumps, chain):
    (tmp_path / "config").write_text("User x\n")
    named = {
        "gate": NamedHost("me@10.0.0.1"),
        "circle": NamedHost("10.0.0.2", settings=("ProxyJump circle",)),
    }
    options = SshOptions(str(tmp_path / "config"), (), (f"ProxyJump={jumps}",), named_hosts=named)
    config = await resolver.resolve(*options.for_host("h"))
    assert [f"{hop.user}@{hop.hostname}:{hop.port}" for hop in config.chain[:-1]] == chain
