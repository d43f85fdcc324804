"""Which of the user's jobs make one run, and which process leads it."""

import pytest

from gputui.probe.files import Files
from gputui.probe.run_groups import MAX_RUNS, Group, group, jobs_of, python_options

ME = 1000
SPAWNED = "python -c from~multiprocessing.spawn~import~spawn_main --multiprocessing-fork"


class Processes(Files):
    """Each is given as pid: (parent, command). Leading NAME=VALUE words are its environment."""

    def __init__(self, table, others=()):
        self._table, self._others = table, others

    def read(self, path, limit=0):
        _, _, pid, name = path.split("/")
        if int(pid) not in self._table:
            return None
        parent, command = self._table[int(pid)]
        words = [word.replace("~", " ") for word in command.split()]
        variables = [word for word in words if "=" in word]
        return {
            "stat": f"{pid} (x) S {parent} {'0 ' * 17}{pid}",
            "status": f"Uid:\t{0 if int(pid) in self._others else ME}",
            "cmdline": "\0".join(words[len(variables) :]),
            "environ": "\0".join(variables),
        }[name]


def runs_of(table, jobs, launches=(), earlier=None, others=()):
    before = [Group((p, p), [(m, m) for m in members]) for p, members in (earlier or {}).items()]
    jobs, launches = [(pid, pid) for pid in jobs], [(pid, pid) for pid in launches]
    found = group(Processes(table, others), ME, jobs, launches, before)
    return {run.leader[0]: [pid for pid, _ in run.members] for run in found}


def rank(number, command="python train.py"):
    return f"RANK={number} LOCAL_RANK={number} WORLD_SIZE=2 MASTER_PORT=29500 {command}"


@pytest.mark.parametrize(
    ("launcher", "worker"),
    [
        ("/env/bin/python3.11 /env/bin/torchrun --nproc-per-node 2 a.py", rank),
        ("python -u -W ignore -m torch.distributed.launch a.py", rank),
        ("python /env/site-packages/torch/distributed/run.py a.py", lambda n: "python a.py"),
        ("python /env/bin/accelerate launch a.py", lambda n: "python a.py"),
        ("mpirun -np 2 ./a.out", lambda n: f"OMPI_COMM_WORLD_RANK={n} ./a.out"),
        ("python my_own_launcher.py", rank),
        ("python a.py", lambda n: SPAWNED),
        ("python a.py", lambda n: "python a.py"),
    ],
)
def test_a_launcher_and_its_ranks_are_one_run(launcher, worker):
    table = {2: (1, "-bash"), 3: (2, launcher), 4: (3, worker(0)), 5: (3, worker(1))}
    assert runs_of(table, [4, 5]) == {3: [4, 5]}


def test_the_outermost_launcher_leads_through_wrappers_and_rank_0_comes_first():
    table = {
        2: (1, "bash sweep.sh"),
        3: (2, "python /env/bin/accelerate launch a.py"),
        4: (3, "python -u -m deepspeed.launcher.launch a.py"),
        5: (4, rank(1, "bash wrap.sh")),
        6: (5, rank(1)),
        7: (4, rank(0)),
    }
    assert runs_of(table, [6, 7]) == {3: [7, 6]}


def test_lightnings_rank_0_leads_the_ranks_that_it_has_started():
    table = {2: (1, "bash"), 3: (2, "python a.py"), 4: (3, "LOCAL_RANK=1 python /home/me/a.py")}
    assert runs_of(table, [3, 4]) == {3: [3, 4]}


@pytest.mark.parametrize(
    "parent",
    [
        "bash sweep.sh",
        "xargs -P 2 python a.py",
        "python /env/bin/wandb agent x",
        "python sweep.py",
        "tmux new -d",
        "python /env/bin/jupyter-lab",
        "node /home/me/.vscode-server/main.js",
    ],
)
@pytest.mark.parametrize("variables", ["", "RANK=0 LOCAL_RANK=0 WORLD_SIZE=1 MASTER_PORT=1"])
def test_jobs_that_share_only_a_parent_are_separate_runs(parent, variables):
    table = {2: (1, parent), 3: (2, f"{variables} python a.py"), 4: (2, f"{variables} python a.py")}
    assert runs_of(table, [3, 4]) == {3: [3], 4: [4]}


@pytest.mark.parametrize("parent", ["-bash", "node main.js", "containerd-shim-runc-v2"])
def test_ranks_that_were_started_by_hand_are_one_run_that_their_parent_does_not_lead(parent):
    table = {2: (1, parent), 3: (2, rank(1)), 4: (2, rank(0))}
    assert runs_of(table, [3, 4]) == {4: [4, 3]}
    assert runs_of(table, [3, 4], earlier={3: [3]}) == {3: [4, 3]}
    assert runs_of(table | {3: (2, rank(0))}, [3, 4]) == {3: [3], 4: [4]}


def test_the_tasks_of_one_slurm_step_are_one_run():
    task = "SLURM_JOB_ID=7 SLURM_STEP_ID={} SLURM_PROCID={} python a.py".format
    table = {2: (1, "slurmstepd"), 3: (2, task(0, 0)), 4: (2, task(0, 1)), 5: (2, task(1, 0))}
    assert runs_of(table, [3, 4, 5], others=[2]) == {3: [3, 4], 5: [5]}


def test_a_launch_leads_what_it_starts_but_not_across_tmux():
    table = {2: (1, "bash a.sh"), 3: (2, "torchrun a.py"), 4: (3, rank(0)), 5: (1, "sleep 9")}
    table |= {6: (2, "tmux new"), 7: (6, "python b.py")}
    assert runs_of(table, [4, 7], launches=[2, 5]) == {2: [4], 5: [], 7: [7]}


def test_a_run_stays_while_it_lives_and_a_reused_pid_is_not_it():
    table = {3: (1, "torchrun a.py"), 6: (1, "python b.py")}
    assert runs_of(table, [], earlier={3: [4, 5], 6: [6], 7: [7]}) == {3: [], 6: [6]}
    assert group(Processes(table), ME, [], [], [Group((6, 1), [(6, 1)])]) == []


def test_the_oldest_runs_are_kept_where_there_are_too_many():
    table = dict.fromkeys(range(2, MAX_RUNS + 9), (1, "python a.py"))
    assert list(runs_of(table, table)) == list(range(2, MAX_RUNS + 2))


def test_my_jobs_include_those_that_wait_for_mps_but_no_desktop_and_no_mps_server():
    def mine(pid):
        return {"pid": pid, "uid": ME, "start_ticks": pid}

    listed = [{"pid": 2, "kind": "C"}, {"pid": 3, "kind": "G"}, {"pid": 4, "kind": "C"}]
    details = {"2": mine(2), "3": mine(3), "4": mine(4) | {"uid": 0}}
    daemon = {"servers": [{"clients": [mine(5)]}], "waiting": [mine(6), {"uid": ME}]}
    reading = {"gpus": [{"processes": listed}], "processes": details}
    assert jobs_of(ME, reading, {"daemons": [daemon]}) == [(2, 2), (5, 5), (6, 6)]
    assert runs_of({2: (1, "nvidia-cuda-mps-server")}, [2]) == {}


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("python -Bu a.py -x", ("Bu", "a.py")),
        ("python3.12 -X utf8 -Wu a.py -u", ("", "a.py")),
        ("python -umtorch.distributed.run", ("u", "torch.distributed.run")),
        ("python -c -u", ("", "")),
        ("pythonista -u", None),
    ],
)
def test_pythons_own_options_are_told_from_the_scripts(command, expected):
    assert python_options(command.split()) == expected
