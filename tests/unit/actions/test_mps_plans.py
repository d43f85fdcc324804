"""The Plans that start, stop and limit MPS."""

import pytest

from gputui.actions import kill
from gputui.actions.mps import daemons, idle_stop, limits, start, stop
from gputui.actions.mps.start import StartOptions
from gputui.model.errors import ErrorCode
from gputui.model.mps import IdleStop, MpsLimits
from gputui.model.sample import Driver
from gputui.present.plans import words
from tests.unit.actions.planning import (
    commands,
    context,
    error_of,
    explanation,
    fix,
    nothing_to_do,
    refusal,
)
from tests.unit.doctor.samples import GIB, gpu, host, job, my_daemon, server, shared_daemon

MINE, THEIRS = job(101), job(102, user="other")


def started(sample, **options):
    return start.plan(context(sample), StartOptions(**options))


def on(daemon, planner, *arguments):
    return planner(context(host(gpu(), gpu(), mps=(daemon,))), daemon, *arguments)


def test_only_a_shared_daemon_needs_root_and_has_an_idle_stop_by_default():
    private, shared = commands(started(host())), commands(started(host(), shared=True))
    assert not any("sudo" in line or "gputui-mps-idle" in line for line in private)
    assert shared[-1].startswith("sudo ")
    assert shared[-1].endswith("gputui-mps-idle /tmp/nvidia-mps 1800")
    assert "gputui-mps-idle" not in commands(started(host(), shared=True, idle_stop_s=0))[-1]


def test_root_needs_no_sudo():
    plan = started(host(machine={"uid": 0}), shared=True, exclusive=True)
    assert "sudo" not in " ".join(commands(plan))


def test_exclusive_is_refused_on_a_gpu_that_has_a_job():
    assert "pid 102" in refusal(started, host(gpu(THEIRS)), shared=True, exclusive=True)


def test_a_running_daemon_is_not_started_again():
    running = host(mps=(shared_daemon(),))
    assert "already running" in nothing_to_do(started, running, shared=True)
    assert "Stop it before" in refusal(started, running, shared=True, gpus=("0",))
    assert error_of(started(host(), shared=True).precondition, running).code is (
        ErrorCode.STATE_CHANGED
    )


def test_a_daemon_that_has_lost_its_pipes_gets_no_start_and_no_idle_stop():
    daemon = shared_daemon(control_status="pipes-lost")
    assert "lost its pipes" in refusal(started, host(mps=(daemon,)), shared=True)
    assert "lost its pipes" in refusal(on, daemon, idle_stop.plan, 5)


@pytest.mark.parametrize(
    ("daemon", "code"),
    [
        (my_daemon(server("me", MINE)), ErrorCode.MPS_IN_USE),
        (my_daemon(waiting=(MINE,)), ErrorCode.MPS_IN_USE),
        (
            my_daemon(server("me", clients=None), control_status="busy"),
            ErrorCode.MPS_CLIENTS_UNKNOWN,
        ),
    ],
)
def test_a_stop_is_refused_and_called_off_unless_the_daemon_is_known_to_be_idle(daemon, code):
    assert error_of(on, daemon, stop.plan).code is code
    assert error_of(on(my_daemon(), stop.plan).precondition, host(mps=(daemon,))).code is code


def test_a_shared_daemon_that_another_user_started_is_stopped_as_that_user():
    plan = on(shared_daemon(uid=4002, user="other"), stop.plan)
    assert "sudo -u '#4002' nvidia-cuda" in commands(plan)[0]


def test_forcing_lists_its_jobs_and_is_called_off_by_a_job_that_was_not_shown():
    plan = on(daemon := shared_daemon(waiting=(MINE,)), stop.plan_force)
    assert (plan.forces, "Ends: pid 101" in explanation(plan)) == (True, True)
    plan.precondition(host(mps=(daemon,)))
    later = host(mps=(shared_daemon(waiting=(MINE, THEIRS)),))
    assert error_of(plan.precondition, later).code is ErrorCode.STATE_CHANGED


