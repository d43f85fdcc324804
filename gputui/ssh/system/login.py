"""Logs in with the system's ssh, in the way that this machine allows."""

import asyncio
import contextlib
import sys
from dataclasses import replace
from functools import partial

from gputui.model.errors import GputuiError
from gputui.ssh.auth import keys, needs_ssh
from gputui.ssh.auth.prompter import Prompter
from gputui.ssh.config.resolver import HostConfig
from gputui.ssh.system import jump_hosts
from gputui.ssh.system.dialer import Dialer
from gputui.ssh.system.logged_in import SystemLogin
from gputui.ssh.system.master import MasterLogin
from gputui.ssh.system.program import Ssh, readable_by_ssh
from gputui.ssh.system.sessions import SessionLogin

# Microsoft's ssh has no ControlMaster, and that of Git Bash cannot pass a session to one.
CAN_SHARE = sys.platform != "win32"


async def log_in(
    name: str,
    config: HostConfig,
    prompter: Prompter,
    ssh: Ssh,
    *,
    users_master: str | None = None,
    settings: tuple[str, ...] = (),
) -> SystemLogin:
    """Logs in, or uses the login of the live ControlMaster whose socket is `users_master`."""

    async def log_in_again(changed: HostConfig) -> SystemLogin:
        is_same = changed.auth_methods == config.auth_methods
        only = () if is_same else (f"PreferredAuthentications={','.join(changed.auth_methods)}",)
        return await log_in(name, changed, prompter, ssh, settings=only)

    is_first = config.account not in prompter.credentials.passwords
    with contextlib.ExitStack() as stack:
        dialer = Dialer(name, config, prompter, _readable(ssh, stack), settings)
        login: SystemLogin
        if users_master:
            login = MasterLogin(dialer, users_master)
        elif CAN_SHARE:
            login = await _start_master(dialer)
        else:
            login = await _start_session(dialer)
        login.at_the_end.enter_context(stack.pop_all())
        login.log_in_again = log_in_again
    if login.could_use_a_key:
        await _load_public_keys(login)
        if is_first:
            prompter.suggest_installing_key(name)
    return login


async def _load_public_keys(login: SystemLogin) -> None:
    """They are for install-key, so no passphrase is asked for."""

    async def leave_locked(path: str, contents: bytes) -> None:
        return None

    with contextlib.ExitStack() as on_failure:
        on_failure.callback(login.close)
        with contextlib.closing(await keys.load_keyring(login.config, leave_locked)) as keyring:
            login.keys = keyring.keys
        on_failure.pop_all()


def _readable(ssh: Ssh, until: contextlib.ExitStack) -> Ssh:
    return replace(ssh, options=until.enter_context(readable_by_ssh(ssh.options)))


async def _start_session(dialer: Dialer) -> SessionLogin:
    config, credentials = dialer.config, dialer.prompter.credentials
    if not config.via:
        return await SessionLogin.log_in(dialer)
    async with jump_hosts.after_the_first(config.via, credentials):
        with jump_hosts.keeping_refusals(config, credentials):
            return await SessionLogin.log_in(dialer)


async def _start_master(dialer: Dialer) -> MasterLogin:
    if not dialer.config.via:
        return await MasterLogin.log_in(dialer)
    with contextlib.ExitStack() as stack:
        jump = await _master_at_jump_host(dialer, until=stack)
        settings = *dialer.settings, jump_hosts.proxy_setting(dialer.ssh.path, jump.socket)
        with jump_hosts.naming_the_cause(jump), jump_hosts.noticing_silence(jump):
            login = await MasterLogin.log_in(replace(dialer, settings=settings))
        login.at_the_end.enter_context(stack.pop_all())
    return login


async def _master_at_jump_host(behind: Dialer, until: contextlib.ExitStack) -> MasterLogin:
    """All hosts behind a jump host go through one master there: the user's, or else ours."""
    via, credentials = behind.config.via, behind.prompter.credentials
    assert via and via.named_as
    target, options = via.named_as
    ssh = replace(behind.ssh, target=target, options=options)
    dialer = Dialer(via.alias, via, behind.prompter, ssh)
    is_users = await asyncio.to_thread(needs_ssh.has_a_live_master, via)
    if is_users and via.control_path:
        return MasterLogin(dialer, via.control_path)
    shared = credentials.ssh_jump_hosts.setdefault(via, jump_hosts.SharedJumpHost())
    with jump_hosts.keeping_refusals(behind.config, credentials):
        jump: MasterLogin = await shared.join(partial(_log_in_to_jump_host, dialer), until)
    return jump


async def _log_in_to_jump_host(dialer: Dialer) -> MasterLogin:
    with contextlib.ExitStack() as stack:
        try:
            return await _start_master(replace(dialer, ssh=_readable(dialer.ssh, stack)))
        except GputuiError as error:
            error.details.setdefault("jump_host", dialer.name)
            raise
