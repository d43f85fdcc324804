"""How long a login and a connection may be silent.

ssh waits for ever unless its config says otherwise. We follow the config too, but one dead host
must not hold up `status`, so we have limits of our own for when it says nothing.
"""

from typing import NamedTuple

from gputui.ssh.config.resolver import HostConfig

TCP_CONNECT_S = 10.0
HANDSHAKE_S = 30.0
# For a step that may wait for a person or a slow service: a sign-in in the browser, a tap on a
# phone, a name look-up, or PAM's session. By default sshd itself gives a login this long.
STEP_S = 120.0
KEEPALIVE_S = 3.0
_KEEPALIVE_COUNT = 3


class KeepAlive(NamedTuple):
    """When to ask a silent server for a sign of life, and how often it may fail to give one."""

    interval_s: float
    count_max: int

    @property
    def limit_s(self) -> float:
        """The silence after which the connection is closed."""
        return self.interval_s * (self.count_max + 1)


def tcp_connect_s(config: HostConfig) -> float:
    return config.connect_timeout_s or TCP_CONNECT_S


def handshake_s(config: HostConfig) -> float:
    """The time from the connection to the end of the key exchange."""
    return config.connect_timeout_s or (STEP_S if config.proxy_command else HANDSHAKE_S)


def keepalive(config: HostConfig, *, is_patient: bool) -> KeepAlive:
    """The config's keep-alive, or else ours. A patient one sits out a long silence."""
    if config.alive_interval_s:
        return KeepAlive(config.alive_interval_s, max(config.alive_count_max, 1))
    count_max = int(STEP_S / KEEPALIVE_S) - 1 if is_patient else _KEEPALIVE_COUNT
    return KeepAlive(KEEPALIVE_S, count_max)
