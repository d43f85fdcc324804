"""Whether a host is the machine and account on which a run was seen."""

from dataclasses import replace

import pytest

from gputui.jobs.history.origin import Origin

SEEN = Origin("boot", "gpu9", 1000, "key", ("GPU-a", "GPU-b"), 4026531836)


@pytest.mark.parametrize(
    ("changes", "by_same_name", "by_another_name"),
    [
        ({"hostname": "renamed", "host_digest": "new"}, True, True),
        ({"uid": 1001}, False, False),
        ({"boot_id": "next"}, True, True),
        ({"boot_id": "next", "gpu_uuids": ("GPU-b",)}, True, True),
        ({"boot_id": "next", "gpu_uuids": ()}, True, False),  # its driver has failed
        ({"boot_id": "a clone's", "gpu_uuids": ("GPU-c",)}, False, False),
        ({"boot_id": "another", "host_digest": "other"}, False, False),
        ({"pid_namespace": 7}, True, False),  # its container was restarted
        ({"pid_namespace": 7, "hostname": "another container"}, False, False),
    ],
)
def test_a_machine_is_known_again_only_on_proof(changes, by_same_name, by_another_name):
    now = replace(SEEN, **changes)
    verdicts = [now.is_same_as(SEEN, by_same_name=each) for each in (True, False)]
    assert verdicts == [by_same_name, by_another_name]
