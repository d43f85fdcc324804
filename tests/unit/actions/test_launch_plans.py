"""What a launch is planned to do, on hand-built Samples."""

import random
import shlex
from dataclasses import replace

import pytest

from gputui.actions import kill_run
from gputui.actions.launch import job_command, planner, run_folder, survey
from gputui.actions.launch.job_command import JobCommand
from gputui.actions.launch.request import LaunchRequest
from gputui.doctor.block_reason import BlockReason
from gputui.doctor.engine import Diagnosis
from gputui.doctor.free import availability
from gputui.model.gpu import MigSlice
from gputui.model.launch import Launch
from gputui.model.run import Run
from tests.unit.actions.planning import commands, context, explanation, refusal
from tests.unit.doctor.samples import (
    GIB,
    LOST,
    MY_PIPES,
    gpu,
    host,
    job,
    my_daemon,
    server,
    shared_daemon,
)

SITE = survey.Site("/home/me", "/home/me/code")


def plan(sample, site=SITE, **options):
    request = LaunchRequest(("python", "train.py"), **options)
    return planner.plan(context(sample), request, site, lambda: Diagnosis(sample, (), (), ()))


def variables(sample, **options):
    """The job's CUDA_VISIBLE_DEVICES and MPS folder."""
    spec = planner.spec_of(plan(sample, **options))
    return spec.variables["CUDA_VISIBLE_DEVICES"], spec.pipe_dir


def claim(pid, *indices, user="me", **changes):
    return Launch(job(pid, None, user, None), tuple(f"GPU-{at}" for at in indices), **changes)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            " A=1 python 'a b' \"\" c\\ d ",
            JobCommand("python 'a b' '' 'c d'", (("A", "1"),), "python"),
        ),
        ("~/env/bin/python t.py", JobCommand("~/env/bin/python t.py", (), "~/env/bin/python")),
        ("python t.py x=a#b", JobCommand("python t.py 'x=a#b'", (), "python")),
        ("python 'a;b' $X >o 2>&1", JobCommand("python 'a;b' $X >o 2>&1", (), "python", True)),
        ("A='x y' python ~/t.py", JobCommand("python ~/t.py", (("A", "x y"),), "python", True)),
        ("python t.py out=~/x", JobCommand("python t.py out=~/x", (), "python", True)),
        ("python t.py|tee log", JobCommand("python t.py|tee log", needs_shell=True)),
        ("A=$B python t.py", JobCommand("A=$B python t.py", needs_shell=True)),
        (
            "nohup python t.py >o 2>&1 & ",
            JobCommand("nohup python t.py >o 2>&1", (), "nohup", True),
        ),
        ("cd a && python t.py& disown", JobCommand("cd a && python t.py", needs_shell=True)),
        ("tensorboard & python t.py &", JobCommand("tensorboard & python t.py", needs_shell=True)),
        (r"echo \&", JobCommand("echo '&'", (), "echo")),
        ("micromamba run t", JobCommand("micromamba run t", needs_shell=True)),
        ("source run.sh", JobCommand("source run.sh", needs_shell=True)),
        ("python a.py\npython b.py", JobCommand("python a.py\npython b.py", needs_shell=True)),
    ],
)
def test_one_word_is_a_line_and_needs_a_shell_only_where_one_would_do_something(line, expected):
    assert job_command.parse([line]) == expected


def test_words_that_were_quoted_into_a_line_come_back_as_they_were():
    rng = random.Random(14)
    for _ in range(300):
        words = [
            "x",
            *("".join(rng.choices("a '\"\\$*~#=;\n!训", k=rng.randrange(5))) for _ in "abc"),
        ]
        command = job_command.parse([shlex.join(words)])
        assert (shlex.split(command.text), command.needs_shell) == (words, False)


@pytest.mark.parametrize(
    ("words", "why"),
    [
        ([" "], "names no program"),
        (["A=1", "B=2"], "names no program"),
        (["CUDA_VISIBLE_DEVICES=1", "python"], "--gpus"),
        (["CUDA_VISIBLE_DEVICES=1 python a.py && true"], "--gpus"),
        (["cd code && CUDA_VISIBLE_DEVICES=1 python a.py"], "--gpus"),
        (["env", "CUDA_VISIBLE_DEVICES=1", "python"], "--gpus"),
        (["python", "a\0"], "NUL"),
        (["python", "'" * 30_000], "longer than 100000 bytes"),
    ],
)
def test_a_command_that_cannot_work_is_refused(words, why):
    assert why in refusal(job_command.parse, words)


@pytest.mark.parametrize("syntax", ["posix", "csh", "fish"])
def test_the_words_for_an_alias_are_masked_whatever_their_quotes(syntax):
    command = job_command.parse(
        ["conda", "run", "t", "--password", "it's a! \\secret", "--lr", "1"]
    )
    assert command.for_the_shell(syntax).masked()[1] == "conda run t --password '***' --lr 1"


