"""Runs a training script with real tqdm on a Watch's clock."""

from functools import partial
from unittest import mock

import tqdm.std


class _Stream:
    encoding = "utf-8"

    def __init__(self, watch):
        self.send = watch.write

    def write(self, text):
        self.send(text)

    def flush(self):
        pass


class Stop(Exception):
    """The script has reached the moment at which the test looks."""


def play(watch, script, seconds, watched_from_s=0):
    """`script` gets `tqdm`, `work(seconds)` and `print`. Returns the run after `seconds`."""
    began_at, stream = watch.now, _Stream(watch)

    def work(step_s):
        watch.is_looking = watch.now - began_at >= watched_from_s
        watch.wait(min(step_s, began_at + seconds - watch.now))
        if watch.now >= began_at + seconds - 1e-6:
            stream.send = len  # a bar is closed as the loop is left
            raise Stop

    class Bar(tqdm.std.tqdm):
        monitor_interval, _instances = 0, set()

    with mock.patch.object(tqdm.std, "time", lambda: watch.now):
        try:
            script(partial(Bar, file=stream, ncols=100), work, partial(print, file=stream))
        except Stop:
            return watch.look()
    raise AssertionError("the script has ended too early")
