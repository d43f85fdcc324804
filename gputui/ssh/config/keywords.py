"""Every keyword of the ssh config, and whether our own client can do what it asks.

It covers OpenSSH 7.0 to 10.5, and the builds of Debian, Red Hat, Microsoft and Apple.
"""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from gputui.ssh.config import parser
from gputui.ssh.config.parser import SshSettings

# Most systems send these to every host. They only choose the language and the colours.
_HARMLESS_VARIABLES = ["LANG", "LANGUAGE", "LC_*", "XMODIFIERS", "TERM*", "COLORTERM", "NO_COLOR"]
_OFF = ("no", "false", "none")


class Use(Enum):
    HONOURED = auto()
    IRRELEVANT = auto()
    # Only ssh can do it. Without it our client may fail to get in, but it can safely try.
    PREFERS_SSH = auto()
    # Only ssh can do it. Without it our client might reach or trust a host that ssh would not.
    REQUIRES_SSH = auto()


def _is_on(words: list[str], settings: SshSettings) -> bool:
    return words[0].lower() not in _OFF


def _has_proxy(settings: SshSettings) -> bool:
    return any(
        _is_on(settings[key], {}) for key in ("proxycommand", "proxyjump") if key in settings
    )


def _is_on_and_direct(words: list[str], settings: SshSettings) -> bool:
    return _is_on(words, settings) and not _has_proxy(settings)


def _is_on_behind_a_proxy(words: list[str], settings: SshSettings) -> bool:
    return _is_on(words, settings) and _has_proxy(settings)


def _is_on_for_a_command(words: list[str], settings: SshSettings) -> bool:
    return _is_on(words, settings) and _is_on(settings.get("proxycommand", ["none"]), settings)


def _is_on_for_loopback(words: list[str], settings: SshSettings) -> bool:
    is_loopback = parser.matches(settings["hostname"][0], ["localhost*", "127.*", "::1"])
    return _is_on_and_direct(words, settings) and is_loopback


def _is_on_and_preferred(method: str) -> Callable[[list[str], SshSettings], bool]:
    def applies(words: list[str], settings: SshSettings) -> bool:
        preferred = settings.get("preferredauthentications", [method])[0].split(",")
        return _is_on(words, settings) and method in preferred

    return applies


def _is_on_on_macos(words: list[str], settings: SshSettings) -> bool:
    return _is_on(words, settings) and sys.platform == "darwin"


def _is_yes(words: list[str], settings: SshSettings) -> bool:
    return words[0].lower() in ("yes", "true")


def _sets_a_variable(words: list[str], settings: SshSettings) -> bool:
    return any(not parser.matches(word.partition("=")[0], _HARMLESS_VARIABLES) for word in words)


def _sends_a_variable(words: list[str], settings: SshSettings) -> bool:
    return _sets_a_variable([name for name in os.environ if parser.matches(name, words)], settings)


@dataclass(frozen=True, slots=True)
class Keyword:
    name: str
    use: Use
    # For one that needs ssh: whether it does so with these words, among these settings.
    applies: Callable[[list[str], SshSettings], bool] = _is_on


def _all(use: Use, names: str) -> list[Keyword]:
    return [Keyword(name, use) for name in names.split()]


