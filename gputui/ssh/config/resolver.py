"""Turns an SshTarget into everything needed to connect, as the user's own `ssh` would."""

import asyncio
import functools
import os
import re
import shutil
import socket
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

from gputui.model.errors import ErrorCode, GputuiError
from gputui.ssh.config import algorithms, keywords, parser, ssh_as_proxy, ssh_g
from gputui.ssh.config.algorithms import Algorithms
from gputui.ssh.config.parser import SshSettings, invalid_config
from gputui.ssh.config.paths import Paths, of_windows_ssh, without_ssh
from gputui.ssh.config.target import SshOptions, SshTarget, parse_port, parse_target

_MAX_JUMPS = 8
_FAMILIES = {"inet": socket.AF_INET, "inet6": socket.AF_INET6}
_DEBIAN_BATCH_ALIVE_S = 300  # the ServerAliveInterval that Debian's ssh adds to BatchMode
_DEFAULT_KEYS = ["~/.ssh/id_rsa", "~/.ssh/id_ecdsa", "~/.ssh/id_ed25519"]
# A newer ssh also tries these. If one of them exists, the host needs that ssh.
_NEWER_DEFAULT_KEYS = ["~/.ssh/id_ecdsa_sk", "~/.ssh/id_ed25519_sk", "~/.ssh/id_mldsa44_ed25519"]
_DEFAULT_KNOWN_HOSTS = ["~/.ssh/known_hosts", "~/.ssh/known_hosts2"]
# What to do with an unknown host key, by the value of StrictHostKeyChecking. The default is to ask.
_NEW_KEY_POLICIES = {
    **dict.fromkeys(("yes", "true"), "refuse"),
    **dict.fromkeys(("no", "off", "false", "accept-new"), "accept"),
}
# The keyword that turns each method on or off.
_AUTH_METHODS = {
    "publickey": "pubkeyauthentication",
    "keyboard-interactive": "kbdinteractiveauthentication",
    "password": "passwordauthentication",
}


@dataclass(frozen=True, slots=True)
class HostConfig:
    """Everything that the ssh config says about how to reach one host and log in."""

    hostname: str
    port: int
    user: str
    identity_files: tuple[str, ...] = ()
    given_keys: tuple[str, ...] = ()  # those of the identity files that come from -i
    identities_only: bool = False
    agent_path: str | None = ""  # empty for the usual agent, None for none
    user_known_hosts: tuple[str, ...] = ()  # a newly accepted key goes into the first
    global_known_hosts: tuple[str, ...] = ()
    host_key_alias: str | None = None
    new_host_key: str = "ask"  # or "accept" or "refuse"
    batch: bool = False
    connect_timeout_s: float = 0  # 0 if it is not set
    connection_attempts: int = 1
    alive_interval_s: float = 0  # 0 if it is not set
    alive_count_max: int = 3
    tcp_keepalive: bool = True
    remote_command: str | None = None  # it is never run, and the user is told so
    address_family: int = socket.AF_UNSPEC
    compress: bool = False
    via: "HostConfig | None" = None  # the last jump host
    alias: str = ""  # as the user or the config named it
    proxy_command: str | None = None
    certificate_files: tuple[str, ...] = ()
    auth_methods: tuple[str, ...] = tuple(_AUTH_METHODS)  # in the order to try
    password_tries: int = 3
    hash_known_hosts: bool = False
    revoked_host_keys: tuple[str, ...] = ()  # files
    algorithms: Algorithms = field(default_factory=Algorithms)
    left_to_ssh: tuple[str, ...] = ()  # the keywords that ask for what our client cannot do
    control_path: str | None = None
    ssh_may_take_over: bool = field(default=False, compare=False)  # until a user name is sent
    # For a jump host: what ssh must be given to log in there.
    named_as: tuple[SshTarget, SshOptions] | None = field(default=None, compare=False)

    @property
    def chain(self) -> list["HostConfig"]:
        """The jump hosts in order, and then this host."""
        return [*self.via.chain, self] if self.via else [self]

    @property
    def account(self) -> tuple[object, ...]:
        """Identifies the account. A cached password is never sent to a different one."""
        route = self.via and self.via.account, self.proxy_command, self.host_key_alias
        return self.user, self.hostname, self.port, route


