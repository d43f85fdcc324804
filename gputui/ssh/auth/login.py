"""Logs in to a host, through its jump hosts if it has any."""

import asyncio
import contextlib
import socket
from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Any

import asyncssh

from gputui.model.errors import ErrorCode, GputuiError
from gputui.ssh import asyncssh_internals
from gputui.ssh.auth import diagnosis, known_hosts, needs_ssh, timeouts
from gputui.ssh.auth.challenges import AuthChallenges
from gputui.ssh.auth.client import AuthClient
from gputui.ssh.auth.keys import Keyring, load_keyring
from gputui.ssh.auth.known_hosts import KnownKeys
from gputui.ssh.auth.logged_in import Login
from gputui.ssh.auth.prompter import NewHostKey, Prompter
from gputui.ssh.config.resolver import HostConfig
from gputui.ssh.dial import dial
from gputui.ssh.proxy import Proxy


class _UntrustedHostKey(Exception):
    """The server showed a key that is unknown or has changed."""

    def __init__(self, key: asyncssh.SSHKey, certificate_fault: str | None) -> None:
        self.key = key
        self.certificate_fault = certificate_fault


class _AnsweredLate(Exception):
    """The user answered a question after the server had hung up."""


async def log_in(name: str, config: HostConfig, prompter: Prompter) -> Login:
    """Logs in, and asks the user where that is needed. `name` is the host as they typed it."""
    is_first = config.account not in prompter.credentials.passwords
    try:
        login = await _log_in(name, config, prompter)
    except GputuiError as error:
        await needs_ssh.explain(error, config)
        raise
    if is_first and login.could_use_a_key:
        prompter.suggest_installing_key(name)
    return login


async def _log_in(name: str, config: HostConfig, prompter: Prompter) -> Login:
    prompter.credentials.retries.check(config.account)
    await needs_ssh.refuse_if_required(config)
    with contextlib.ExitStack() as on_failure:
        via = await _jump_host(config.via, prompter) if config.via else None
        if via:
            on_failure.callback(via.close)
        known = await asyncio.to_thread(known_hosts.known_keys, config)
        with contextlib.closing(AuthChallenges(name, config, prompter)) as challenges:
            keyring = await load_keyring(config, challenges.unlock)
            on_failure.callback(keyring.close)
            was_just_accepted = False
            while True:  # it repeats only after an answer from the user
                try:
                    async with prompter.credentials.limiter.slot(gateway(config)):
                        login = await connect(config, known, keyring, via, challenges)
                except _AnsweredLate:
                    challenges.start_over()
                except _UntrustedHostKey as untrusted:
                    if was_just_accepted:
                        detail = untrusted.key.get_fingerprint()
                        raise GputuiError(ErrorCode.HOST_KEY_REJECTED, detail=detail) from None
                    await _accept_or_refuse(name, config, known, untrusted, prompter)
                    known = replace(known, trusted=(untrusted.key,), authorities=())
                    was_just_accepted = True
                else:
                    on_failure.pop_all()
                    prompter.credentials.retries.succeeded(config.account, login.repeat_methods)
                    return login


def gateway(config: HostConfig) -> Hashable | None:
    """What the login passes through: a jump host, a ProxyCommand, or None if it is direct.

    We cannot tell where a ProxyCommand leads, so they all count as one gateway.
    """
    return config.via.account if config.via else config.proxy_command and "proxy"


async def _jump_host(config: HostConfig, prompter: Prompter) -> Login:
    """The shared login of a jump host, so that its password or code is asked for only once."""
    credentials = prompter.credentials

    async def log_in_once() -> Login:
        try:
            login = await _log_in(config.alias, config, prompter)
        except GputuiError as error:
            error.details.setdefault("jump_host", config.alias)
            if error.is_final and not needs_ssh.may_take_over(error):
                credentials.jump_host_refusals[config] = error
            raise
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(login.close)
            # A slow PAM session here must not use up the time for reaching the hosts behind it.
            await asyncssh_internals.ping(login.connection)
            on_failure.pop_all()
        login.note_serving()
        # Each waiting host adds its own reference. A login that needed a code also keeps one for
        # good, or a host that is down behind it would ask for a new code at every try.
        login.ref_count = 0 if login.repeat_methods else 1
        if (previous := credentials.jump_hosts.get(config)) and not previous.repeat_methods:
            previous.close()  # the reference that it kept
        credentials.jump_hosts[config] = login
        return login

    if config in credentials.jump_host_refusals:
        raise credentials.jump_host_refusals[config]
    login = credentials.jump_hosts.get(config)
    if not login or not login.ref_count or login.connection.is_closed():
        login = await credentials.jump_host_logins.result(config, log_in_once)
    login.ref_count += 1
    return login


