"""rclone 1.60 keeps a file's cached status while it gives the file's present bytes."""

import struct
from types import SimpleNamespace

import pytest

from gputui.transfer.endpoints.protocol import wire
from gputui.transfer.endpoints.sftp import rclone
from gputui.transfer.endpoints.sftp.reader import SftpReader
from gputui.transfer.types.entry import Entry
from gputui.transfer.types.failure import FailureReason, TransferError

LISTED = Entry("f", 0o100644, 3, 1000, 1000)


def run(job, data):
    def answer(kind, body):
        if kind == wire.OPEN:
            return wire.HANDLE, wire.string(b"h")
        if kind == wire.FSTAT:  # a size, a mode and times, but no owner
            return wire.ATTRS, struct.pack(">IQIII", 13, LISTED.size, LISTED.mode, 1000, 1000)
        if kind != wire.READ:
            return wire.STATUS, struct.pack(">III", wire.STATUS_OK, 0, 0)
        offset, count = struct.unpack(">QI", body[-12:])
        if part := data[offset : offset + count]:
            return wire.DATA, wire.string(part)
        return wire.STATUS, struct.pack(">III", wire.STATUS_EOF, 0, 0)

    replies = None
    try:
        while True:
            answers = [answer(*request) for request in job.send(replies)]
            replies = [wire.Reply(kind, memoryview(body)) for kind, body in answers]
    except StopIteration as stop:
        return stop.value


@pytest.mark.parametrize("read_bytes", [2, 3])
def test_a_file_that_has_grown_is_not_cut_to_its_cached_size(read_bytes):
    features = wire.ServerFeatures(frozenset([wire.POSIX_RENAME]), read_bytes)
    reader = SftpReader(SimpleNamespace(close=lambda handle: None), "lab9", features)
    assert run(reader.read_whole(("f", 3, 1000)), b"old") == b"old"
    with pytest.raises(TransferError) as caught:
        run(reader.read_whole(("f", 3, 1000)), b"longer")
    assert caught.value.failure.reason is FailureReason.CHANGED


@pytest.mark.parametrize(("data", "mtime"), [(b"old", 1000), (b"longer", None), (b"o", None)])
def test_a_file_of_another_size_loses_its_cached_time(data, mtime):
    assert run(rclone.renewed("f", LISTED), data).mtime == mtime
