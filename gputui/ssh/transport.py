"""Chooses, before a login, between our own SSH client and the system's ssh."""

import asyncio
import logging
import shutil
from collections.abc import Callable
from dataclasses import replace

from gputui.i18n.text import N_, Message
from gputui.model.errors import ErrorCode, GputuiError
from gputui.ssh.auth import login, needs_ssh
from gputui.ssh.auth.needs_ssh import SshReason
from gputui.ssh.auth.prompter import Prompter
from gputui.ssh.config import resolver
from gputui.ssh.config.resolver import HostConfig
from gputui.ssh.config.target import SshOptions, SshTarget
from gputui.ssh.link import Connection

_BUILTIN = N_("{host}: using the built-in SSH client, because {reason}.")
_SYSTEM = N_("{host}: using {program}, because {reason}.")
_KERBEROS = N_("{host} may use your Kerberos ticket")
_NO_ALGORITHM = N_("the built-in client has no algorithm in common with this host")
_CERTIFICATE = N_("only ssh can tell whether it trusts this host's certificate")
# By keyword, where to name that would say too little.
_REASONS = {
    "ControlPath": N_("a ControlMaster is logged in to {host} already"),
    "IdentityFile": N_("only ssh can use one of your keys for {host}"),
    "UseKeychain": N_("Apple's keychain may hold the passphrase of a key for {host}"),
    "UserKnownHostsFile": N_("only ssh can check the key that known_hosts has for {host}"),
    "ProxyCommand": N_("the ProxyCommand for {host} runs an ssh, which may have questions"),
    "GSSAPIAuthentication": _KERBEROS,
    "GSSAPIKeyExchange": _KERBEROS,
}

_log = logging.getLogger(__name__)


class TransportChooser:
    """Logs in to one host, by the transport that the options and its ssh config call for."""

    def __init__(
        self,
        name: str,
        target: SshTarget,
        options: SshOptions,
        prompter: Prompter,
        on_choice: Callable[[Message], None] | None = None,
    ) -> None:
        """`on_choice` is told which transport is used and why. Messages call the host `name`."""
        self._name = name
        self._target = target
        self._options = options
        self._prompter = prompter
        self._on_choice = on_choice
        # Why the built-in client has given way to ssh, by the config with which it did.
        self._gave_way: dict[HostConfig, Message] = {}

    async def log_in(self) -> Connection:
        # The config is read again each time, so that a corrected one needs no restart.
        connection = await self._log_in(await resolver.resolve(self._target, self._options))
        command = connection.config.remote_command
        told = self._prompter.credentials.told_of_remote_command
        if command and self._name not in told:
            told.add(self._name)
            sentence = N_(
                "gputui does not run this host's RemoteCommand ({command}). It sees the machine "
                "that you log in to, not a container or a node that the command enters."
            )
            self._prompter.tell(self._name, Message(sentence, command=command))
        return connection

    async def _log_in(self, config: HostConfig) -> Connection:
        transport, ssh = self._options.transport, shutil.which("ssh")
        if transport == "builtin":
            return await self._by_builtin(config, Message(N_("--transport says so")))
        if not ssh:
            if transport == "ssh":
                raise GputuiError(ErrorCode.SSH_MISSING)
            return await self._by_builtin(config, Message(N_("no ssh program was found")))
        if await asyncio.to_thread(needs_ssh.has_a_live_master, config):
            reason = Message(_REASONS["ControlPath"], host=config.alias)
            return await self._by_ssh(ssh, config, reason, config.control_path)
        if transport == "ssh":
            return await self._by_ssh(ssh, config, Message(N_("--transport says so")))
        if needed := await needs_ssh.reason_for_ssh(config):
            return await self._by_ssh(ssh, config, _in_words(needed))
        if config not in self._gave_way:
            reason = Message(N_("this host needs nothing else"))
            try:
                return await self._by_builtin(_backed_by_ssh(config), reason)
            except GputuiError as error:
                if not needs_ssh.may_take_over(error):
                    raise
                is_for_trust = isinstance(error, needs_ssh.ForSshToJudge)
                self._gave_way[config] = Message(_CERTIFICATE if is_for_trust else _NO_ALGORITHM)
        return await self._by_ssh(ssh, config, self._gave_way[config])

    async def _by_builtin(self, config: HostConfig, reason: Message) -> Connection:
        self._tell(Message(_BUILTIN, host=self._name, reason=reason), reason)
        return await login.log_in(self._name, config, self._prompter)

    async def _by_ssh(
        self, path: str, config: HostConfig, reason: Message, users_master: str | None = None
    ) -> Connection:
        from gputui.ssh.system import login as system  # late: few hosts need it
        from gputui.ssh.system.program import Ssh, version

        self._tell(Message(_SYSTEM, host=self._name, program=path, reason=reason), reason)
        return await system.log_in(
            self._name,
            config,
            self._prompter,
            Ssh(path, await asyncio.to_thread(version, path), self._target, self._options),
            users_master=users_master,
        )

    def _tell(self, choice: Message, reason: Message) -> None:
        in_english = reason.template.format(**reason.values)
        _log.info("%s", choice.template.format(**choice.values | {"reason": in_english}))
        if self._on_choice:
            self._on_choice(choice)


def _backed_by_ssh(config: HostConfig) -> HostConfig:
    return replace(config, ssh_may_take_over=True, via=config.via and _backed_by_ssh(config.via))


def _in_words(reason: SshReason) -> Message:
    template = _REASONS.get(reason.keyword, N_("the ssh config sets {keyword} for {host}"))
    return Message(template, keyword=reason.keyword, host=reason.host)