def config_path(options: SshOptions) -> Path | None:
    """The user's ssh config, or None if there is none or `-F none` was given."""
    if options.config_file is not None:
        is_none = options.config_file == "none"
        return None if is_none else Path(without_ssh().locate(options.config_file))
    return path if (path := parser.default_path()).is_file() else None


def list_aliases(options: SshOptions) -> list[str]:
    return parser.aliases(path) if (path := config_path(options)) else []


async def resolve(target: SshTarget, options: SshOptions) -> HostConfig:
    """The config of a host and its jump hosts, from `ssh -G` or else from our own parser."""
    with ssh_g.ending_with_this_block():
        return await asyncio.to_thread(_resolve, target, options)


def _resolve(target: SshTarget, options: SshOptions, jumps_left: int = _MAX_JUMPS) -> HostConfig:
    ssh, path = shutil.which("ssh"), config_path(options)
    if ssh and not (path and parser.is_unreadable_by_openssh(path)):
        settings = ssh_g.settings_of(ssh, target, options)
        paths = _paths_of(ssh, settings)
        # We cannot count on Apple's ssh -G to print this. To use ssh needlessly only costs speed.
        if sys.platform == "darwin" and path and parser.turns_on(path, "usekeychain"):
            settings.setdefault("usekeychain", ["yes"])
    else:
        paths = _paths_of(ssh, {})
        settings = _parse_configs(path, paths, target, options)
    config = _interpret(settings, paths, target, options)
    if not (jump := _jump(settings, config, options)):
        return config
    if not jumps_left:
        raise invalid_config(f"{target.host}: over {_MAX_JUMPS} jump hosts")
    via = replace(_resolve(*jump, jumps_left - 1), named_as=jump)
    return replace(config, via=_in_batch_mode(via) if config.batch else via, proxy_command=None)


def _paths_of(ssh: str | None, settings: SshSettings) -> Paths:
    if ssh and sys.platform == "win32":
        return of_windows_ssh(ssh, settings, functools.partial(_defaults_of, ssh))
    return without_ssh()


@functools.cache
def _defaults_of(ssh: str) -> SshSettings:
    return ssh_g.settings_of(ssh, SshTarget("localhost"), SshOptions("none"))


def _jump(
    settings: SshSettings, config: HostConfig, options: SshOptions
) -> tuple[SshTarget, SshOptions] | None:
    """The last jump host before this host, with the options for reaching it."""
    if config.proxy_command:
        return ssh_as_proxy.jump_in(config.proxy_command, config.hostname, config.port)
    if (jumps := settings.get("proxyjump", ["none"])[0]).lower() == "none":
        return None
    # As in ssh, the last is reached through the others, and -i and -o do not apply to jump hosts.
    tokens = {"h": config.hostname, "n": config.alias, "p": str(config.port), "r": config.user}
    others, _, last = parser.expand_tokens(jumps, tokens).rpartition(",")
    through = (f"ProxyJump={others}",) if others else ()
    return parse_target(last), SshOptions(options.config_file, settings=through)


def _in_batch_mode(config: HostConfig) -> HostConfig:
    return replace(config, batch=True, via=config.via and _in_batch_mode(config.via))


def _parse_configs(
    path: Path | None, paths: Paths, target: SshTarget, options: SshOptions
) -> SshSettings:
    given = {"user": target.user, "port": target.port}
    settings: SshSettings = {key: [str(value)] for key, value in given.items() if value is not None}
    for setting in options.settings:
        try:
            if line := parser.parse_line(setting, "-o"):
                parser.add(settings, line)
        except GputuiError:
            raise GputuiError(ErrorCode.BAD_OPTION, detail=setting) from None
    usual = Path(paths.locate(f"{paths.system_folder}/ssh_config"))
    # As in ssh, -F replaces the system's config too.
    system = usual if options.config_file is None and os.access(usual, os.R_OK) else None
    parser.apply_configs(path, system, paths, target.host, settings)
    return keywords.without_ignored(settings)


