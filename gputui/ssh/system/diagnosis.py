"""Finds out from the words of ssh why its login failed."""

import re

from gputui.model.errors import ErrorCode, GputuiError
from gputui.ssh.auth import known_hosts
from gputui.ssh.auth.client import PASSWORD_METHODS
from gputui.ssh.config.resolver import HostConfig
from gputui.ssh.server_text import shortened
from gputui.ssh.system.transcript import Transcript

_DENIED = re.compile(r"Permission denied \(|Too many authentication failures")
_DISCONNECT = re.compile(r"^Received disconnect from \S+ port \d+:\d+: (.*)", re.M)
_THE_END = re.compile(
    r"Permission denied \(|^(Connection closed|Received disconnect|Disconnected|kex_exchange_\S+) "
)
# The ssh_config keyword, by the first word of ssh's name for each kind of algorithm.
_KEYWORDS = {
    "key": "KexAlgorithms",
    "host": "HostKeyAlgorithms",
    "cipher": "Ciphers",
    "MAC": "MACs",
}
_UNREACHABLE = re.compile(r"^ssh: connect to host (\S+) port (\d+): (.*)", re.M)


def of_login(
    transcript: Transcript, config: HostConfig, *, has_sent: bool, can_ask: bool
) -> GputuiError:
    """The error for an ssh that ended before it had logged in.

    `has_sent` says that a password or a code was given to it.
    """
    said, (by_ssh, by_server) = "\n".join(transcript.said()), transcript.said_by_each()
    by_server += _DISCONNECT.findall(said)
    is_denied = bool(_DENIED.search(said))
    # A server's banner may hold any words, but it comes only once the host key is accepted.
    if not transcript.server_methods and (error := _of_host_key(transcript, said, config)):
        return error
    if not (has_sent or transcript.server_methods or is_denied or _is_turned_away(transcript)):
        detail = _in_one_line(transcript.said()) or "ssh has ended"
        return _of_connection(said, config) or GputuiError(ErrorCode.SSH_FAILED, detail=detail)
    takes_a_password = set(PASSWORD_METHODS) & {*transcript.server_methods} & {*config.auth_methods}
    if has_sent:
        code = ErrorCode.ANSWER_REFUSED
    else:
        needs_user = is_denied and takes_a_password and not can_ask
        code = ErrorCode.NOBODY_TO_ASK if needs_user else ErrorCode.LOGIN_REFUSED
    jump = None if transcript.is_past_jump_hosts else _refusing_jump_host(said, config)
    if jump or transcript.fingerprint:  # then our sentence says as much as ssh's last lines
        by_ssh = [each for each in by_ssh if not _THE_END.search(each)]
    more = {
        "hung_up": not is_denied,
        "jump_host": jump and jump.alias,
        "ssh_text": _in_one_line(by_ssh).rstrip("."),
        "server_text": _in_one_line(by_server),
    }
    given = {key: value for key, value in more.items() if value}
    return GputuiError(code, user=(jump or config).user, **given)


def _refusing_jump_host(said: str, config: HostConfig) -> HostConfig | None:
    """The jump host at which the login has failed, if only one comes into question."""
    jumps = config.chain[:-1]
    if len(jumps) > 1:
        jumps = [each for each in jumps if f"{each.user}@{each.hostname}: Permission" in said]
    return jumps[0] if len(jumps) == 1 else None


def _is_turned_away(transcript: Transcript) -> bool:
    """Whether a server has hung up on the user, who may not have been offered any way to log in."""
    said, by_server = "\n".join(transcript.said()), transcript.said_by_each()[1]
    # Behind a proxy ssh knows no address, so one that it names is that of a jump host.
    return bool(by_server and re.search(r"^Connection closed by (?!UNKNOWN)", said, re.M))


def _in_one_line(lines: list[str]) -> str:
    return shortened(" ".join(dict.fromkeys(lines)))


def _of_host_key(transcript: Transcript, said: str, config: HostConfig) -> GputuiError | None:
    def part(pattern: str) -> str | None:
        return found[1] if (found := re.search(pattern, said, re.M)) else None

    if transcript.says_host_key_changed:
        return GputuiError(
            ErrorCode.HOST_KEY_CHANGED,
            fingerprint=part(r"(SHA256:[\w+/]+)"),
            entry=known_hosts.entry_name(
                config if transcript.fingerprint else config.via or config
            ),
            path=part(r"^Offending .* key in (.*):\d+$"),
        )
    if "Host key verification failed" not in said:
        return None
    if address := part(r"differs from the key for the IP address '(.*)'"):  # by CheckHostIP
        path, shown = part(r"^Offending key for IP in (.*):\d+$"), transcript.fingerprint
        return GputuiError(ErrorCode.HOST_KEY_CHANGED, fingerprint=shown, entry=address, path=path)
    why = part(r"^(.*(?:revoked|Bad server host key|Certificate invalid|KnownHostsCommand).*)")
    if transcript.fingerprint and not why:
        return GputuiError(ErrorCode.HOST_KEY_UNKNOWN, fingerprint=transcript.fingerprint)
    return GputuiError(ErrorCode.HOST_KEY_REJECTED, detail=why or said.splitlines()[0])


def _of_connection(said: str, config: HostConfig) -> GputuiError | None:
    if found := re.search(r"^ssh: Could not resolve hostname (.+?): ", said, re.M):
        return GputuiError(ErrorCode.UNKNOWN_HOST, hostname=found[1])
    if found := re.search(r"^.*line \d+: Bad configuration option.*", said, re.M):
        return GputuiError(ErrorCode.CONFIG_INVALID, detail=shortened(found[0]))
    if "timed out during banner exchange" in said:
        return GputuiError(ErrorCode.CONNECT_TIMEOUT, address=f"{config.hostname}:{config.port}")
    if found := re.search(r"^Unable to negotiate with (\S+) port (\d+): (.*)", said, re.M):
        # After its first sentence ssh lists every algorithm, which would hide our advice.
        address, detail = f"{found[1]}:{found[2]}", shortened(found[3].partition(". ")[0])
        if keyword := _KEYWORDS.get(detail.removeprefix("no matching ").partition(" ")[0]):
            detail = f"{keyword}: {detail}"
        return GputuiError(ErrorCode.NO_COMMON_ALGORITHM, address=address, detail=detail)
    if not (found := _UNREACHABLE.search(said)):
        return None
    address = f"{found[1]}:{found[2]}"
    if "refused" in found[3]:
        return GputuiError(ErrorCode.CONNECTION_REFUSED, address=address)
    if "timed out" in found[3]:
        return GputuiError(ErrorCode.CONNECT_TIMEOUT, address=address)
    return GputuiError(ErrorCode.NO_ROUTE, address=address, detail=found[3])
