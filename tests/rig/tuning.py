"""Changes to the copy engine's timing, so that a test needs little data and no long wait.

Each function takes a `setattr`. In a test that is `monkeypatch.setattr`, and `tests.rig.files`
can also apply one in a `gputui cp` process.
"""

from gputui.transfer.busy import waiting
from gputui.transfer.endpoints.protocol import channel
from gputui.transfer.scheduler import stream_pool, worker_stream
from gputui.transfer.scheduler.stream import Stream


def workers_first(setattr):
    """No data moves while a worker is logging in, so that even a small copy uses its workers."""
    workers, start, fill = [], worker_stream.WorkerStream.__init__, Stream.fill

    def remember(worker, *arguments):
        workers.append(worker)
        start(worker, *arguments)

    def fill_once_all_are_in(stream, *arguments):
        if all(worker.is_ready or worker.error for worker in workers):
            fill(stream, *arguments)

    setattr(worker_stream.WorkerStream, "__init__", remember)
    setattr(Stream, "fill", fill_once_all_are_in)


def two_cores(setattr):
    setattr(stream_pool, "_cores", lambda: 2)


def short_wait_for_writers(setattr):
    """A source that stays open is given up on soon."""
    setattr(waiting, "WAIT_S", 0.5)


def short_channel_stall(setattr):
    setattr(channel, "STALL_S", 1.5)
    setattr(channel, "TICK_S", 0.1)


def short_worker_stall(setattr):
    setattr(worker_stream, "STALL_S", 2)