async def _accept_or_refuse(
    name: str, config: HostConfig, known: KnownKeys, shown: _UntrustedHostKey, prompter: Prompter
) -> None:
    key, fault = shown.key, shown.certificate_fault
    entry, fingerprint = known_hosts.entry_name(config), key.get_fingerprint()
    if known.pinned_in:
        raise GputuiError(
            ErrorCode.HOST_KEY_CHANGED, fingerprint=fingerprint, entry=entry, path=known.pinned_in
        )
    if known.foreign_keys:  # to accept this one would pass that one by
        detail = f"known_hosts has a key of the type {known.foreign_keys[0]}, which needs ssh"
        raise GputuiError(ErrorCode.HOST_KEY_REJECTED, detail=detail)
    question = NewHostKey(name, entry, key.get_algorithm(), fingerprint)
    may_ask = config.new_host_key == "ask" and not config.batch
    if fault and may_ask and prompter.can_ask:
        prompter.tell(name, GputuiError(ErrorCode.HOST_KEY_REJECTED, detail=fault))
    is_accepted = may_ask and await prompter.trust_host_key(question)
    if not (is_accepted or config.new_host_key == "accept"):
        if fault:
            raise GputuiError(ErrorCode.HOST_KEY_REJECTED, detail=fault)
        raise GputuiError(ErrorCode.HOST_KEY_UNKNOWN, fingerprint=fingerprint)
    try:
        known_hosts.remember(config, key)
    except GputuiError as error:  # ssh goes on too
        prompter.tell(name, error)


def _algorithm_options(config: HostConfig, client: AuthClient) -> dict[str, Any]:
    """The options of `asyncssh.connect` for the allowed algorithms that asyncssh supports."""
    allowed, supported = config.algorithms, asyncssh_internals.supported_algorithms()
    options = {}
    for option, keyword, names in (
        ("kex_algs", "KexAlgorithms", allowed.kex),
        ("encryption_algs", "Ciphers", allowed.fastest_ciphers_first),
        ("mac_algs", "MACs", allowed.macs),
        ("server_host_key_algs", "HostKeyAlgorithms", client.host_key_algorithms()),
        ("ca_signature_algs", "CASignatureAlgorithms", allowed.ca_signatures),
    ):
        options[option] = [
            name for name in names if name.encode(errors="replace") in supported[option]
        ]
        if not options[option] and keyword != "MACs":  # AES-GCM and ChaCha20 need no MAC
            raise GputuiError(ErrorCode.ALGORITHMS_UNSUPPORTED, keyword=keyword)
    return options