def test_a_server_without_its_daemon_is_not_ended_while_it_has_a_job():
    sample = host(gpu(job(102, user="other", kind="M+C")), mps_orphans=(server("other"),))
    assert "pid 102" in refusal(fix, sample, "mps-broken")


def test_a_new_idle_stop_starts_before_the_old_one_is_ended():
    daemon = shared_daemon(idle_stops=(IdleStop(job(30, user="root"), 3600),))
    new, end_old = commands(on(daemon, idle_stop.plan, 7200))
    assert (new.split()[-1], end_old.split()[-3:]) == ("7200", ["30", "30", "TERM"])
    assert commands(on(daemon, idle_stop.plan, None)) == [end_old]
    assert "already set" in nothing_to_do(on, daemon, idle_stop.plan, 3600)


def test_limits_go_to_every_gpu_and_to_the_running_server():
    plan = on(my_daemon(server("me")), limits.plan, MpsLimits(50, 8 * GIB))
    assert plan.steps[0].command.stdin_lines[:-1] == (
        "set_default_active_thread_percentage 50",
        "set_default_device_pinned_mem_limit 0 8G",
        "set_default_device_pinned_mem_limit 1 8G",
        "set_active_thread_percentage 20 50",
        "set_device_pinned_mem_limit 20 0 8G",
        "set_device_pinned_mem_limit 20 1 8G",
    )


def test_the_undo_of_limits_gives_each_server_its_own_back_and_never_someone_elses():
    daemon = my_daemon(server("me", limits=MpsLimits(30)))
    plan = on(daemon, limits.plan, MpsLimits(50))
    assert plan.steps[0].undo.stdin_lines[:-1] == (
        "set_default_active_thread_percentage 100",
        "set_active_thread_percentage 20 30",
    )
    plan.precondition(host(mps=(daemon,)))
    changed = host(mps=(my_daemon(server("me", limits=MpsLimits(70))),))
    assert error_of(plan.precondition, changed).code is ErrorCode.STATE_CHANGED


def test_an_idle_stop_is_called_off_by_one_that_someone_set_meanwhile():
    plan = on(shared_daemon(), idle_stop.plan, 60)
    plan.precondition(host(mps=(shared_daemon(),)))
    theirs = shared_daemon(idle_stops=(IdleStop(job(30, user="root"), 3600),))
    assert error_of(plan.precondition, host(mps=(theirs,))).code is ErrorCode.STATE_CHANGED


def test_a_start_is_called_off_by_a_compute_mode_that_someone_set_meanwhile():
    plan = started(host(), shared=True, exclusive=True)
    plan.precondition(host())
    later = host(gpu(compute_mode="exclusive-process"))
    assert error_of(plan.precondition, later).code is ErrorCode.STATE_CHANGED


def test_a_command_for_the_wrong_kind_of_daemon_names_the_one_that_runs():
    select = daemons.select_as_typed
    assert "Add --shared" in refusal(select, host(mps=(shared_daemon(),)), shared=False)
    assert "Leave out --shared" in refusal(select, host(mps=(my_daemon(),)), shared=True)
    assert select(host(mps=(shared_daemon(), my_daemon())), shared=False) == my_daemon()
    assert select(host(), shared=False) is None


def test_a_stop_never_says_that_mps_is_off_while_another_daemon_runs():
    theirs = my_daemon(pid=12, uid=4002, user="other", pipe_dir="/tmp/theirs")
    assert "stays on for other" in nothing_to_do(stop.target, host(mps=(theirs,)), shared=False)
    both = context(host(mps=(my_daemon(), shared_daemon())))
    assert "Another one is still running" in words(stop.plan(both, my_daemon())).success
    assert words(on(my_daemon(), stop.plan)).success == "MPS is stopped on lab9."


