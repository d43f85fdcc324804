"""Joins the two ends of one stream."""

from gputui.transfer.endpoints.disk_io import DiskIO, Offload
from gputui.transfer.endpoints.helper.data_io import HelperIO
from gputui.transfer.types.data_io import DataIO

# The share of our thread's time that compressing may take when the thread has other work.
_SHARE_IN_A_RELAY = 0.6
_SHARE_BESIDE_THE_UI = 0.25


def pair(
    source: DataIO | None, target: DataIO | None, delay_s: float, offload: Offload | None = None
) -> tuple[DataIO, DataIO]:
    """Puts this machine's disk in place of None, and tells each helper what to expect.

    `offload` is given on the thread of the app's UI.
    """
    disk = DiskIO(offload)
    cpu_share = _SHARE_BESIDE_THE_UI if offload else _SHARE_IN_A_RELAY if source else 1.0
    for io in (source, target):
        if isinstance(io, HelperIO):
            io.tune(delay_s, cpu_share)
            disk.on_busy = io.meter.note_disk_time
    return source or disk, target or disk
