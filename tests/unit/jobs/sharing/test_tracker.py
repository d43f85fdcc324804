"""The verdict on sharing, from runs whose pace is scripted."""

from dataclasses import replace
from math import ceil

import pytest

from gputui.model.gpu import MigSlice, Stall
from gputui.model.mps import MpsLimits
from gputui.model.progress import RunProgress
from gputui.present.sharing import rates, remark, verdict
from gputui.probe.intervals import LOGS_EVERY_S, PANES_EVERY_S
from tests.unit.doctor.samples import GIB, MIB, host, job
from tests.unit.jobs.sharing.scene import ALONE_S, MPS_S, SLICED_S, Scene


def close(value):
    return pytest.approx(value, rel=0.005)


@pytest.fixture
def scene():
    return Scene()


@pytest.fixture
def taught(scene):
    """The rate alone is known."""
    scene.learn_alone()
    return scene


def test_paces_of_23_69_and_45_give_the_two_verdicts(scene):
    first = scene.start(ALONE_S)
    assert scene.watch(10) is None
    first.step_s = SLICED_S
    scene.start(SLICED_S)
    assert verdict(scene.watch(1)).text == "measuring"
    sliced = scene.watch(9)
    assert (sliced.mode, sliced.card_throughput, sliced.neighbours) == ("time-sliced", 0.667, 1)
    assert verdict(sliced).text == "33% slower than running them in turn"
    assert rates(sliced) == "alone 4.35 it/s · time-sliced 1.45 it/s · MPS -"

    served = scene.twins(MPS_S, kind="M+C")
    assert (served.mode, served.card_throughput) == ("mps", 1.022)
    assert verdict(served).text == "MPS: 2% faster than running them in turn"
    assert rates(served) == "alone 4.35 it/s · time-sliced 1.45 it/s · MPS 2.22 it/s"
    assert remark(served) == "Time-sliced, they were 33% slower than running them in turn."
    assert scene.twins(SLICED_S).other_mode_throughput == 1.022


def test_short_looks_by_separate_processes_learn_and_use_the_rate_alone(tmp_path):
    scene = Scene(tmp_path)
    first = scene.start(ALONE_S)
    scene.watch(60, is_seen=False)
    scene.watch(4)
    first.step_s = SLICED_S
    scene.start(SLICED_S)
    scene.watch(60, is_seen=False)
    scene.restart()
    assert scene.watch(5).card_throughput == 0.667
    scene.restart()
    assert scene.watch(1).card_throughput == 0.667  # these very runs have been measured


def test_without_a_rate_alone_it_says_so_and_how_to_get_one(scene):
    sharing = scene.twins(SLICED_S)
    assert (sharing.alone_steps_per_s, sharing.card_throughput) == (None, None)
    assert sharing.time_sliced_steps_per_s == close(1 / SLICED_S)
    assert verdict(sharing).text == "no rate alone yet"
    assert "run this command alone" in remark(sharing)


def test_each_run_is_compared_with_its_own_rate_alone(taught):
    taught.start(0.46)
    other = taught.start(4.0, "python big.py", steps=50)
    assert taught.watch(20).no_verdict_reason == "neighbour-no-rate-alone"
    first = taught.trainers.pop(0)
    other.step_s = 1.0
    taught.watch(10)
    other.step_s, first.stepped_at = 4.0, taught.now
    taught.trainers.insert(0, first)
    assert taught.watch(30).card_throughput == 0.75  # a half and a quarter


def test_warm_up_validation_and_a_stall_do_not_spoil_the_rate_alone(scene):
    run = scene.start(1.0)
    scene.watch(8)
    run.step_s = ALONE_S
    for pause_s in (3, 0.6, 100, 3, 3, 3):
        scene.watch(5)
        run.pause(pause_s)
        scene.watch(int(pause_s))
        run.epoch += pause_s != 100
    assert scene.twins(SLICED_S).alone_steps_per_s == close(1 / ALONE_S)