def test_a_stop_fails_if_a_service_starts_the_daemon_again():
    plan = on(shared_daemon(started_by="mps.service"), stop.plan)
    assert "mps.service runs it on purpose" in explanation(plan)
    plan.outcome(host())
    assert "took its place" in refusal(plan.outcome, host(mps=(shared_daemon(pid=99),)))


def multi_user(*gpus, version="555.58.02", **options):
    sample = host(*gpus, driver=Driver("nvml", version))
    return started(sample, **{"shared": True, "multi_user": True, **options})


def test_multi_user_mode_warns_and_is_read_back():
    plan = multi_user(idle_stop_s=0)
    assert any(line.endswith("control -d -multiuser-server") for line in commands(plan))
    assert "NOT ISOLATED" in explanation(plan)
    plan.outcome(host(mps=(shared_daemon(multi_user=True),)))
    someone_elses = host(mps=(shared_daemon(multi_user=False),))
    assert error_of(plan.outcome, someone_elses).code is ErrorCode.STATE_CHANGED


def test_multi_user_mode_is_refused_where_it_cannot_work():
    assert "driver: 550.163.01" in refusal(multi_user, version="550.163.01")
    assert "Only a shared daemon" in refusal(multi_user, shared=False)
    running = host(mps=(shared_daemon(),))
    assert "Stop it before" in refusal(started, running, shared=True, multi_user=True)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Tesla P100-PCIE-16GB", "Tesla V100-SXM2-32GB"),
        ("NVIDIA GeForce GTX 1080 Ti", "NVIDIA GeForce GTX 1660"),
        ("NVIDIA TITAN Xp", "NVIDIA TITAN V"),
        ("Quadro GP100", "Quadro GV100"),
    ],
)
def test_multi_user_mode_needs_volta_on_the_gpus_that_it_serves(old, new):
    assert "GPU 1 is older" in refusal(multi_user, gpu(name=new), gpu(name=old))
    assert multi_user(gpu(name=new), gpu(name=old), gpus=("0",)).gpus[0].name == new


@pytest.mark.parametrize(
    ("command", "is_server"),
    [
        ("nvidia-cuda-mps-server", True),
        ("nvidia-cuda-mps-server -multiuser-server", True),
        ("/usr/sbin/nvidia-cuda-mps-server -force-tegra", True),
        ("python watch.py nvidia-cuda-mps-server", False),
        ("./not-nvidia-cuda-mps-server", False),
    ],
)
def test_the_server_is_known_by_its_program_and_is_no_job(command, is_server):
    sample = host(gpu(process := job(20, user="root", command=command)))
    assert sample.jobs == (() if is_server else (process,))
    if is_server:
        assert "is an MPS server" in refusal(kill.plan, context(sample), process)


def test_any_users_job_may_be_the_client_of_a_silent_multi_user_server():
    client = job(102, user="other", kind="M+C")
    for is_multi_user, expected in ((True, (client,)), (False, ())):
        daemon = shared_daemon(server("root", clients=None, multi_user=is_multi_user))
        assert stop.jobs_of(daemon, host(gpu(client), mps=(daemon,))) == expected


def test_the_plan_for_a_blocked_job_says_first_how_to_run_it_now():
    sample = host(mps=(shared_daemon(server("other", THEIRS), waiting=(MINE,)),))
    assert (
        explanation(fix(sample, "mps-blocking"))
        .split("\n")[1]
        .startswith(
            "This does not free a job that is waiting. To run a waiting job now, outside MPS, "
            "restart it after `export CUDA_MPS_PIPE_DIRECTORY=/nonexistent`."
        )
    )


@pytest.mark.parametrize(("owner", "sudo"), [("root", True), ("me", False)])
def test_my_job_is_detached_through_sudo_only_from_a_server_that_is_not_mine(owner, sudo):
    sample = host(gpu(MINE), mps=(shared_daemon(server(owner, MINE, multi_user=sudo)),))
    assert kill.plan(context(sample), MINE).steps[0].command.sudo is sudo
