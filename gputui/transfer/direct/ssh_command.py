"""The ssh command that the source runs to reach the target, and what its errors mean."""

import base64
import ipaddress
import re
from typing import NamedTuple

from gputui.transfer.types.failure import FailureReason
from gputui.transfer.types.route import Destination

_HOST_KEY_ALIAS = "gputui-target"
_SSH_FAILED = 255
_MAX_DETAIL = 300
# Every OpenSSH since 6.5 has these. It would refuse to start with a name that it does not know.
_COMMON_CIPHERS = (
    *("aes128-gcm@openssh.com", "aes256-gcm@openssh.com", "chacha20-poly1305@openssh.com"),
    *("aes128-ctr", "aes192-ctr", "aes256-ctr"),
)
# The command line wins over the source's config, which is left to choose only keys and addresses.
_SETTINGS = (
    "IgnoreUnknown=*",  # an older ssh lacks some of these settings, and so what they turn off
    # Only the pinned key is trusted. ssh reads it from its own environment, which needs no file
    # and no KnownHostsCommand (new in OpenSSH 8.5). A pipe would not do: it is read twice.
    *("UserKnownHostsFile=/proc/self/environ", "GlobalKnownHostsFile=/dev/null"),
    *(f"HostKeyAlias={_HOST_KEY_ALIAS}", "StrictHostKeyChecking=yes", "KnownHostsCommand=none"),
    *("CheckHostIP=no", "UpdateHostKeys=no", "VerifyHostKeyDNS=no", "GSSAPIKeyExchange=no"),
    *("NoHostAuthenticationForLocalhost=no", "ControlMaster=no", "ControlPath=none"),
    # There is one attempt, by key. The ssh for a jump host would get none of these settings.
    *("BatchMode=yes", "PreferredAuthentications=publickey", "ConnectionAttempts=1"),
    *("ProxyCommand=none", "AddKeysToAgent=no"),
    # No port is opened, nothing is passed on, and nothing runs but the helper.
    *("ClearAllForwardings=yes", "ForwardAgent=no", "ForwardX11=no", "Tunnel=no"),
    *("PermitLocalCommand=no", "RemoteCommand=none", "RequestTTY=no", "SessionType=default"),
    *("StdinNull=no", "ForkAfterAuthentication=no", "LogLevel=INFO"),
    *("ConnectTimeout=10", "ServerAliveInterval=5", "ServerAliveCountMax=3"),
)
_ERRORS = (
    # The brackets list the methods that could go on. Without keys among them, no key would help.
    (FailureReason.DIRECT_NEEDS_PASSWORD, r"Permission denied \((?!.*publickey).+\)"),
    (FailureReason.DIRECT_REFUSED, r"Permission denied \(|Too many authentication failures"),
    (FailureReason.DIRECT_OTHER_HOST, "Host key verification failed|no matching host key type"),
    (
        FailureReason.DIRECT_UNREACHABLE,
        "^ssh: (connect to host|Could not resolve)|_exchange_identification|banner exchange",
    ),
)


class Address(NamedTuple):
    """One way for the source to name the target to ssh."""

    name: str  # which the source's config is searched for
    hostname: str | None = None  # this and `port` are None if that config decides
    port: int | None = None

    def __str__(self) -> str:
        return f"{self.hostname}:{self.port}" if self.hostname else self.name

    @property
    def arguments(self) -> list[str]:
        if self.hostname is None:
            return ["--", self.name]
        hostname = self.hostname.replace("%", "%%")
        return [f"-oHostName={hostname}", "-p", str(self.port), "--", self.name]


def address_in(ssh_connection: str) -> tuple[str, int] | None:
    """Returns the server's own address and port from the value of SSH_CONNECTION."""
    try:
        _, _, address, port = ssh_connection.split()
        return str(ipaddress.ip_address(address)), int(port)
    except ValueError:
        return None


def command(target: Destination, address: Address, remote: str, uses_agent: bool) -> list[str]:
    """Returns the command that logs in to the target and runs `remote`. It needs `variables`."""
    settings = [
        *_SETTINGS,
        f"HostKeyAlgorithms={','.join(target.host_key_algorithms)}",
        f"Compression={'yes' if target.compress else 'no'}",
    ]
    if ciphers := [name for name in target.ciphers if name in _COMMON_CIPHERS]:
        settings.append(f"Ciphers={','.join(ciphers)}")
    if uses_agent:
        settings += ["IdentityAgent=SSH_AUTH_SOCK", "IdentitiesOnly=no"]
    options = [f"-o{setting}" for setting in settings]
    return ["ssh", *options, "-l", target.user, *address.arguments, remote]


def variables(target: Destination) -> dict[str, str]:
    """Returns the environment variable that holds the pinned key as a line of known_hosts."""
    key = target.host_key
    kind = key[4 : 4 + int.from_bytes(key[:4])].decode()
    line = f"{_HOST_KEY_ALIAS} {kind} {base64.b64encode(key).decode()}"
    return {"GPUTUI_KNOWN_HOSTS": f"\n\n{line}\n"}


def explain(status: int | None, stderr: str) -> tuple[FailureReason, str]:
    """Returns why ssh ended, and the line that says so. `status` is None if it never started."""
    if status is None:
        return FailureReason.DIRECT_NO_SSH, stderr[:_MAX_DETAIL]
    lines = [line.strip() for line in stderr.splitlines() if line.strip()]
    for reason, pattern in _ERRORS if status == _SSH_FAILED else ():
        for line in lines:
            if re.search(pattern, line):
                return reason, line[:_MAX_DETAIL]
    return FailureReason.DIRECT_FAILED, lines[-1][:_MAX_DETAIL] if lines else f"ssh: {status}"
