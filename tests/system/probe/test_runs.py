"""My runs and their outputs, through the real probe."""

import re

from tests.rig import runs
from tests.rig.lab import wait_for


def step_of(run):
    """The last step in a run's first output, or 0."""
    text = run.outputs and run.outputs[0].text
    return int([0, *re.findall(r"(\d+)/100000", text or "")][-1])


async def test_real_tqdm_is_read_from_a_file_and_from_a_pane_from_the_first_sample_on(isolated_lab):
    server = isolated_lab.add(tmux=True)
    in_file = runs.start(server, "a", tqdm=True)
    pane = runs.new_pane(server, runs.command(server, "b", tqdm=True))
    in_pane, theirs = runs.pid_of(server, "b"), server.start("train", "other")
    runs.put_on_gpus(server, [in_file, theirs], [in_pane])
    wait_for(lambda: "it/s" in runs.tmux(server, "capture-pane", "-p", "-t", pane))
    async with isolated_lab.fleet() as fleet:
        sample = (await fleet.first_state("lab9")).sample
        first, second = sample.runs
        assert [(run.process.pid, run.process.user) for run in sample.runs] == [
            (in_file, "me"),
            (in_pane, "me"),
        ]
        assert [
            [(o.kind, o.path, o.is_unbuffered) for o in run.outputs] for run in sample.runs
        ] == [
            [("stream", "/home/me/a.log", False)],
            [("tmux", pane, True)],
        ]
        (log,) = first.outputs
        assert (server.home / "a.log").read_bytes()[: log.size_bytes] == log.data
        assert "Epoch 1/1:   0%|" in second.outputs[0].text
        assert 0 <= sample.server_time - log.written_at < 30
        # With no request for a fresh sample.
        for _ in range(30):
            later = (await fleet.next_state("lab9")).sample.runs
            if all(
                step_of(now) > step_of(then) for now, then in zip(later, sample.runs, strict=True)
            ):
                break
        else:
            raise AssertionError(later)
