"""Finds out why a login failed, so that the error can tell the user what to do."""

import re
import socket

import asyncssh

from gputui.model.errors import ErrorCode, GputuiError
from gputui.ssh.auth.challenges import AuthChallenges
from gputui.ssh.auth.client import PASSWORD_METHODS, AuthClient
from gputui.ssh.auth.keys import Keyring
from gputui.ssh.config.resolver import HostConfig

_REFUSAL = re.compile("denied|verification failed|authentication fail", re.I)
_TURNED_AWAY = (
    asyncssh.DISC_HOST_NOT_ALLOWED_TO_CONNECT,
    asyncssh.DISC_NO_MORE_AUTH_METHODS_AVAILABLE,
    asyncssh.DISC_ILLEGAL_USER_NAME,
)
# The ssh_config keyword, by the first word of asyncssh's name for each kind of algorithm.
_KEYWORDS = {
    "key": "KexAlgorithms",
    "host": "HostKeyAlgorithms",
    "encryption": "Ciphers",
    "MAC": "MACs",
}


def is_refusal(error: Exception, client: AuthClient, challenges: AuthChallenges) -> bool:
    """Whether the server refused the login, as opposed to a failure of the connection."""
    # A server may refuse an answer by hanging up. One that has worked may have expired since.
    if challenges.has_sent or (isinstance(error, asyncssh.Error) and error.code in _TURNED_AWAY):
        return True
    # sshd disconnects after too many keys, and simply hangs up if PAM refuses the account.
    has_ended = isinstance(error, asyncssh.DisconnectError | ConnectionError | ValueError)
    has_reason = client.has_begun or bool(client.has_exchanged_keys and str(client.server_text))
    return has_ended and has_reason


def _is_hangup(error: Exception) -> bool:
    return isinstance(error, OSError | asyncssh.ConnectionLost)


def of_refusal(
    error: Exception,
    config: HostConfig,
    keyring: Keyring,
    client: AuthClient,
    challenges: AuthChallenges,
) -> GputuiError:
    """The error for a refused login, with its most likely cause."""
    user, allowed = config.user, set(client.server_methods)
    takes_a_password = bool(allowed & set(config.auth_methods) & set(PASSWORD_METHODS))
    if challenges.was_declined:
        return GputuiError(ErrorCode.LOGIN_CANCELLED, user=user)
    if challenges.has_sent and _is_hangup(error):
        return GputuiError(ErrorCode.ANSWER_REFUSED, user=user, hung_up=True)
    if challenges.has_sent:
        return GputuiError(ErrorCode.ANSWER_REFUSED, user=user)
    if _is_hangup(error) or not client.has_listed_methods:  # no other credential would have helped
        return GputuiError(ErrorCode.LOGIN_REFUSED, user=user, hung_up=True)
    if challenges.is_by_key_alone and client.has_begun:
        return GputuiError(ErrorCode.LOGIN_REFUSED, user=user)
    if allowed and all(method.startswith("gssapi") for method in allowed):
        return GputuiError(ErrorCode.ONLY_KERBEROS)
    if keyring.skipped:
        return keyring.skipped[0]
    if takes_a_password and not (challenges.can_ask or challenges.is_by_key_alone):
        return GputuiError(ErrorCode.NOBODY_TO_ASK, user=user)
    return GputuiError(ErrorCode.LOGIN_REFUSED if client.has_begun else ErrorCode.NO_KEY, user=user)


def of_proxy(stderr_lines: list[str]) -> GputuiError:
    """The error for a failed ProxyCommand.

    The command may log in somewhere itself, and a refusal there must not be retried either.
    """
    refusal = next((line for line in stderr_lines if _REFUSAL.search(line)), None)
    if refusal or stderr_lines == ["exit status 255"]:  # a quiet ssh
        return GputuiError(ErrorCode.PROXY_REFUSED, detail=(refusal or stderr_lines[0])[:300])
    return GputuiError(ErrorCode.PROXY_FAILED, detail=stderr_lines[-1][:300])


def of_connection(error: Exception, config: HostConfig) -> GputuiError:
    """The error for a connection that failed without a refusal."""
    address = f"{config.hostname}:{config.port}"
    if isinstance(error, asyncssh.KeyExchangeFailed) and error.reason.startswith("No matching"):
        detail = error.reason.partition(",")[0]  # the rest lists every algorithm on both sides
        if keyword := _KEYWORDS.get(detail.removeprefix("No matching ").partition(" ")[0]):
            detail = f"{keyword}: {detail}"
        return GputuiError(ErrorCode.NO_COMMON_ALGORITHM, address=address, detail=detail)
    if isinstance(error, socket.gaierror | UnicodeError):
        return GputuiError(ErrorCode.UNKNOWN_HOST, hostname=config.hostname)
    if isinstance(error, TimeoutError):
        return GputuiError(ErrorCode.CONNECT_TIMEOUT, address=address)
    if isinstance(error, ConnectionRefusedError):
        return GputuiError(ErrorCode.CONNECTION_REFUSED, address=address)
    detail = (error.strerror if isinstance(error, OSError) else None) or str(error)
    return GputuiError(ErrorCode.NO_ROUTE, address=address, detail=detail)
