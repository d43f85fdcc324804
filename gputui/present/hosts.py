"""Short phrases about hosts and GPUs. All of them are safe to print."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from gputui.doctor.block_reason import BlockReason
from gputui.doctor.desktops import is_desktop
from gputui.doctor.finding import Finding
from gputui.doctor.free import availability, mps_access
from gputui.doctor.free.availability import Availability
from gputui.i18n import units
from gputui.i18n.text import N_, _, printable
from gputui.model.gpu import Gpu, MigSlice, Process
from gputui.model.host import HostState, HostStatus
from gputui.model.sample import Disk, Sample


class Tone(Enum):
    """How a phrase should be coloured."""

    PLAIN = auto()
    QUIET = auto()
    GOOD = auto()
    MPS = auto()
    WARNING = auto()
    BAD = auto()


class Phrase(NamedTuple):
    """A few words with their tone."""

    text: str
    tone: Tone = Tone.PLAIN


_THROTTLING = {
    "idle": N_("idle"),
    "application-clocks": N_("clock setting"),
    "power-cap": N_("power cap"),
    "hardware-slowdown": N_("hardware slowdown"),
    "sync-boost": N_("sync boost"),
    "software-thermal": N_("too hot"),
    "hardware-thermal": N_("overheating"),
    "power-brake": N_("power brake"),
    "display-clocks": N_("display clocks"),
}
_COMPUTE_MODES = {
    "default": N_("default"),
    "exclusive-process": N_("exclusive-process"),
    "exclusive-thread": N_("exclusive-thread"),
    "prohibited": N_("prohibited"),
}
_BLOCK_REASONS = {
    BlockReason.DRIVER: (N_("driver not answering"), Tone.BAD),
    BlockReason.LOST: (N_("lost"), Tone.BAD),
    BlockReason.XID: (N_("needs a reset after an Xid"), Tone.BAD),
    BlockReason.NEEDS_RECOVERY: (N_("needs a reset or a reboot"), Tone.BAD),
    BlockReason.FABRIC: (N_("NVLink fabric not ready"), Tone.BAD),
    BlockReason.SLURM: (N_("handed out by Slurm"), Tone.QUIET),
    BlockReason.MEMORY_ERRORS: (N_("memory errors"), Tone.BAD),
    BlockReason.THROTTLED: (N_("slowed down"), Tone.BAD),
    BlockReason.BUSY_WITHOUT_JOB: (N_("busy with no job"), Tone.WARNING),
    BlockReason.MIG: ("MIG", Tone.QUIET),
    BlockReason.PROHIBITED: (N_("jobs forbidden"), Tone.QUIET),
    BlockReason.NO_PROCESS_LIST: (N_("process list unavailable"), Tone.WARNING),
    BlockReason.NOT_REPORTED: (N_("use not reported"), Tone.QUIET),
    BlockReason.BEHIND_MPS: (N_("behind {user}'s MPS"), Tone.WARNING),
    BlockReason.MPS_BROKEN: (N_("behind a broken MPS"), Tone.WARNING),
    BlockReason.OUTSIDE_MPS: (N_("not in the shared MPS"), Tone.WARNING),
    BlockReason.EXCLUSIVE: (N_("in exclusive use"), Tone.WARNING),
    BlockReason.CLAIMED: (N_("claimed by a starting or waiting job"), Tone.PLAIN),
    BlockReason.FULL: (N_("too little memory free"), Tone.PLAIN),
}
# These are named even beside the jobs that still run on the GPU.
_FAULTS = (
    BlockReason.XID,
    BlockReason.NEEDS_RECOVERY,
    BlockReason.FABRIC,
    BlockReason.MEMORY_ERRORS,
)


def known(text: object) -> str:
    """The value as safe text, or a dash if it is unknown."""
    return units.UNKNOWN if text is None else printable(str(text))


def on_off(value: bool | None) -> str:
    return {True: _("on"), False: _("off"), None: units.UNKNOWN}[value]


def compute_mode(mode: str | None) -> str:
    return _(_COMPUTE_MODES[mode]) if mode in _COMPUTE_MODES else known(mode)


def throttling(reasons: tuple[str, ...] | None) -> str:
    if reasons is None:
        return units.UNKNOWN
    return ", ".join(_(_THROTTLING[reason]) for reason in reasons) or _("none")


def short_name(gpu: Gpu) -> str:
    return _short_name(gpu.name)


def _short_name(name: str | None) -> str:
    return re.sub(r"^(NVIDIA )?(GeForce |Tesla )?", "", known(name))


def models(gpus: Iterable[Gpu]) -> str:
    """A count of the GPU models, such as "2× A100 + 1× L40"."""
    return _models(tuple(gpu.name for gpu in gpus if gpu.name))


@lru_cache(maxsize=256)
def _models(names: tuple[str, ...]) -> str:
    counts = Counter(map(_short_name, names))
    return " + ".join(f"{count}× {name}" for name, count in counts.items())


def short_command(process: Process) -> str:
    """A job's command without the interpreter and folders, which are the same for every job."""
    words = known(process.command).split(" ")
    if len(words) > 1 and re.fullmatch(r"(.*/)?python[0-9.]*", words[0]):
        rest = words[1:]
        while rest and rest[0] in ("-u", "-m", "-O"):
            del rest[0]
        words = rest if rest and not rest[0].startswith("-") else words
    return " ".join([posixpath.basename(words[0]), *words[1:]])