def test_a_claim_blocks_a_gpu_until_its_job_is_there():
    def standing(launch, *jobs):
        sample = host(gpu(*jobs), launches=(launch,))
        return availability.classify(sample.gpus[0], sample)

    assert standing(claim(50, 1)) == "empty"
    assert standing(claim(50, 0, user="other")) is BlockReason.CLAIMED
    assert standing(claim(50, 0), job(40), job(60, user="other")) is BlockReason.CLAIMED
    assert standing(claim(50, 0, after_pid=60), job(60)) is BlockReason.CLAIMED
    assert standing(claim(50, 0), job(51)) == "shared"


def test_it_picks_a_gpu_in_use_only_if_sharing_is_asked_for():
    working = gpu(job(7, user="other", is_active=True), utilization_pct=90)
    sample = host(working, gpu(), gpu(job(8)), gpu(), launches=(claim(50, 1),))
    assert variables(sample) == ("3", None)
    assert "too few GPUs are free (2 needed)" in refusal(plan, sample, gpu_count=2)
    assert variables(sample, gpu_count=2, memory_bytes=GIB) == ("2,3", None)
    assert variables(sample, among={"GPU-2"}, mps=True) == ("2", MY_PIPES)
    assert "(3 needed)" in refusal(plan, sample, gpu_count=3, memory_bytes=GIB)
    assert variables(host(LOST, gpu())) == ("GPU-1", None)


def test_two_launches_after_one_job_do_not_get_one_gpu_unasked():
    first = claim(50, 0, after_pid=7, awaited=("7@7",))
    both, one = host(gpu(job(7)), gpu(job(7))), host(gpu(job(7)))
    assert variables(replace(both, launches=(first,)), after_pid=7, gpu_count=1) == ("1", None)
    assert variables(host(gpu(job(7)), gpu(), launches=(first,)), after_pid=7) == ("1", None)
    taken = replace(one, launches=(first,))
    assert "GPU 0 cannot take the job (claimed" in refusal(plan, taken, after_pid=7)
    assert "taken in the meantime" in refusal(plan(one, after_pid=7).precondition, taken)
    for asked in ({"after_pid": 50}, {"after_pid": 7, "mps": True}, {"after_pid": 7, "gpus": "0"}):
        assert variables(taken, **asked)[0] == "0"
        plan(taken, **asked).precondition(taken)


def test_a_gpu_that_is_chosen_by_hand_may_be_shared_and_the_plan_says_with_whom():
    sample = host(gpu(job(7, 40 * GIB), job(8, user="other")), launches=(claim(50, 0),))
    shared = "shares GPU 0 with pid 7 (me: train), pid 8 (other: train), pid 50 (me: train)"
    assert shared in explanation(plan(sample, gpus=("0",)))
    assert "too little memory" in refusal(plan, sample, gpus=("0",), memory_bytes=8 * GIB)


@pytest.mark.parametrize(
    ("sample", "names", "why"),
    [
        (host(), ("1",), "No working GPU is called '1'"),
        (host(LOST, gpu()), ("0",), "(lost)"),
        (host(gpu(compute_mode="prohibited")), ("0",), "jobs forbidden"),
        (host(gpu(job(7), compute_mode="exclusive-process")), ("0",), "in exclusive use"),
        (host(launches=(claim(50, 0, user="other"),)), ("GPU-0",), "claimed"),
        (host(mps=(shared_daemon(server("other", job(7, user="other"))),)), ("0",), "other's MPS"),
    ],
)
def test_a_gpu_that_cannot_take_the_job_is_refused_even_by_hand(sample, names, why):
    assert why in refusal(plan, sample, gpus=names)


def test_a_mig_slice_is_used_alone_and_without_mps():
    part = MigSlice(1, 2, 0, 0, 10 * GIB, "MIG-a")
    sample = host(gpu(mig_enabled=True, mig_slices=(part,)), gpu())
    assert variables(sample, gpus=("0:1",)) == ("MIG-a", None)
    assert "(MIG)" in refusal(plan, sample, gpus=("0",))
    assert "cannot use GPU 0:1, 1 together" in refusal(plan, sample, gpus=("MIG-a", "1"))
    assert "cannot serve GPU 0:1" in refusal(plan, sample, gpus=("0:1",), mps=True)


@pytest.mark.parametrize(
    ("later", "by_hand_too"),
    [
        (host(launches=(claim(50, 0),)), False),
        (host(gpu(job(7))), False),
        (host(gpu(job(7, user="other"))), True),
        (host(launches=(claim(50, 0, user="other"),)), True),
        (host(system={"boot_id": "next"}), True),
        (host(mps=(my_daemon(),)), True),
    ],
)
def test_a_plan_does_not_run_once_its_gpu_has_changed(later, by_hand_too):
    assert refusal(plan(host()).precondition, later)
    by_hand = plan(host(), gpus=("0",))
    assert refusal(by_hand.precondition, later) if by_hand_too else not by_hand.precondition(later)


