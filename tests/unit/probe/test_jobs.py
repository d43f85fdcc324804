"""A job's CPU use, and what it runs inside."""

import pytest

from gputui.probe.jobs import CpuShares, parse_cgroups
from gputui.probe.procfs import Stat

ID = "3f4e5d6c7b8a" + "0" * 52
SLUID = "sB7Q2M0XKD9W00"


@pytest.mark.parametrize(
    ("groups", "container", "slurm_job"),
    [
        (f"12:cpu:/docker/{ID}\n11:pids:/docker/{ID}\n", ID[:12], None),
        (f"0::/system.slice/docker-{ID}.scope\n", ID[:12], None),
        (f"0::/user.slice/user-1000.slice/libpod-{ID}.scope/container\n", ID[:12], None),
        (f"0::/kubepods.slice/pod1a_2b.slice/cri-containerd-{ID}.scope\n", ID[:12], None),
        ("0::/lxc.payload.vision/system.slice/ssh.service\n", "vision", None),
        ("4:memory:/lxc/vision\n", "vision", None),
        ("5:devices:/slurm/uid_1000/job_48213/step_0\n", None, "48213"),
        ("0::/system.slice/slurmstepd.scope/job_7/step_batch/user/task_0\n", None, "7"),
        ("0::/user.slice/user-1000.slice/session-4.scope\n1:name=x:/job_9\n", None, None),
        (f"0::/system.slice/slurmstepd.scope/{SLUID}/step_batch/user/task_0\n", None, SLUID),
        (f"0::/system.slice/gpu1_slurmstepd.scope/{SLUID}/step_extern/slurm\n", None, SLUID),
        ("0::/system.slice/slurmstepd.scope/system\n", None, None),
        (f"0::/system.slice/other.scope/{SLUID}/step_0\n", None, None),
        ("", None, None),
    ],
)
def test_the_container_and_the_slurm_job_are_read_from_the_control_groups(
    groups, container, slurm_job
):
    assert parse_cgroups(groups) == {"container": container, "slurm_job": slurm_job}


def test_cpu_use_is_first_the_mean_since_the_start_and_then_since_the_last_reading():
    shares = CpuShares()

    def share(start_ticks, now_s, ticks):
        job = {
            "start_ticks": start_ticks,
            "cpu": (now_s, {7: Stat("", "R", 1, start_ticks, ticks)}),
        }
        return shares.add_to({"7": job})["7"]["cpu_pct"]

    assert share(1000, 110, 2500) == 25
    assert share(1000, 115, 4000) == 300
    assert share(1000, 115.01, 4009) == 300
    assert share(11500, 115.02, 1) is None  # the pid has been used again
    assert share(11500, 117, 100) == 50


def test_loaders_are_counted_by_what_they_do_and_those_that_only_sleep_are_left_out():
    shares = CpuShares()

    def loaders(now_s, own_state, *children):
        """Each child is its state, its start and its CPU time, in seconds."""
        family = {7: Stat("", own_state, 1, 0, 100 * now_s)}
        for pid, (state, began_s, used_s) in enumerate(children, 8):
            family[pid] = Stat("", state, 7, 100 * began_s, 100 * used_s)
        return shares.add_to({"7": {"start_ticks": 0, "cpu": (now_s, family)}})["7"]["loaders"]

    assert loaders(100, "R", ("S", 0, 1), ("R", 0, 0), ("S", 0, 0), ("S", 0, 0)) is None
    # One never rests, one would not if it had a core, one has time to spare, and one is new.
    children = ("S", 0, 5.5), ("R", 0, 1), ("S", 0, 2), ("S", 0, 0), ("S", 103, 2)
    assert loaders(105, "R", *children) == {"working": 4, "busy": 3, "on_disk": 0}
    assert loaders(110, "D", ("D", 0, 5.5)) == {"working": 2, "busy": 0, "on_disk": 2}