def test_the_warm_up_of_a_later_run_does_not_replace_a_long_measurement(scene):
    scene.start(ALONE_S)
    scene.watch(120)
    scene.end()
    scene.now += 86_400
    scene.start(0.5)
    scene.watch(10)
    assert scene.twins(SLICED_S).alone_steps_per_s == close(1 / ALONE_S)
    scene.end()
    scene.start(0.5)  # but the code may have changed for good
    scene.watch(40)
    assert scene.twins(SLICED_S).alone_steps_per_s == close(2)


def test_waits_for_the_loaders_are_a_part_of_the_pace(scene):
    run = scene.start(0.1)
    for _round in range(40):
        scene.watch(2)
        run.pause(0.8)
    mean = run.steps / 80
    assert scene.twins(SLICED_S).alone_steps_per_s == pytest.approx(mean, rel=0.04)


def test_a_neighbour_that_has_just_left_is_not_in_the_rate_alone(scene):
    scene.twins(2.7, seconds=28)
    scene.trainers.pop()
    scene.watch(2)  # the step that ends now began beside the neighbour
    scene.trainers[0].step_s = 2.3
    scene.watch(8)
    assert scene.twins(SLICED_S).alone_steps_per_s == close(1 / 2.3)


def test_nothing_is_measured_across_an_outage_or_on_stale_gpu_data(scene):
    scene.start(SLICED_S)
    for _outage in range(4):
        scene.watch(1)
        scene.watch(30, is_seen=False)
    scene.changes = {"gpus_read_at": scene.now - 5}
    scene.watch(20)
    scene.start(SLICED_S)
    assert scene.watch(1) is None
    scene.changes = {}
    assert scene.watch(10).alone_steps_per_s is None


def test_a_neighbours_long_validation_does_not_flatter_the_verdict(taught):
    taught.twins(SLICED_S, seconds=20)
    first, second = taught.trainers
    second.pause(100)
    first.step_s = ALONE_S
    assert taught.watch(90).card_throughput == 0.667


def test_another_users_job_leaves_the_rates_but_no_verdict(taught):
    taught.others = [job(7, user="other")]
    taught.start(SLICED_S)
    sharing = taught.watch(60)
    assert (sharing.card_throughput, sharing.no_verdict_reason) == (None, "other-user")
    assert rates(sharing) == "alone 4.35 it/s · time-sliced 1.45 it/s · MPS -"


@pytest.mark.parametrize(
    "other",
    [
        job(7, user="other", is_active=False),
        job(7, user="other", stall=Stall("stopped")),
        job(7, 4 * MIB, user="root", kind="G", command="/usr/lib/xorg/Xorg", is_active=True),
        job(7, user="other", kind="G", command="blender"),
        job(7, user="root", command="/opt/todesk/bin/ToDesk_Session"),
        job(20, 28 * MIB, command="nvidia-cuda-mps-server"),
    ],
)
def test_what_does_not_compute_is_no_neighbour(scene, other):
    scene.others = [other]
    scene.learn_alone()
    assert scene.twins(SLICED_S).card_throughput == 0.667


def test_a_job_that_the_driver_does_not_list_is_a_neighbour(scene):
    scene.start(SLICED_S)
    scene.others = [job(20, 28 * MIB, "other", command="nvidia-cuda-mps-server", is_active=True)]
    assert scene.watch(10).no_verdict_reason == "other-user"
    scene.others, scene.gpu_changes["memory_used_bytes"] = [], 20 * GIB
    scene.changes = {"machine": replace(host().machine, in_container=True)}
    assert scene.watch(10).no_verdict_reason == "other-user"
    assert scene.watch(1).alone_steps_per_s is None


