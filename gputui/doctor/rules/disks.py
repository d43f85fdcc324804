"""Disks that are full, and mounts that no longer answer."""

from gputui.doctor.finding import DEBOUNCE_S, Finding, NotChecked, Results, Rule, Severity
from gputui.i18n.text import N_, Message
from gputui.model.sample import Disk, Sample
from gputui.probe.disks import MAX_DISKS

# A disk must pass both limits, because 5% of a large array is still a lot of space.
_NEARLY_FULL, _FULL = 0.95, 0.99
_FEW_BYTES = 50 << 30, 1 << 30  # left on a disk that is nearly full, and on one that is full
_FEW_INODES = 100_000, 1000
_LONG_SILENCE_S = 60  # a busy file server may keep its clients waiting for less

_SHM_ADVICE = N_("Data loaders keep batches here. Check for leftover files with `ls -lS /dev/shm`.")
_DISK_ADVICE = N_("Find what uses the space with `du -xh {path} | sort -h | tail`.")
_INODES_ADVICE = N_(
    "It has too many files, however small they are. Find them with "
    "`du -x --inodes {path} | sort -n | tail`, and remove or archive them."
)
_SILENT_ADVICE = N_(
    "Keep away from {path}: even `ls` and `df` hang on it. Ask the administrator to check its file "
    "server or device. Waiting jobs go on when it answers again."
)
_BROKEN_ADVICE = N_(
    "Its file server, device or FUSE program has gone away. Once that is back, unmount {path} and "
    "mount it again."
)


def _severity(free: int | None, total: int | None, few: tuple[int, int]) -> Severity | None:
    if free is None or not total:
        return None
    used = 1 - free / total
    if used >= _FULL and free < few[1]:
        return Severity.CRITICAL
    return Severity.WARNING if used >= _NEARLY_FULL and free < few[0] else None


def _unseen(sample: Sample) -> Results:
    if sample.machine.disks is None:
        yield NotChecked(Message(N_("disks cannot be checked without Python")))
    elif len(sample.machine.disks) >= MAX_DISKS:
        yield NotChecked(Message(N_("only the first {count} disks are checked"), count=MAX_DISKS))


def _each_once(disks: tuple[Disk, ...]) -> list[Disk]:
    """Home is often on the same disk as /, or as a data mount. A vital path then stands for it."""
    ordered = sorted(disks, key=lambda disk: disk.vital)
    kept = {disk.device or disk.path: disk.path for disk in ordered}
    return [disk for disk in disks if kept[disk.device or disk.path] == disk.path]


@Rule(
    "disk-full",
    label=N_("disk full"),
    explanation=N_("Checkpoints, logs and logins fail when it fills up."),
)
def disk_full(sample: Sample) -> Results:
    yield from _unseen(sample)
    for disk in _each_once(sample.machine.disks or ()):
        if disk.is_read_only:  # an image or an archive is full by design
            continue
        if disk.used_fraction is None and (disk.vital or not disk.responding):
            yield NotChecked(Message(N_("{path} does not report its free space"), path=disk.path))
        if severity := _severity(disk.free_bytes, disk.total_bytes, _FEW_BYTES):
            values = {"path": disk.path, "free": disk.free_bytes, "total": disk.total_bytes}
            yield Finding(
                severity,
                Message(N_("{path} has {free:memory} left"), **values),
                (Message(N_("{path}: {free:memory} free of {total:memory}"), **values),),
                Message(_SHM_ADVICE if disk.path == "/dev/shm" else _DISK_ADVICE, **values),
                subject=disk.path,
            )
        # XFS and ZFS derive their free inodes from the free space, which would be said twice.
        is_said = severity is Severity.CRITICAL
        severity = _severity(disk.free_inodes, disk.total_inodes, _FEW_INODES)
        if severity and not is_said:
            values = {"path": disk.path, "free": disk.free_inodes, "total": disk.total_inodes}
            yield Finding(
                severity,
                Message(N_("{path} is running out of inodes"), **values),
                (Message(N_("{path}: {free} of {total} inodes free"), **values),),
                Message(_INODES_ADVICE, **values),
                subject=f"{disk.path} inodes",
            )


def full_disk_of(finding: Finding) -> str | None:
    """The path of the disk, if the finding is that it lacks space or inodes."""
    return str(finding.summary.values["path"]) if finding.id == "disk-full" else None


@Rule(
    "disk-hung",
    label=N_("disk hung"),
    explanation=N_(
        "A job that touches this mount waits or fails, and may seem to hang on its GPU."
    ),
    min_duration_s=DEBOUNCE_S,
)
def disk_hung(sample: Sample) -> Results:
    yield from _unseen(sample)
    for disk in sample.machine.disks or ():
        if disk.responding:
            continue
        is_down = disk.error or (disk.silent_s or 0) >= _LONG_SILENCE_S
        silence = N_("a request for its free space has had no answer for over {time:duration}")
        evidence = Message(silence, time=disk.silent_s or DEBOUNCE_S)
        yield Finding(
            Severity.CRITICAL if is_down else Severity.WARNING,
            Message(N_("{path} does not answer"), path=disk.path),
            (Message("{line}", line=disk.error) if disk.error else evidence,),
            Message(_BROKEN_ADVICE if disk.error else _SILENT_ADVICE, path=disk.path),
            subject=disk.path,
        )