# docs/reference/ssh-keywords.md gives the reason for each.
_TABLE = [
    *_all(
        Use.HONOURED,
        """
        Host Match Include Tag IgnoreUnknown
        CanonicalDomains CanonicalizeFallbackLocal CanonicalizeMaxDots CanonicalizePermittedCNAMEs
        HostName Port AddressFamily Compression ProxyJump ProxyCommand
        ConnectTimeout ConnectionAttempts ServerAliveInterval ServerAliveCountMax TCPKeepAlive
        UserKnownHostsFile GlobalKnownHostsFile HostKeyAlias StrictHostKeyChecking HashKnownHosts
        RevokedHostKeys
        KexAlgorithms Ciphers MACs HostKeyAlgorithms PubkeyAcceptedAlgorithms CASignatureAlgorithms
        RequiredRSASize
        User CertificateFile IdentitiesOnly IdentityAgent
        PreferredAuthentications PubkeyAuthentication PasswordAuthentication
        KbdInteractiveAuthentication NumberOfPasswordPrompts BatchMode
        """,
    ),
    Keyword("KnownHostsCommand", Use.REQUIRES_SSH),
    Keyword("BindAddress", Use.REQUIRES_SSH, _is_on_and_direct),
    Keyword("BindInterface", Use.REQUIRES_SSH, _is_on_and_direct),
    Keyword("ProxyUseFdpass", Use.REQUIRES_SSH, _is_on_for_a_command),
    Keyword("CanonicalizeHostname", Use.REQUIRES_SSH),
    Keyword("RefuseConnection", Use.REQUIRES_SSH, lambda words, settings: True),
    # These six also depend on the state of this machine, which auth/needs_ssh.py looks at.
    Keyword("CheckHostIP", Use.REQUIRES_SSH, _is_on_and_direct),
    Keyword("ControlPath", Use.PREFERS_SSH),
    Keyword("GSSAPIAuthentication", Use.PREFERS_SSH, _is_on_and_preferred("gssapi-with-mic")),
    Keyword("GSSAPIKeyExchange", Use.PREFERS_SSH),
    Keyword("IdentityFile", Use.PREFERS_SSH),
    Keyword("UseKeychain", Use.PREFERS_SSH, _is_on_on_macos),
    Keyword("PKCS11Provider", Use.PREFERS_SSH),
    Keyword("HostbasedAuthentication", Use.PREFERS_SSH, _is_on_and_preferred("hostbased")),
    Keyword("KbdInteractiveDevices", Use.PREFERS_SSH),
    Keyword("VerifyHostKeyDNS", Use.PREFERS_SSH, _is_yes),
    Keyword("NoHostAuthenticationForLocalhost", Use.PREFERS_SSH, _is_on_for_loopback),
    Keyword("NoHostAuthenticationForProxyCommand", Use.PREFERS_SSH, _is_on_behind_a_proxy),
    Keyword("UsePrivilegedPort", Use.PREFERS_SSH),
    Keyword("SetEnv", Use.PREFERS_SSH, _sets_a_variable),
    Keyword("SendEnv", Use.PREFERS_SSH, _sends_a_variable),
    *_all(
        Use.IRRELEVANT,
        """
        LocalForward RemoteForward DynamicForward ClearAllForwardings ExitOnForwardFailure
        GatewayPorts PermitRemoteOpen StreamLocalBindMask StreamLocalBindUnlink ForwardAgent
        ForwardX11 ForwardX11Timeout ForwardX11Trusted XAuthLocation Tunnel TunnelDevice
        TunnelOptions
        RemoteCommand RequestTTY SessionType StdinNull ForkAfterAuthentication LocalCommand
        PermitLocalCommand EscapeChar EnableEscapeCommandline ObscureKeystrokeTiming ChannelTimeout
        LogLevel LogVerbose SyslogFacility FingerprintHash VisualHostKey WarnWeakCrypto
        AddKeysToAgent UpdateHostKeys ControlMaster ControlPersist
        IPQoS RekeyLimit VersionAddendum AppleMultipath
        SecurityKeyProvider EnableSSHKeysign HostbasedAcceptedAlgorithms GSSAPIDelegateCredentials
        GSSAPIClientIdentity GSSAPIServerIdentity GSSAPITrustDNS GSSAPIRenewalForcesRekey
        GSSAPIKexAlgorithms
        Protocol Cipher CompressionLevel RSAAuthentication RhostsAuthentication
        RhostsRSAAuthentication FallBackToRsh UseRsh UseRoaming UseBlacklistedKeys
        GlobalKnownHostsFile2 UserKnownHostsFile2 AFSTokenPassing KerberosAuthentication
        KerberosTGTPassing
        """,
    ),
]
KEYWORDS = {keyword.name.lower(): keyword for keyword in _TABLE}


def look_up(name: str) -> Keyword:
    """A keyword's row. One that the table lacks might mean anything, so it requires ssh."""
    return KEYWORDS.get(name.lower()) or Keyword(name, Use.REQUIRES_SSH, lambda words, _: True)


def left_to_ssh(settings: SshSettings) -> tuple[str, ...]:
    """The keywords in `settings` that ask for something that our client cannot do."""
    rows = ((look_up(name), words) for name, words in sorted(settings.items()))
    for_ssh = (Use.PREFERS_SSH, Use.REQUIRES_SSH)
    return tuple(
        row.name for row, words in rows if row.use in for_ssh and row.applies(words, settings)
    )


def without_ignored(settings: SshSettings) -> SshSettings:
    """The settings, less the unknown keywords that IgnoreUnknown names."""
    ignored = settings.get("ignoreunknown", [""])[0].lower().split(",")
    return {
        name: words
        for name, words in settings.items()
        if name in KEYWORDS or not parser.matches(name, ignored)
    }