async def connect(
    config: HostConfig,
    known: KnownKeys,
    keyring: Keyring,
    via: Login | None = None,
    challenges: AuthChallenges | None = None,
) -> Login:
    """Makes one attempt to connect and authenticate. It does not ask about a host key."""
    challenges = challenges or AuthChallenges(config.hostname, config, Prompter())
    client, proxy, sock = AuthClient(config, known, keyring, challenges), None, None
    options = _algorithm_options(config, client)
    with contextlib.ExitStack() as on_failure:
        try:
            if config.proxy_command:
                proxy = await Proxy.start(config.proxy_command, client.server_text.show_soon)
                on_failure.callback(proxy.close)
                sock = proxy.socket
            elif not via:
                sock = await dial(config, timeouts.tcp_connect_s(config))
                on_failure.callback(sock.close)
            async with client.deadline:
                client.allow(timeouts.tcp_connect_s(config))  # for a jump host to connect
                connection = await _open(config, client, via, sock, **options)
        except asyncssh.HostKeyNotVerifiable as error:
            if client.leaves_it_to_ssh:
                raise needs_ssh.ForSshToJudge(
                    ErrorCode.HOST_KEY_REJECTED, detail=error.reason
                ) from error
            if client.untrusted_host_key:
                raise _UntrustedHostKey(
                    client.untrusted_host_key, client.certificate_fault
                ) from None
            raise GputuiError(ErrorCode.HOST_KEY_REJECTED, detail=error.reason) from error
        except (OSError, asyncssh.Error, ValueError) as error:
            client.server_text.stop_showing()
            raise await _failure(error, config, keyring, client, challenges, via, proxy) from error
        finally:
            client.server_text.stop_showing()
        on_failure.pop_all()
    challenges.cache_password()
    assert client.host_key
    return Login(
        connection=connection,
        config=config,
        keyring=keyring,
        key=client.key,
        password=challenges.password,
        repeat_methods=tuple(client.methods_used or ["none"]) if client.is_repeatable else (),
        could_use_a_key=client.could_use_a_key,
        host_key=client.host_key,
        via=via,
        proxy=proxy,
        forget_password=challenges.forget_password,
        log_in_again=partial(log_in, config.alias, prompter=challenges.prompter),
    )


async def _failure(
    error: Exception,
    config: HostConfig,
    keyring: Keyring,
    client: AuthClient,
    challenges: AuthChallenges,
    via: Login | None,
    proxy: Proxy | None,
) -> Exception:
    """What to raise for an attempt that has ended with `error`."""
    if answered := await challenges.late_answer():
        return _AnsweredLate()
    retries = challenges.prompter.credentials.retries
    said = {"server_text": text} if (text := str(client.server_text)) else {}
    has_lost_gateway = via and via.connection.is_closed() and not challenges.has_sent
    if answered is False or (
        diagnosis.is_refusal(error, client, challenges) and not has_lost_gateway
    ):
        challenges.forget_password()
        failure = diagnosis.of_refusal(error, config, keyring, client, challenges)
        failure.details |= said
        is_by_key = not (challenges.has_sent or challenges.was_declined)
        return retries.key_refused(config.account, failure) if is_by_key else failure
    if proxy and not client.has_exchanged_keys and (lines := await proxy.stderr_lines()):
        return diagnosis.of_proxy(lines)
    failure = diagnosis.of_connection(error, config)
    failure.details |= said
    if client.has_begun:
        failure.retry_after_s = retries.wait_after_hangup(config.account)
    return failure


async def _open(
    config: HostConfig,
    client: AuthClient,
    via: Login | None,
    sock: socket.socket | None,
    **options: Any,
) -> asyncssh.SSHClientConnection:
    """Calls asyncssh so that the config, the keys and the time-outs are all left to us."""
    compression = ["zlib@openssh.com", "none"] if config.compress else ["none", "zlib@openssh.com"]
    keepalive = timeouts.keepalive(config, is_patient=True)
    return await asyncssh.connect(
        config.hostname,
        config.port,
        tunnel=via.connection if via else (),
        sock=sock,
        username="",  # AuthClient sets it
        client_factory=lambda: client,
        config=None,
        # Given the trusted keys, asyncssh would ask only for their kinds. A changed key of another
        # kind would then seem to be a server with no algorithm in common.
        known_hosts=((), (), ()),
        host_key_alias=config.host_key_alias,
        x509_trusted_certs=None,
        client_keys=None,
        agent_path=None,
        gss_host=None,
        # Kerberos is never tried. It is listed so that we learn whether the server offers it.
        preferred_auth=[*config.auth_methods, "gssapi-with-mic"],
        login_timeout=0,  # we have our own, which pauses while the user is asked
        pubkey_signature_algs="*",  # AuthClient offers each key with one that the config allows
        compression_algs=compression,
        keepalive_interval=keepalive.interval_s,
        keepalive_count_max=keepalive.count_max,
        tcp_keepalive=config.tcp_keepalive,
        utf8_decode_errors="surrogateescape",
        **options,
    )