def connection(state: HostState, now: float) -> Phrase | None:
    """Says what keeps the host's figures from being live, if anything."""
    if state.status is HostStatus.CONNECTING:
        return Phrase(_("connecting…"), Tone.QUIET)
    if state.status is HostStatus.LOGIN_FAILED:
        if state.retry_at is None or state.retry_at < now:
            return Phrase(_("login failed"), Tone.BAD)
        wait = units.duration(state.retry_at - now)
        return Phrase(_("login failed, retrying in {wait}").format(wait=wait), Tone.BAD)
    if state.status is HostStatus.UNREACHABLE:
        wait_s = (state.retry_at or now) - now
        sentence = (
            _("unreachable for {time}, retrying in {wait}")
            if wait_s >= 0.5
            else _("unreachable for {time}, retrying…")
        )
        time = units.duration(now - state.since)
        return Phrase(sentence.format(time=time, wait=units.duration(wait_s)), Tone.BAD)
    assert state.sample
    if (silent_s := now - state.sample.taken_at) >= state.stale_after_s:
        return Phrase(_("no data for {time}").format(time=units.duration(silent_s)), Tone.WARNING)
    return _driver_delay(state.sample, state.gpus_age_s(now), state.gpus_stale_after_s)


def _driver_delay(sample: Sample, age_s: float | None, stale_after_s: float) -> Phrase | None:
    if sample.driver.released:
        phrase = Phrase(_("paused for a reset"), Tone.QUIET)
    elif sample.driver.is_hung:
        phrase = Phrase(_("driver hung"), Tone.BAD)
    elif sample.driver.is_starting:
        phrase = Phrase(_("driver starting…"), Tone.QUIET)
    elif sample.driver.is_slow or (age_s or 0) >= stale_after_s:
        phrase = Phrase(_("driver slow"), Tone.WARNING)
    elif not sample.is_conclusive:
        phrase = Phrase(_("waiting for the driver…"), Tone.QUIET)
    else:
        return None
    if age_s is None:
        return phrase
    text = _("{state}, data {age} old").format(state=phrase.text, age=units.duration(age_s))
    return Phrase(text, phrase.tone)


def availability_phrase(kind: Availability) -> Phrase:
    is_empty = kind is Availability.EMPTY
    return Phrase(_("free"), Tone.GOOD) if is_empty else Phrase(_("usable if shared"))


def block_reason(kind: BlockReason, sample: Sample) -> Phrase:
    text, tone = _BLOCK_REASONS[kind]
    return Phrase(_(text).format(user=printable(mps_access.mps_holder(sample) or "?")), tone)


def gpu_state(
    gpu: Gpu, sample: Sample, live: bool, findings: Iterable[Finding] = ()
) -> Phrase | None:
    """Says what matters about a GPU besides who runs on it, if anything."""
    if gpu.is_lost:
        return Phrase(
            _("LOST: {bus_id} no longer answers").format(bus_id=known(gpu.bus_id)), Tone.BAD
        )
    if gpu.harmful_throttling:
        return Phrase(f"! {throttling(gpu.harmful_throttling[-1:])}", Tone.BAD)
    if gpu.processes is None:
        return block_reason(BlockReason.NO_PROCESS_LIST, sample)
    standing = availability.classify(gpu, sample, findings=findings)
    if standing is Availability.EMPTY:
        return availability_phrase(Availability.EMPTY) if live else None
    if isinstance(standing, BlockReason) and standing in _FAULTS:
        return block_reason(standing, sample)
    if gpu.mig_enabled:
        return block_reason(standing if standing is BlockReason.SLURM else BlockReason.MIG, sample)
    if standing is BlockReason.DRIVER or not all(map(is_desktop, gpu.jobs)):
        return None  # the host's line, or the jobs, say it
    is_filled = standing is BlockReason.FULL and not gpu.memory_is_unified
    if isinstance(standing, Availability) or standing is BlockReason.BUSY_WITHOUT_JOB or is_filled:
        return Phrase(_("no visible job"), Tone.QUIET)
    return block_reason(standing, sample)


def slice_state(
    gpu: Gpu, part: MigSlice, sample: Sample, findings: Iterable[Finding] = ()
) -> Phrase | None:
    """Says that a MIG slice is free, if it is."""
    standing = availability.classify(gpu, sample, findings=findings, part=part)
    return availability_phrase(Availability.EMPTY) if standing is Availability.EMPTY else None


def disk_space(disk: Disk) -> str:
    if not disk.responding:
        return printable(disk.error) if disk.error else _("not responding")
    free_space, total = units.memory(disk.free_bytes), units.memory(disk.total_bytes)
    return _("{free} free of {total}").format(free=free_space, total=total)


def blind_spots(sample: Sample) -> list[str]:
    """Sentences about what gputui cannot see on this host."""
    notes = []
    if not sample.has_python:
        notes.append(
            _(
                "This host has no Python 3.6+, so gputui cannot see disks, or whose jobs wait "
                "for MPS."
            )
        )
    if sample.driver.source == "nvidia-smi" and sample.gpus:
        notes.append(_("Read with nvidia-smi, which is slower than the NVML library."))
    if any(gpu.memory_is_unified for gpu in sample.gpus or ()):
        notes.append(_("Unified memory: the GPU's memory figures are those of the host's RAM."))
    unowned = any(p.user is None for gpu in sample.gpus or () for p in gpu.processes or ())
    if sample.machine.is_wsl:
        notes.append(_("This is WSL: Windows uses the GPUs too, and its programs are not listed."))
    elif sample.machine.hides_outside_processes and unowned:
        notes.append(_("This is a container: the owners of processes outside it are not visible."))
    if omitted := sample.omitted_processes:
        sentence = _("The GPUs have too many processes to list. Left out: the smallest {count}.")
        notes.append(sentence.format(count=omitted))
    return notes
