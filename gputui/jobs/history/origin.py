"""Tells whether a host is the machine and account on which a run was seen."""

import base64
from dataclasses import dataclass
from typing import Annotated, Self

from gputui.doctor.finding import boot_id
from gputui.model.sample import Sample
from gputui.model.wire import Wire
from gputui.ssh.link import Link


def _digest(fingerprint: str) -> str:
    return base64.b64decode(fingerprint.removeprefix("SHA256:") + "=").hex()[:24]


@dataclass(frozen=True, slots=True)
class Origin:
    """An account on one machine, during one boot.

    No single fact identifies a machine: clones share host names and keys, and the containers of a
    machine share its boot id and its GPUs.
    """

    boot_id: Annotated[str, Wire(required=True, max_length=64)]
    hostname: str | None = None
    uid: int | None = None
    host_digest: str | None = None  # of its SSH host key
    gpu_uuids: tuple[str, ...] = ()
    pid_namespace: int | None = None

    @classmethod
    def of(cls, sample: Sample, link: Link, pid_namespace: int | None = None) -> Self:
        fingerprint = link.login and link.login.fingerprint
        return cls(
            boot_id(sample),
            sample.machine.hostname,
            sample.machine.uid,
            _digest(fingerprint) if fingerprint else None,
            tuple(gpu.uuid for gpu in sample.gpus or () if gpu.uuid),
            pid_namespace,
        )

    def is_same_as(self, earlier: Self, *, by_same_name: bool) -> bool:
        """Whether what is not running here now, but was seen at `earlier`, has ended.

        `by_same_name` says that the user called both by one name, which needs less proof.
        """
        if self.uid != earlier.uid:
            return False
        if self.boot_id == earlier.boot_id:
            if self.pid_namespace and self.pid_namespace == earlier.pid_namespace:
                return True
            # A container keeps its name and key when it is restarted, but not its namespace.
            return by_same_name and self._looks_like(earlier)
        if self.gpu_uuids and earlier.gpu_uuids:
            shares_a_gpu = not set(self.gpu_uuids).isdisjoint(earlier.gpu_uuids)
            return shares_a_gpu and self._looks_like(earlier)
        return by_same_name and self._looks_like(earlier)

    def _looks_like(self, other: Self) -> bool:
        digests = {self.host_digest, other.host_digest} - {None}
        return self.hostname == other.hostname and len(digests) < 2