def test_a_run_without_steps_says_so_and_so_does_its_neighbour(taught):
    taught.start(SLICED_S)
    taught.start(SLICED_S, is_readable=False)
    taught.watch(10)
    reasons = [run.sharing.no_verdict_reason for run in taught.last.runs]
    assert reasons == ["neighbour-unreadable", "no-progress"]


def test_a_borrowed_rate_is_named(scene):
    scene.learn_alone("python train.py --seed 1")
    assert scene.twins(SLICED_S, "python3 -u train.py --seed=1").alone_borrowed_from is None
    sharing = scene.twins(SLICED_S, "python train.py --seed 2")
    assert sharing.card_throughput == 0.667
    assert rates(sharing).startswith("alone 4.35 it/s (a similar command)")
    scene.changes = {"machine": replace(host().machine, hostname="lab3")}
    assert "(another host)" in rates(scene.twins(SLICED_S, "python train.py --seed 1"))


@pytest.mark.parametrize(
    "change",
    [
        {"command": "python train.py --batch-size 8"},
        {"cwd": "/q"},
        {"total_steps": 2500},  # a file or a variable has doubled the batch
        {"gpus": (0, 1)},
        {"source": "tensorboard"},
    ],
)
def test_the_rate_of_other_work_is_not_used(taught, change):
    assert taught.twins(SLICED_S, **change).no_verdict_reason == "no-rate-alone"


def test_the_rate_on_another_model_of_gpu_is_not_used(taught):
    taught.gpu_changes["name"] = "A100"
    assert taught.twins(SLICED_S).no_verdict_reason == "no-rate-alone"


def test_an_interactive_python_is_compared_only_with_itself(scene):
    first = scene.start(ALONE_S, "python")
    scene.watch(10)
    first.step_s = SLICED_S
    scene.start(SLICED_S, "python")
    scene.watch(10)
    assert [run.sharing.alone_steps_per_s for run in scene.last.runs] == [close(1 / ALONE_S), None]


def test_a_lone_client_of_mps_gives_a_rate_alone_only_without_a_limit_and_as_a_last_resort(scene):
    scene.limits = MpsLimits(50)
    scene.start(0.4, kind="M+C")
    assert scene.watch(10) is None
    assert scene.twins(MPS_S, kind="M+C").no_verdict_reason == "no-rate-alone"
    scene.end()
    scene.limits = MpsLimits(100)
    scene.start(0.25, kind="M+C")
    scene.watch(10)
    assert rates(scene.twins(SLICED_S)) == (
        "alone 4.00 it/s (under MPS) · time-sliced 1.45 it/s · MPS -"  # that rate had a limit
    )
    scene.end()
    scene.learn_alone()
    assert scene.twins(MPS_S, kind="M+C").card_throughput == 1.022


def test_rates_beside_one_neighbour_are_not_quoted_for_two(taught):
    taught.twins(MPS_S, kind="M+C")
    taught.twins(SLICED_S)
    taught.start(SLICED_S)
    sharing = taught.watch(10)
    assert (sharing.neighbours, sharing.card_throughput, sharing.mps_steps_per_s) == (2, 1.0, None)


def test_clients_of_mps_beside_another_job_are_time_sliced(taught):
    taught.twins(0.92, kind="M+C", seconds=1)
    taught.start(0.92)
    sharing = taught.watch(15)
    assert (sharing.mode, sharing.card_throughput) == ("time-sliced", 0.75)


def test_a_run_on_two_gpus_is_alone_only_if_it_has_both_to_itself(scene):
    scene.learn_alone(gpus=(0, 1))
    scene.learn_alone("python b.py")
    scene.start(SLICED_S, gpus=(0, 1))
    scene.start(SLICED_S, "python b.py", gpus=(1,))
    sharing = scene.watch(10)
    assert (sharing.gpu_index, sharing.card_throughput) == (1, 0.667)
    scene.start(SLICED_S, "python b.py")
    assert scene.watch(10).no_verdict_reason == "several-gpus"


