"""Tells a folder that was emptied from one whose disk is not mounted."""

import asyncio
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass

from gputui.transfer.endpoints.endpoint import Endpoint
from gputui.transfer.fileops.removing import mount_points
from gputui.transfer.types.failure import FailureReason, unless_fatal

_FSTAB, _UNITS = "/etc/fstab", "/etc/systemd/system"
_MAX_FSTAB_BYTES = 4 << 20


@dataclass(frozen=True, slots=True)
class MountTable:
    """The mount points of one machine, by real path."""

    mounted: set[str]
    automatic: set[str]  # those of autofs, whose folders are empty until it mounts a disk there
    planned: set[str]  # those in fstab and in systemd's units

    def missing_disk(self, trail: Sequence[str], *, is_empty: bool) -> str | None:
        """Returns the mount point whose missing disk would hold the last folder of a trail."""
        if not self.mounted:  # none can be seen, as on macOS: a folder with entries is mounted
            trail = trail[-1:] if is_empty else ()
        for folder in reversed(trail):
            if folder in self.mounted:
                return None
            if folder in self.automatic or folder in self.planned:
                return folder
        return None


async def read(endpoint: Endpoint) -> MountTable:
    if endpoint.paths.sep != "/":  # on Windows, the folder of a missing disk cannot be listed
        return MountTable(set(), set(), set())
    mountinfo, fstab, units = await asyncio.gather(
        endpoint.mountinfo(), _read_fstab(endpoint), unless_fatal(endpoint.list_folder(_UNITS))
    )
    try:
        mounted, automatic = in_mountinfo(mountinfo)
    except ValueError as error:
        raise endpoint.error(FailureReason.PROTOCOL, "", str(error)) from None
    # The kernel lists real paths, whereas these may be spelled with a link.
    named = list((in_fstab(fstab) | in_units([unit.name for unit in units or ()])) - mounted)
    reals = await asyncio.gather(*(unless_fatal(endpoint.real_path(path)) for path in named))
    return MountTable(mounted, automatic, set(filter(None, reals)))


async def _read_fstab(endpoint: Endpoint) -> bytes:
    entry = await endpoint.try_stat(_FSTAB)
    if not (entry and entry.is_file):
        return b""
    return await unless_fatal(endpoint.read((_FSTAB, 0, min(entry.size, _MAX_FSTAB_BYTES)))) or b""


def in_mountinfo(text: bytes) -> tuple[set[str], set[str]]:
    """Returns the mount points of disks, and those of autofs."""
    lines = text.split(b"\n")
    disks = mount_points(b"\n".join(line for line in lines if b" - autofs " not in line))
    automatic = mount_points(b"\n".join(line for line in lines if b" - autofs " in line))
    return set(map(_decoded, disks)), set(map(_decoded, automatic))


def in_fstab(text: bytes) -> set[str]:
    fields = re.findall(rb"^[ \t]*[^#\s]\S*[ \t]+(/\S*)", text, re.M)
    paths = (re.sub(rb"\\([0-3][0-7]{2})", lambda m: bytes([int(m[1], 8)]), f) for f in fields)
    return {posixpath.normpath(_decoded(path)) for path in paths}


def in_units(names: Sequence[str]) -> set[str]:
    """A mount unit is named after its mount point, as systemd.unit(5) describes."""
    stems = (name.removesuffix(".mount") for name in names if name.endswith(".mount"))
    escaped = (stem.replace("-", "/").encode("utf-8", "surrogateescape") for stem in stems)
    paths = (re.sub(rb"\\x([0-9a-f]{2})", lambda m: bytes([int(m[1], 16)]), e) for e in escaped)
    return {posixpath.join("/", _decoded(path)) for path in paths}


def _decoded(path: bytes) -> str:
    return path.decode("utf-8", "surrogateescape")