def _interpret(
    settings: SshSettings, paths: Paths, target: SshTarget, options: SshOptions
) -> HostConfig:
    def value(keyword: str, default: str = "") -> str:
        return settings.get(keyword, [default])[0]

    def files(keyword: str, default: list[str]) -> tuple[str, ...]:
        words = settings.get(keyword, default)
        return tuple(expand(word) for word in words if word.lower() != "none")

    def is_on(keyword: str, default: str = "no") -> bool:
        return value(keyword, default).lower() not in ("no", "false")

    def count(keyword: str, default: int) -> int:
        return int(value(keyword)) if value(keyword).isdecimal() else default

    def expand(text: str) -> str:
        text = parser.expand_tokens(text, tokens)
        text = re.sub(r"\$\{(\w+)\}", lambda name: os.environ.get(name[1], ""), text)
        return paths.locate(text)

    proxy, control = value("proxycommand", "none"), value("controlpath", "none")
    hostname, port = value("hostname", target.host), parse_port(value("port", "22"))
    user = value("user") or parser.local_user()
    tokens = parser.tokens(target.host, settings, hostname)
    tokens["d"] = paths.locate("~")
    preferred = value("preferredauthentications", ",".join(_AUTH_METHODS)).split(",")
    enabled = [method for method, keyword in _AUTH_METHODS.items() if is_on(keyword, "yes")]
    remote, alive_s = value("remotecommand", "none"), _seconds(value("serveraliveinterval"))
    # -i replaces the default keys but not the configured ones. ssh -G prints either kind alike.
    keys = settings.get("identityfile", _DEFAULT_KEYS + _NEWER_DEFAULT_KEYS)
    given_keys = tuple(map(paths.locate, options.identity_files))
    if given_keys and set(_DEFAULT_KEYS) <= set(keys):
        keys = []
    user_known_hosts = files("userknownhostsfile", _DEFAULT_KNOWN_HOSTS)
    # To go on without that file would make a changed key pass for a new one.
    if unresolved := next(filter(paths.is_unresolved, user_known_hosts), None):
        raise GputuiError(ErrorCode.PATH_UNKNOWN, path=unresolved)
    system_known_hosts = [f"{paths.system_folder}/ssh_known_hosts{end}" for end in ("", "2")]
    return HostConfig(
        hostname=hostname,
        port=port,
        user=user,
        identity_files=(*given_keys, *map(expand, keys)),
        given_keys=given_keys,
        identities_only=is_on("identitiesonly"),
        agent_path=_agent_path(expand(value("identityagent"))),
        user_known_hosts=user_known_hosts,
        global_known_hosts=files("globalknownhostsfile", system_known_hosts),
        host_key_alias=value("hostkeyalias").lower() or None,
        new_host_key=_NEW_KEY_POLICIES.get(value("stricthostkeychecking").lower(), "ask"),
        batch=is_on("batchmode"),
        connect_timeout_s=_seconds(value("connecttimeout")),
        connection_attempts=count("connectionattempts", 1) or 1,
        alive_interval_s=0 if is_on("batchmode") and alive_s == _DEBIAN_BATCH_ALIVE_S else alive_s,
        alive_count_max=count("serveralivecountmax", 3),
        tcp_keepalive=is_on("tcpkeepalive", "yes"),
        remote_command=None if remote.lower() == "none" else remote,
        address_family=_FAMILIES.get(value("addressfamily").lower(), socket.AF_UNSPEC),
        compress=is_on("compression"),
        alias=target.host,
        proxy_command=None if proxy.lower() == "none" else parser.expand_tokens(proxy, tokens),
        certificate_files=files("certificatefile", []),
        auth_methods=tuple(method for method in preferred if method in enabled),
        password_tries=count("numberofpasswordprompts", 3),
        hash_known_hosts=is_on("hashknownhosts"),
        revoked_host_keys=files("revokedhostkeys", []),
        algorithms=algorithms.from_settings(settings),
        left_to_ssh=keywords.left_to_ssh({**settings, "identityfile": _DEFAULT_KEYS}),
        control_path=None if control == "none" else expand(control),
    )


def _agent_path(setting: str) -> str | None:
    if setting.startswith("$"):
        return os.environ.get(setting[1:]) or None
    return {"none": None, "SSH_AUTH_SOCK": ""}.get(setting, setting)


def _seconds(text: str) -> float:
    """A time in ssh_config's own grammar, such as 90 or 1m30s."""
    units = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
    parts = re.findall(r"(\d+)([smhdw]?)", text.lower())
    return sum(int(count) * units[unit] for count, unit in parts)
