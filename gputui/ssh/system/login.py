"""Logs in with the system's ssh, in the way that this machine allows."""

import contextlib
import sys
from dataclasses import replace

from gputui.ssh.auth import keys
from gputui.ssh.auth.prompter import Prompter
from gputui.ssh.config.resolver import HostConfig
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
    only_copies: bool = False,
    settings: tuple[str, ...] = (),
) -> SystemLogin:
    """Logs in, or uses the login of the live ControlMaster whose socket is `users_master`."""

    async def log_in_again(changed: HostConfig) -> SystemLogin:
        is_same = changed.auth_methods == config.auth_methods
        only = () if is_same else (f"PreferredAuthentications={','.join(changed.auth_methods)}",)
        return await log_in(name, changed, prompter, ssh, only_copies=only_copies, settings=only)

    is_first = config.account not in prompter.credentials.passwords
    with contextlib.ExitStack() as stack:
        readable = replace(ssh, options=stack.enter_context(readable_by_ssh(ssh.options)))
        dialer = Dialer(name, config, prompter, readable, settings)
        login: SystemLogin
        if users_master:
            login = MasterLogin(dialer, users_master)
        elif CAN_SHARE:
            login = await MasterLogin.log_in(dialer)
        else:
            login = await SessionLogin.log_in(dialer, only_copies=only_copies)
        login.at_the_end.enter_context(stack.pop_all())
        login.log_in_again = log_in_again
        if login.could_use_a_key:
            stack.callback(login.close)
            with contextlib.closing(await keys.load_keyring(config, _leave_locked)) as keyring:
                login.keys = keyring.keys  # install-key needs only their public halves
            stack.pop_all()
            if is_first:
                prompter.suggest_installing_key(name)
    return login


async def _leave_locked(path: str, contents: bytes) -> None:
    return None