def test_the_idle_context_of_a_rank_on_another_gpu_is_no_neighbour(scene):
    rank = scene.start(ALONE_S, "python b.py", gpus=(1,))
    scene.others = [replace(rank.process, memory_bytes=400 * MIB)]
    scene.start(ALONE_S)
    scene.watch(10)
    assert [run.sharing for run in scene.last.runs] == [None, None]


def test_runs_share_only_within_one_mig_slice(scene):
    parts = MigSlice(0, 1, name="1g.10gb"), MigSlice(1, 2, name="3g.40gb")
    scene.gpu_changes |= {"mig_enabled": True, "mig_slices": parts}

    def start(step_s, instance):
        run = scene.start(step_s)
        run.process = replace(run.process, gpu_instance=instance)
        return run

    small, _large = start(ALONE_S, 1), start(0.05, 2)
    assert scene.watch(10) is None
    small.step_s = SLICED_S
    start(SLICED_S, 1)
    assert scene.watch(10).card_throughput == 0.667


def test_seeded_rates_give_a_verdict(scene):
    process = job(1, command="python train.py", cwd="/p")
    scene.tracker.seed("lab9", process, ["L40"], "alone", 1 / ALONE_S, at=1.0)
    scene.tracker.seed("lab9", process, ["L40"], "mps", 1 / MPS_S, beside=[process], at=1.0)
    sharing = scene.twins(SLICED_S)
    assert (sharing.card_throughput, sharing.other_mode_throughput) == (0.667, 1.022)


def test_a_run_that_prints_only_epochs_is_measured_in_epochs(scene):
    scene.start(23, prints_steps=False)
    scene.watch(100)
    assert scene.twins(69).no_verdict_reason == "no-rate-alone"  # these count steps
    sharing = scene.twins(69, seconds=210, prints_steps=False)
    assert (sharing.card_throughput, sharing.counts_epochs) == (0.667, True)
    assert rates(sharing) == "alone 23 s/ep · time-sliced 69 s/ep · MPS -"


def waited_s(scene, limit_s=60):
    """For how long a new command would watch the scene."""
    scene.restart()
    for second in range(limit_s):
        scene.watch(1)
        if not scene.tracker.awaits_rate("lab9"):
            return second
    return limit_s


def test_a_command_waits_only_for_a_rate_that_is_needed_and_will_come_soon(tmp_path):
    scene = Scene(tmp_path)
    run = scene.start(0.5)  # the first call catches its warm-up, and the second corrects that
    assert 3 <= waited_s(scene) <= 6
    run.step_s = ALONE_S
    scene.watch(20, is_seen=False)
    assert 3 <= waited_s(scene) <= 5
    assert scene.twins(SLICED_S).card_throughput == 0.667
    scene.end()
    scene.start(ALONE_S)
    scene.watch(40)
    assert waited_s(scene) == 0
    scene.twins(6.9, seconds=1)
    scene.watch(30, is_seen=False)
    assert 13 <= waited_s(scene) <= 21
    assert scene.last.runs[0].sharing.card_throughput == 0.067
    scene.twins(60, "python slow.py", seconds=100)
    assert waited_s(scene) == 0


@pytest.mark.parametrize(
    ("source", "look_every_s", "first_s"),
    [("stream", ceil(LOGS_EVERY_S), 10), ("tmux", ceil(PANES_EVERY_S), 15 + ceil(PANES_EVERY_S))],
)
def test_a_verdict_comes_soon_and_is_refined_at_the_probes_own_pace(source, look_every_s, first_s):
    scene, looks = Scene(), {"source": source, "look_every_s": look_every_s}
    scene.start(ALONE_S, **looks)
    scene.watch(40)
    first = scene.twins(SLICED_S, seconds=first_s + 2, steps=1, **looks)
    assert first.card_throughput == pytest.approx(0.667, rel=0.07)
    assert scene.watch(90).card_throughput == pytest.approx(0.667, rel=0.015)


