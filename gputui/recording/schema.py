"""How a host's state is stored in a recording.

The codec derives the fields from the model. Recordings outlive releases, so no stored key may
change: tests/unit/recording/stored_keys.txt lists them all.
"""

from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Annotated, Any, NamedTuple

from gputui.model.errors import GputuiError
from gputui.model.gpu import MAX_GPUS, Gpu, Process
from gputui.model.host import STALE_AFTER_S, HostState, HostStatus
from gputui.model.run import Run
from gputui.model.sample import Sample
from gputui.model.wire import LATEST_TIME, MAX_TEXT_CHARACTERS, Wire
from gputui.monitor.codec import MAX_ITEMS, Codec, Field, Format, Json, Model, Number, Record
from gputui.monitor.history import METRICS, row_of
from gputui.monitor.json_reader import JsonReader
from gputui.monitor.rings import Row
from gputui.recording.patches import ErrorCodec, IndexedList, MaskedText, MaskedTextList

_LIST_LIMITS: dict[object, int] = {Gpu: MAX_GPUS, Process: 4096}
# What a job prints is bulky, and may be private. The progress that was read from it is kept.
_JOB_OUTPUT = ("outputs", "last_lines")
_TIME = Wire(below=LATEST_TIME)
# A sample's times are stored as ages, which stay the same from line to line and so take no space.
_AGE = Field("taken_at", "age_s", Number(float, _TIME), fallback=0.0)
_GPUS_AGE = Field("gpus_read_at", "gpus_age_s", Number(float, _TIME))


class _RecordingFormat(Format):
    def record(self, model: type[Model]) -> Record[Model]:
        return Record(model, self.fields(model, skip=_JOB_OUTPUT if model is Run else ()))

    def codec(self, value_type: Any, wire: Wire) -> Codec:
        if value_type is GputuiError:
            return ErrorCodec()
        if value_type is Sample:
            # A refresh id means something only while its connection lasts.
            fields = self.fields(Sample, skip=(_AGE.attribute, _GPUS_AGE.attribute, "refresh_id"))
            return Record(Sample, [_AGE, _GPUS_AGE, *fields])
        # A field's own limit is for servers. What a release has recorded is read in full.
        wire = wire._replace(max_length=MAX_TEXT_CHARACTERS)
        if value_type is str:
            return MaskedText(wire)
        if value_type == tuple[str, ...]:
            return MaskedTextList(wire)
        return super().codec(value_type, wire)

    def record_list(self, item: Record[Any], key: str) -> Codec:
        return IndexedList(item, _LIST_LIMITS.get(item.model, MAX_ITEMS))


@dataclass(slots=True)
class StoredState:
    """A host's state in the shape in which it is stored. Its sample holds ages, not times."""

    status: str | None
    since: Annotated[float | None, _TIME]
    sample: Sample | None
    error: Annotated[GputuiError | None, Wire(key="problem")]
    retry_at: Annotated[float | None, _TIME]
    stale_after_s: Annotated[float, Wire(below=3600, fallback=STALE_AFTER_S)]
    lasting: tuple[str, ...] = ()


STATE = _RecordingFormat().record(StoredState)
# A graph reads hundreds of states at once, so it decodes only the fields that it draws.
_GRAPHED_FIELDS = [field for field in _RecordingFormat().fields(Gpu) if field.attribute in METRICS]
_GRAPHED_GPUS = IndexedList(Record(SimpleNamespace, _GRAPHED_FIELDS), MAX_GPUS)


class HostSnapshot(NamedTuple):
    """All that a recording holds of one host at one time."""

    state: HostState
    lasting: tuple[str, ...] = ()  # the findings that had lasted as long as their rule requires


class GraphSegment(NamedTuple):
    """A host's graphed metrics, and the time for which they hold."""

    start: float
    end: float
    row: Row


def to_stored(recorded: HostSnapshot, at: float) -> StoredState:
    """The form that `STATE.diff` takes, for a line that is written at the time `at`."""
    state, sample = recorded.state, recorded.state.sample
    if sample:
        read_at = sample.gpus_read_at
        gpus_age_s = None if read_at is None else round(max(at - read_at, 0), 1)
        age_s = round(max(at - sample.taken_at, 0), 1)
        sample = replace(sample, taken_at=age_s, gpus_read_at=gpus_age_s)
    return StoredState(
        status=state.status.value,
        since=state.since,
        sample=sample,
        error=state.error,
        retry_at=state.retry_at,
        stale_after_s=state.stale_after_s,
        lasting=recorded.lasting,
    )


def read_state(document: Json, host: str, at: float) -> HostSnapshot:
    """The state in a host's document, whose last line was written at the time `at`."""
    stored = STATE.build(document)
    if sample := stored.sample:
        gpus_age_s, gpus = sample.gpus_read_at, sample.gpus
        if gpus and any(gpu.index != index for index, gpu in enumerate(gpus)):
            gpus = tuple(replace(gpu, index=index) for index, gpu in enumerate(gpus))
        read_at = None if gpus_age_s is None or gpus is None else max(at - gpus_age_s, 0)
        taken_at = max(at - sample.taken_at, 0)
        sample = replace(sample, taken_at=taken_at, gpus=gpus, gpus_read_at=read_at)
    if not stored.error:
        status = HostStatus.UP if sample else HostStatus.CONNECTING
    elif stored.status == HostStatus.LOGIN_FAILED:
        status = HostStatus.LOGIN_FAILED
    else:
        status = HostStatus.UNREACHABLE
    since = at if stored.since is None else stored.since
    state = HostState(
        host, status, since, sample, stored.error, stored.retry_at, stored.stale_after_s
    )
    return HostSnapshot(state, stored.lasting)


def read_segment(document: Json, at: float) -> GraphSegment | None:
    """The graphed metrics in a host's document, or None if it has no GPU data."""
    sample = JsonReader(document).child("sample")
    gpus = _GRAPHED_GPUS.read(sample.raw("gpus"))
    if not gpus or (age_s := _GPUS_AGE.codec.read(sample.raw(_GPUS_AGE.key))) is None:
        return None
    for index, gpu in enumerate(gpus):
        gpu.index = index
    stale_after_s = STATE.build(document, sample=None, error=None).stale_after_s
    return GraphSegment(at - age_s, at - age_s + stale_after_s, row_of(gpus))
