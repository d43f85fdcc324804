"""Decides whether the key that a server shows is to be trusted."""

from collections.abc import Callable

import asyncssh
from asyncssh.public_key import SSHOpenSSHCertificate

from gputui.ssh.auth import signatures
from gputui.ssh.auth.known_hosts import KnownKeys
from gputui.ssh.auth.revocations import HostKey
from gputui.ssh.config.resolver import HostConfig


class HostKeyCheck(asyncssh.SSHClient):
    """asyncssh's callbacks that check the host key of one connection.

    A check raises ValueError for a key that not even the user may accept.
    """

    def __init__(self, known: KnownKeys, config: HostConfig) -> None:
        self.host_key: HostKey | None = None  # as the server showed it
        self.untrusted_host_key: asyncssh.SSHKey | None = None  # an unknown or a changed one
        self.certificate_fault: str | None = None  # if a CA on file might have vouched for the host
        self._known = known
        self._algorithms = config.algorithms
        self._name = config.host_key_alias or config.hostname
        self._ssh_may_take_over = config.ssh_may_take_over
        self._is_disputed = False

    @property
    def leaves_it_to_ssh(self) -> bool:
        """After a failed check: whether the user's ssh might judge the certificate otherwise."""
        is_unreadable = self.host_key is None
        return self._ssh_may_take_over and (is_unreadable or self._is_disputed)

    def host_key_algorithms(self) -> list[str]:
        """The host key algorithms to propose, in order.

        Those in known_hosts come first, or a known host would show a key that we have never seen.
        The others follow, so that a changed key of another kind is reported as changed.
        """
        known = self._known
        on_file = {name for key in known.trusted for name in signatures.of_key(key.public_data)}
        # ssh always asks for a certificate. It matters only if it can be trusted or revoked.
        wants_certificate = bool(known.authorities or known.revoked or known.revocation_lists)

        def rank(name: str) -> tuple[bool, bool]:
            is_certificate = signatures.is_certificate(name)
            can_pass = signatures.plain(name) in on_file or (is_certificate and known.authorities)
            return not can_pass, is_certificate != wants_certificate

        return sorted(self._algorithms.host_keys, key=rank)

    # This must stay a plain def: asyncssh takes the coroutine of an async def for a yes.
    def validate_host_public_key(
        self, host: str, addr: str, port: int, key: asyncssh.SSHKey
    ) -> bool:
        self._refuse_if_revoked_or_weak(key)
        return self._is_on_file(key)

    def validate_host_ca_key(self, host: str, addr: str, port: int, key: asyncssh.SSHKey) -> bool:
        return key in self._known.authorities

    def screen_certificate(
        self, certificate: SSHOpenSSHCertificate, check: Callable[[], asyncssh.SSHKey]
    ) -> asyncssh.SSHKey:
        """Returns its key if it is trusted. As in ssh, one that fails `check` is a plain key."""
        self._refuse_if_revoked_or_weak(certificate)
        if self._ssh_may_take_over and self._depends_on_the_release(certificate):
            self._is_disputed = True
            raise ValueError("The certificate does not name the host itself")
        try:
            return check()
        except ValueError as error:
            self.certificate_fault = str(error) if self._known.authorities else None
        if not self._is_on_file(certificate.key):
            raise ValueError("Host key is not trusted")
        return certificate.key

    def _depends_on_the_release(self, certificate: SSHOpenSSHCertificate) -> bool:
        """OpenSSH 9.2 trusts a certificate without names, and 10.5 one with wildcards instead."""
        names = certificate.principals
        is_vague = not names or any(set(name) & set("*?") for name in names)
        is_trusted_anyway = self._name in names or certificate.key in self._known.trusted
        is_by_our_authority = certificate.signing_key in self._known.authorities
        return is_vague and is_by_our_authority and not is_trusted_anyway

    def _is_on_file(self, key: asyncssh.SSHKey) -> bool:
        self.untrusted_host_key = None if key in self._known.trusted else key
        return self.untrusted_host_key is None

    def _refuse_if_revoked_or_weak(self, shown: HostKey) -> None:
        self.host_key = shown
        keys = [shown] if isinstance(shown, asyncssh.SSHKey) else [shown.key, shown.signing_key]
        files = [each.path for each in self._known.revocation_lists if each.revokes(shown)]
        if any(key in self._known.revoked for key in keys):
            files.append("known_hosts")
        if files:
            what = "Host key" if isinstance(shown, asyncssh.SSHKey) else "Host certificate"
            raise ValueError(f"{what} is revoked in {files[0]}")
        min_bits = self._algorithms.min_rsa_bits
        if (bits := signatures.rsa_bits(keys[0].public_data)) and bits < min_bits:
            raise ValueError(f"Host key has {bits} bits, but RequiredRSASize is {min_bits}")