def test_under_mps_a_gpu_has_its_index_only_if_the_daemon_keeps_that():
    alike, mixed = host(gpu(), gpu()), host(gpu(name="L40"), gpu(name="H100"))
    assert variables(alike, gpus=("1",), mps=True) == ("1", MY_PIPES)
    assert variables(mixed, gpus=("1",), mps=True) == ("GPU-1", MY_PIPES)
    only_second = replace(alike, mps=(my_daemon(devices=("GPU-1",)),))
    assert variables(only_second, mps=True) == ("GPU-1", MY_PIPES)
    assert "cannot serve GPU 0" in refusal(plan, only_second, gpus=("0",), mps=True)
    # The daemon that it meets after its wait may be a new one, which counts the fastest first.
    in_order = my_daemon(devices=("GPU-0", "GPU-1"))
    mixed = host(gpu(name="L40"), gpu(job(7), name="H100"), mps=(in_order,))
    assert variables(mixed, gpus=("1",), mps=True) == ("1", MY_PIPES)
    assert variables(mixed, after_pid=7, mps=True) == ("GPU-1", MY_PIPES)


def test_only_a_launch_that_starts_now_starts_a_daemon_now():
    def starts_one(sample, **options):
        steps = plan(sample, mps=True, **options).steps
        return any(step.command.argv[:2] == ("nvidia-cuda-mps-control", "-d") for step in steps)

    assert starts_one(host())
    assert not starts_one(host(mps=(my_daemon(),)))
    assert not starts_one(host(gpu(job(7))), after_pid=7)


def test_after_a_rank_it_waits_for_the_whole_run_and_takes_its_gpus():
    ranks = job(11, 44 * GIB), job(12, 44 * GIB)
    exclusive = gpu(ranks[1], compute_mode="exclusive-process")
    sample = host(gpu(), gpu(ranks[0]), exclusive, runs=(Run(job(10), ranks),))
    for pid in (10, 12):
        spec = planner.spec_of(planned := plan(sample, after_pid=pid))
        assert spec.awaited[0].pid == pid
        assert {each.stored_identity for each in spec.awaited} == {"10@10", "11@11", "12@12"}
        assert spec.devices == ("GPU-1", "GPU-2")
        assert "shares" not in explanation(planned)
    assert variables(sample, after_pid=10, gpu_count=1) == ("1", None)
    assert variables(sample, after_pid=10, gpu_count=3) == ("0,1,2", None)
    assert variables(sample, after_pid=10, gpus=("0",)) == ("0", None)
    assert "too little memory" in refusal(plan, sample, after_pid=10, memory_bytes=50 * GIB)


def test_only_the_gpus_of_the_awaited_job_are_taken_to_become_free():
    hot = gpu(job(7, 44 * GIB), throttle_reasons=("hardware-thermal",))
    sample = host(hot, gpu(job(8, 44 * GIB)))
    assert variables(sample, after_pid=7, memory_bytes=20 * GIB) == ("0", None)
    elsewhere = refusal(plan, sample, after_pid=7, gpus=("1",), memory_bytes=20 * GIB)
    assert "too little memory" in elsewhere
    theirs = claim(50, 0, user="other", after_pid=7)
    assert "claimed" in refusal(plan, replace(sample, launches=(theirs,)), after_pid=7)


def test_a_pid_that_only_the_driver_knows_cannot_be_waited_for():
    sample = host(gpu(job(7, start_ticks=None)))
    namesake = SITE._replace(awaited=job(7))
    assert "has the pid 7" in refusal(plan, sample, namesake, after_pid=7)


def test_many_logs_are_mentioned_and_too_many_refused():
    assert "find ~/" not in explanation(plan(host()))
    assert "1000 logs" in explanation(plan(host(), SITE._replace(run_folders=run_folder.MANY)))
    assert "10000 logs" in refusal(plan, host(), SITE._replace(run_folders=run_folder.LIMIT))


def test_the_mps_clients_under_a_launch_are_detached_before_its_group_is_signalled():
    client, launch = job(51, kind="M+C"), claim(50, 0)
    daemon, run = my_daemon(server("me", client)), Run(launch.process, (client,))
    sample = host(gpu(client), mps=(daemon,), launches=(launch,), runs=(run,))
    (line,) = commands(kill_run.plan_for_pid(context(sample), 50))
    assert line.index(f"detach 51@51 20 {MY_PIPES}\n") < line.index("send $group$first")
    assert line.endswith("TERM - wait 50@50 51@51")
