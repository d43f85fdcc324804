from dataclasses import replace

import pytest

from gputui.doctor.free import is_free
from gputui.model.gpu import Gpu, Process
from gputui.model.mps import MpsDaemon, MpsServer
from gputui.model.sample import Machine, Sample

IDLE = Gpu(0, utilization_pct=0, memory_used_bytes=0, memory_total_bytes=24 << 30, processes=())
HOST = Sample(0, Machine(user="me"))


def test_a_desktop_does_not_take_a_card():
    assert is_free(replace(IDLE, memory_used_bytes=300 << 20, processes=(Process(1, "G"),)), HOST)


@pytest.mark.parametrize(
    "change",
    [
        {"processes": (Process(1, "C"),)},
        {"processes": None},
        {"utilization_pct": 100},
        {"utilization_pct": None},
        {"memory_used_bytes": 9 << 30},
        {"mig_enabled": True},
        {"compute_mode": "prohibited"},
        {"throttle_reasons": ("power-brake",)},
        {"state": "lost"},
    ],
)
def test_a_card_that_is_taken_sick_or_unknown_is_not_free(change):
    assert not is_free(replace(IDLE, **change), HOST)


@pytest.mark.parametrize(
    ("folder", "user", "clients", "free"),
    [
        ("/tmp/nvidia-mps", "other", (7,), False),
        ("/tmp/nvidia-mps", "other", (), True),
        ("/tmp/nvidia-mps", "me", (7,), True),
        ("/tmp/private", "other", (7,), True),
    ],
)
def test_only_a_shared_daemon_busy_for_someone_else_takes_every_card(folder, user, clients, free):
    daemon = MpsDaemon(1, pipe_dir=folder, servers=(MpsServer(2, user, clients),))
    assert is_free(IDLE, replace(HOST, mps=(daemon,))) is free