def test_slow_steps_in_a_pane_get_no_rate_until_it_is_right(scene):
    for _twin in range(2):
        scene.start(2.3, source="tmux", look_every_s=ceil(PANES_EVERY_S), steps=7)
    seen = [scene.watch(1).steps_per_s for _second in range(60)]
    assert seen[-1] is not None
    assert all(rate == pytest.approx(1 / 2.3, rel=0.07) for rate in filter(None, seen))


def test_a_command_waits_for_a_run_whose_last_step_has_no_known_time(scene):
    scene.start(ALONE_S)
    sample = scene.sample()
    run = replace(sample.runs[0], progress=RunProgress(step=50, steps_per_s=4.3))
    for second, is_awaited in ((0, True), (2, True), (5, False)):
        scene.tracker.annotate("lab9", replace(sample, runs=(run,), server_time=scene.now + second))
        assert scene.tracker.awaits_rate("lab9") == is_awaited


def look_after(scene, seconds):
    """What a new command finds, so much later."""
    scene.watch(seconds, is_seen=False)
    scene.restart()
    return scene.watch(1)


def test_two_looks_give_the_rates_of_a_run_that_is_too_slow_to_wait_for(tmp_path):
    scene = Scene(tmp_path)
    first = scene.start(23, steps=10, printed_steps_per_s=1 / 23)
    look_after(scene, 30)
    look_after(scene, 120)
    first.step_s, first.printed_steps_per_s = 69, 1 / 69
    scene.start(69, steps=10, printed_steps_per_s=1 / 69)
    assert look_after(scene, 80).no_verdict_reason == "measuring"
    sharing = look_after(scene, 200)
    assert sharing.card_throughput == 0.667
    assert rates(sharing).startswith("alone 23.0 s/it (between two looks) · time-sliced 69.0")


@pytest.mark.parametrize("between", ["an epoch's end", "a neighbour", "an hour", "another rate"])
def test_two_looks_give_no_rate_if_other_work_may_lie_between_them(tmp_path, between):
    scene = Scene(tmp_path)
    run = scene.start(23, steps=10)
    look_after(scene, 30)
    run.epoch += between == "an epoch's end"
    run.printed_steps_per_s = 1 / 15 if between == "another rate" else 1 / 23
    if between == "a neighbour":
        scene.start(23)
        look_after(scene, 1)
        scene.trainers.pop()
    look_after(scene, 3600 if between == "an hour" else 120)
    assert scene.twins(69, seconds=1).no_verdict_reason == "no-rate-alone"


@pytest.mark.parametrize(
    ("pauses_s", "rate"), [([40], None), ([40, 0], None), ([0, 0], 1 / 23), ([40, 0, 0], 1 / 23)]
)
def test_a_pause_between_two_looks_does_not_lower_the_rate(tmp_path, pauses_s, rate):
    scene = Scene(tmp_path)
    run = scene.start(23, steps=10)
    look_after(scene, 30)
    for pause_s in pauses_s:
        run.pause(pause_s)
        look_after(scene, 120)
    assert scene.twins(69, seconds=1).alone_steps_per_s == (rate and close(rate))


@pytest.mark.parametrize(("apart_s", "rate"), [(60, None), (400, pytest.approx(0.5, rel=0.05))])
def test_two_looks_at_a_pane_need_many_reports_between_them(tmp_path, apart_s, rate):
    scene = Scene(tmp_path)
    scene.start(2, steps=10, source="tmux")
    for seconds in (17, apart_s, apart_s):
        scene.watch(seconds, is_seen=False)
        scene.restart()
        sample = scene.sample()
        progress = RunProgress(sample.runs[0].progress.step // 10 * 10, 5000, 1, source="tmux")
        scene.tracker.annotate(
            "lab9", replace(sample, runs=(replace(sample.runs[0], progress=progress),))
        )
    assert scene.twins(69, seconds=1).alone_steps_per_s == rate
