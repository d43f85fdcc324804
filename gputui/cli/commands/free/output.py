"""What `gputui free` prints. The lines and the JSON are contracts; the reasons are for people."""

from collections import defaultdict
from collections.abc import Iterator

from gputui.contracts import status_json
from gputui.contracts.status_json import Json
from gputui.doctor.block_reason import BlockReason
from gputui.doctor.free import environment
from gputui.doctor.free.availability import Candidate
from gputui.doctor.free.device import Device, devices_of
from gputui.doctor.free.search import GpuMatch, GpuSearch
from gputui.i18n import units
from gputui.i18n.text import _, clauses, in_english, printable
from gputui.model.host import HostState
from gputui.present import errors, findings, hosts
from gputui.present.messages import say
from gputui.probe.mps import DEVICES_VARIABLE
from gputui.ssh.config.target import SshOptions, address_of, destination, ssh_takes

_NO_NAMES = SshOptions()


def _destination(match: GpuMatch, ssh: SshOptions) -> str:
    """ssh does not know the names in our settings, so it gets their addresses."""
    return destination(address_of(ssh.for_host(match.host)[0]))


def line(match: GpuMatch, ssh: SshOptions = _NO_NAMES) -> str:
    host, devices = printable(_destination(match, ssh)), match.environment[DEVICES_VARIABLE]
    return f"{host} {devices} {match.availability} {environment.shell_text(match.environment)}"


def caveats(matches: list[GpuMatch], ssh: SshOptions = _NO_NAMES) -> Iterator[str]:
    """What is wrong with the offered GPUs, and what could not be checked."""
    names = defaultdict(list)  # a whole lab often has the same blind spot
    for match in matches:
        sentences = findings.caveat_lines(match.caveats)
        if not ssh_takes(_destination(match, ssh)):
            sentences.append(_("ssh cannot take this address with a port: give it a Host alias"))
        if ssh.for_host(match.host)[1] != ssh:
            sentences.append(_("ssh also needs the keys and options that your settings give it"))
        for sentence in sentences:
            names[sentence].append(match.host)
    return (f"{printable(', '.join(some))}: {sentence}" for sentence, some in names.items())


def trouble(search: GpuSearch, state: HostState) -> str | None:
    """Why this host's GPUs could not be judged."""
    if error := state.error or (state.sample and state.sample.driver.error):
        return errors.describe(error)
    if search.is_decided(state):
        return None
    if state.gpus_are_live(search.fleet.clock()):
        return _("it has not been watched for long enough")
    if state.sample and state.sample.driver.is_starting:
        return _("its driver is still starting")
    return _("it has not answered in time")


def reason(search: GpuSearch, state: HostState) -> str:
    """Why this host has no match."""
    if text := trouble(search, state):
        return text
    names = defaultdict(list)
    for gpu in state.sample.gpus or () if state.sample else ():
        for device in devices_of(gpu):
            name = f"{gpu.index}:{device.part.index}" if device.part else str(gpu.index)
            names[_verdict(search, state, device)].append(name)
    parts = (f"GPU {','.join(some)}: {verdict}" for verdict, some in names.items())
    return clauses(parts) or _("it has no GPU")


def _verdict(search: GpuSearch, state: HostState, device: Device) -> str:
    assert state.sample
    standing = search.standing(state, device)
    if standing is BlockReason.FULL:
        # Rounded down: "only 24.0G free" would be no answer to --memory 24G.
        tenths = (device.spare_bytes or 0) * 10 >> 30
        return _("only {memory} free").format(memory=f"{tenths / 10:.1f}G")
    if isinstance(standing, BlockReason):
        return hosts.block_reason(standing, state.sample).text
    if device.part and search.request.gpu_count > 1:
        return _("a MIG slice, of which a job can use only one")
    if standing.slows_others and not (search.accepts(standing) or search.request.only_empty):
        return _("another user's job is working on it (--shared accepts that)")
    steady = [candidate.device.key for candidate in search.steady_candidates(state)]
    if search.accepts(standing) and search.has_enough_for_now(state) and device.key not in steady:
        return _("it has been available for less than {time}").format(
            time=units.duration(search.request.watch_s)
        )
    return hosts.availability_phrase(standing.availability).text


def _candidate_json(candidate: Candidate) -> Json:
    gpu, part = candidate.device
    return {
        "index": gpu.index,
        "uuid": gpu.uuid,
        "name": gpu.name,
        "utilization_pct": gpu.utilization_pct,
        "memory_free_bytes": candidate.device.spare_bytes,
        "room": candidate.availability,
        "others_working": candidate.slows_others,
        "mig_slice": part and {"index": part.index, "uuid": part.uuid, "name": part.name},
    }


def _match_json(match: GpuMatch, ssh: SshOptions) -> Json:
    warnings, unchecked = match.caveats
    return {
        "host": match.host,
        "destination": _destination(match, ssh),
        "devices": match.environment[DEVICES_VARIABLE],
        "room": match.availability,
        "environment": match.environment,
        "gpus": list(map(_candidate_json, match.candidates)),
        "warnings": [{"id": found.id, "summary": say(found.summary)} for found in warnings],
        "not_checked": [{"id": check.id, "reason": say(check.reason)} for check in unchecked],
    }


def without_a_match(search: GpuSearch, matches: list[GpuMatch]) -> Iterator[HostState]:
    offering = {match.host for match in matches}
    return (state for state in search.fleet.states.values() if state.name not in offering)


@in_english()
def render(
    search: GpuSearch, matches: list[GpuMatch], simulated: bool, ssh: SshOptions = _NO_NAMES
) -> str:
    others = [
        {"host": state.name, "state": state.status, "reason": reason(search, state)}
        for state in without_a_match(search, matches)
    ]
    return status_json.document(
        simulated,
        possible=not search.is_hopeless(),
        offers=[_match_json(match, ssh) for match in matches],
        passed_over=others,
    )
