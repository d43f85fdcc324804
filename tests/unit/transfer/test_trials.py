"""The trials of an SFTP server must leave nothing open there."""

from types import SimpleNamespace

from gputui.transfer.endpoints.protocol import wire
from gputui.transfer.endpoints.sftp import trials


def test_a_handle_for_a_missing_folder_is_closed():
    def reply(kind):
        if kind == wire.OPENDIR:
            return wire.Reply(wire.HANDLE, memoryview(wire.string(b"h")))
        return wire.Reply(wire.STATUS, memoryview(wire.STATUS_NO_SUCH_FILE.to_bytes(4) + bytes(8)))

    job = trials.denies_requests(SimpleNamespace(extensions={}), writes=True)
    assert job.send([reply(kind) for kind, _ in next(job)]) == [(wire.CLOSE, wire.string(b"h"))]
