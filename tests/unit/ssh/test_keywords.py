"""No keyword of the ssh config is lost: each is honoured, is harmless, or leads to ssh."""

import base64
import re
import socket
import sys
from pathlib import Path

import pytest
from asyncssh.packet import String, UInt32

from gputui.model.errors import ErrorCode, GputuiError
from gputui.ssh.auth.login import log_in
from gputui.ssh.auth.needs_ssh import SshReason, reason_for_ssh
from gputui.ssh.auth.prompter import Prompter
from gputui.ssh.config import parser, resolver
from gputui.ssh.config.keywords import KEYWORDS, Use
from gputui.ssh.config.target import SshOptions, SshTarget
from tests.rig import parts
from tests.rig.server import make_key

PAGE = Path(__file__).parents[3] / "docs/reference/ssh-keywords.md"
HEADINGS = {
    "Honoured": Use.HONOURED,
    "Requires your ssh": Use.REQUIRES_SSH,
    "Prefers your ssh": Use.PREFERS_SSH,
    "Does not concern gputui": Use.IRRELEVANT,
}


@pytest.fixture
def resolved(tmp_path, monkeypatch):
    """Gives a function from a config's text to the host `h`, for a user with no ticket or key."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KRB5CCNAME", f"FILE:{tmp_path}/ticket")

    async def resolve(text):
        (tmp_path / "config").write_text(f"{text}\nHost *\nHostName 127.0.0.1\nPort 1\n")
        return await resolver.resolve(SshTarget("h"), SshOptions(str(tmp_path / "config")))

    return resolve


async def keyword_of(config):
    reason = await reason_for_ssh(await config)
    return reason and reason.keyword


@pytest.mark.parametrize("release", ["the machine's", "conda-forge's"])
def test_the_table_has_every_keyword_of_a_real_ssh(release):
    parts.openssh()
    ssh = "ssh" if release == "the machine's" else parts.newest_ssh()
    names = set(re.findall(r"(?m)^\S+", parts.run(ssh, "-TG", "-F", "none", "h").lower()))
    assert len(names) > 70
    if release == "conda-forge's":  # its manual adds those that are printed only when they are set
        manual = (ssh.parents[1] / "share/man/cat5/ssh_config.5").read_text()
        names |= {name.lower() for name in re.findall(r"(?m)^ {5}([A-Z]\w+)$", manual)}
        assert "knownhostscommand" in names
    assert {parser.SYNONYMS.get(name, name) for name in names} - set(KEYWORDS) == set()


def test_the_page_shows_the_table():
    shown = []
    for section in PAGE.read_text().split("\n## ")[1:]:
        use = HEADINGS[section.partition("\n")[0]]
        column = 2 if use in (Use.HONOURED, Use.IRRELEVANT) else 1
        cells = [row.split("|")[column] for row in section.splitlines() if row.startswith("|")]
        shown += [(name, use.name) for name in re.findall(r"`(\w+)`", " ".join(cells))]
    assert sorted(shown) == sorted((row.name, row.use.name) for row in KEYWORDS.values())


@pytest.mark.parametrize(
    ("text", "keyword"),
    [
        ("GSSAPIAuthentication yes\nSendEnv LANG LC_*\nHashKnownHosts yes", None),  # Debian's
        ("ForwardAgent yes\nControlMaster auto\nControlPath /none\nCheckHostIP yes", None),
        ("KnownHostsCommand /bin/cat /keys", "KnownHostsCommand"),
        ("KnownHostsCommand none\nPKCS11Provider none\nVerifyHostKeyDNS ask", None),
        ("BindAddress 127.0.0.2", "BindAddress"),
        ("BindInterface lo", "BindInterface"),
        ("BindInterface lo\nProxyCommand cat", None),
        ("Host h\nProxyJump gate\nHost gate\nBindInterface lo", "BindInterface"),
        ("ProxyCommand cat\nProxyUseFdpass yes", "ProxyUseFdpass"),
        ("ProxyUseFdpass yes", None),
        ("SmartcardDevice /lib/token.so", "PKCS11Provider"),
        ("HostbasedAuthentication yes", "HostbasedAuthentication"),
        ("HostbasedAuthentication yes\nPreferredAuthentications publickey", None),
        ("KbdInteractiveDevices pam", "KbdInteractiveDevices"),
        ("VerifyHostKeyDNS yes", "VerifyHostKeyDNS"),
        ("NoHostAuthenticationForLocalhost yes", "NoHostAuthenticationForLocalhost"),
        ("NoHostAuthenticationForLocalhost yes\nHostName lab9", None),
        ("SetEnv TERM=xterm LC_ALL=C", None),
        ("SetEnv TERM=xterm NODE=9", "SetEnv"),
        ("SendEnv NO_SUCH_VARIABLE", None),
        ("SendEnv LANG\nSendEnv LC_* HOM?", "SendEnv"),
        ("IgnoreUnknown Other,Fut*\nFuture yes\nUseRoaming no\nProtocol 2", None),
    ],
)
async def test_what_only_ssh_can_do_is_named(either_parser, resolved, text, keyword):
    assert await keyword_of(resolved(text)) == keyword


async def test_a_keyword_that_a_newer_ssh_prints_requires_it(resolved, tmp_path, monkeypatch):
    (tmp_path / "ssh").write_text("#!/bin/sh\necho hostname h; echo; echo allowweakhosts no\n")
    (tmp_path / "ssh").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert await reason_for_ssh(await resolved("")) == SshReason("allowweakhosts", "h", True)


@pytest.mark.parametrize(
    "line",
    [
        *("KnownHostsCommand cat", "BindAddress 127.0.0.2", "CanonicalizeHostname yes"),
        *("RefuseConnection no", "stricthostkeycheckin yes"),
    ],
)
async def test_with_no_ssh_a_setting_that_requires_it_stops_the_login(resolved, monkeypatch, line):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(GputuiError) as refusal:
        await log_in("h", await resolved(f"KbdInteractiveDevices pam\n{line}"), Prompter())
    assert refusal.value.code is ErrorCode.SETTING_NEEDS_SSH
    assert refusal.value.details["keyword"] == line.split()[0]


async def test_kerberos_needs_ssh_only_with_a_ticket(resolved, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    on = "GSSAPIAuthentication yes"
    assert await keyword_of(resolved(on)) is None
    (tmp_path / "ticket").touch()
    assert await keyword_of(resolved(on)) == "GSSAPIAuthentication"
    assert await keyword_of(resolved("")) is None
    (tmp_path / "klist").write_text("#!/bin/sh\nexit 1\n")  # as for a ticket that has expired
    (tmp_path / "klist").chmod(0o755)
    assert await keyword_of(resolved(on)) is None


async def test_only_a_master_that_is_alive_needs_ssh(resolved, tmp_path_factory):
    path = tmp_path_factory.mktemp("m") / "s"
    with socket.socket(socket.AF_UNIX) as master:
        master.bind(str(path))
        master.listen()
        assert await keyword_of(resolved(f"ControlPath {path}")) == "ControlPath"
    assert path.exists()
    assert await keyword_of(resolved(f"ControlPath {path}")) is None


async def test_a_key_that_we_cannot_sign_with_needs_ssh(either_parser, resolved, tmp_path):
    make_key(tmp_path / "usual")
    keygen = parts.newest_ssh().with_name("ssh-keygen")
    parts.run(keygen, "-t", "mldsa44-ed25519", "-N", "", "-f", tmp_path / "mldsa")
    # No FIDO key can be made without the device, so this is only the head of one.
    head = b"openssh-key-v1\0" + String("none") * 2 + String("") + UInt32(1)
    body = base64.encodebytes(head + String(String("sk-ssh-ed25519@openssh.com"))).decode()
    (tmp_path / "fido").write_text(f"-----BEGIN OPENSSH PRIVATE KEY-----\n{body}-----END")
    (tmp_path / "junk").write_text("-----BEGIN OPENSSH PRIVATE KEY-----\nAAA")
    names = ("usual", "usual.pub", "junk", "absent", "mldsa", "fido")
    needs = [name for name in names if await keyword_of(resolved(f"IdentityFile ~/{name}"))]
    assert needs == ["mldsa", "fido"]
    (tmp_path / ".ssh").mkdir()
    (tmp_path / "fido").rename(tmp_path / ".ssh/id_ed25519_sk")
    assert await keyword_of(resolved("")) == "IdentityFile"


async def test_check_host_ip_needs_ssh_only_if_the_address_has_another_key(resolved, tmp_path):
    one, other = (Path(f"{make_key(tmp_path / name)}.pub").read_text() for name in "ab")
    text = f"HostName localhost\nPort 22\nUserKnownHostsFile {tmp_path}/known\nCheckHostIP "
    for of_address, setting, keyword in (
        (one, "yes", None),
        (other, "yes", "CheckHostIP"),
        (f"{one}127.0.0.1 {other}", "yes", "CheckHostIP"),
        (other, "no", None),
    ):
        (tmp_path / "known").write_text(f"localhost {one}127.0.0.1 {of_address}")
        assert await keyword_of(resolved(text + setting)) == keyword


@pytest.mark.parametrize("form", ["RFC4716", "PEM"])  # the first gives OpenSSH's own format
async def test_apples_keychain_needs_ssh_for_a_key_that_is_locked(
    either_parser, resolved, tmp_path, monkeypatch, agent, form
):
    """This ssh does not know the keyword, and so does not print it."""
    agent(locked := make_key(tmp_path / "locked", "ecdsa"))
    parts.run("ssh-keygen", "-p", "-a", "1", "-m", form, "-N", "open sesame", "-f", locked)
    usual = make_key(tmp_path / "usual")

    def needs(key, setting="yes", agent_setting="none"):
        lines = f"UseKeychain {setting}\nIdentityFile {key}\nIdentityAgent {agent_setting}"
        return keyword_of(resolved(f"IgnoreUnknown UseKeychain\n{lines}"))

    monkeypatch.setattr(sys, "platform", "linux")
    assert await needs(locked) is None
    monkeypatch.setattr(sys, "platform", "darwin")
    assert await needs(locked) == "UseKeychain"
    assert await needs(locked, "no") is await needs(usual) is None
    assert await needs(locked, agent_setting="SSH_AUTH_SOCK") is None
