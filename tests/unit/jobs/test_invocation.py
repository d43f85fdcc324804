"""How a job's command, folder and environment are worked out for its next run."""

import shlex

import pytest

from gputui.jobs.inspector import PathKind, ProcessImage
from gputui.jobs.invocation import reader, rerun, variables
from gputui.jobs.invocation.invocation import Invocation, NoRerunReason, Variable
from gputui.model.gpu import Process

ITS, OTHER_PROGRAM, FILE = PathKind.ITS_PROGRAM, PathKind.PROGRAM, PathKind.OTHER
IN_PLACE = {"/w": PathKind.ITS_FOLDER, "/env/bin/python": ITS}


class Host:
    def __init__(self, image, kinds):
        self._image, self._kinds = image, kinds

    async def image(self, job, *, of_parent):
        return self._image

    async def paths(self, job, paths):
        return [self._kinds.get(path, PathKind.MISSING) for path in paths]


async def read(command="python train.py", kinds=IN_PLACE, cwd="/w", env=(), **facts):
    environment = {"PATH": "/env/bin:/usr/bin", "PWD": "/w", **dict(env)}
    facts = {"program": "/base/python3.11", "parent_name": "bash", **facts}
    image = ProcessImage(tuple(shlex.split(command)), environment, cwd, **facts)
    return await reader.read(Host(image, kinds), Process(7), is_launch=False)


@pytest.mark.parametrize(
    ("kinds", "program", "command"),
    [
        ({"/env/bin/python": ITS}, "/base/python3.11", "python train.py"),
        # Its parent found it on another PATH than the one that it was given.
        ({"/usr/bin/python": OTHER_PROGRAM}, "/base/python3.11", "/base/python3.11 train.py"),
        ({"/env/bin/python": OTHER_PROGRAM}, "/base/python3.11 (deleted)", "python train.py"),
    ],
)
async def test_the_command_leads_to_the_interpreter_that_the_job_runs(kinds, program, command):
    assert (await read(kinds=kinds, program=program)).command == command


@pytest.mark.parametrize(
    ("command", "files", "parent", "folders"),
    [
        ("python train.py", ["/w/train.py"], "python", ("/w", None)),
        ("python -m pkg.train", ["/w/pkg/train.py"], "python", ("/w", None)),
        ("python /t.py --config=a.yaml", ["/now/a.yaml"], "bash", ("/now", None)),
        ("python /t.py", [], "bash", ("/w", "/now")),
        ("python /t.py", [], "python", ("/now", "/w")),
    ],
)
async def test_a_job_that_has_moved_starts_where_its_files_are(command, files, parent, folders):
    kinds = {"/now": PathKind.ITS_FOLDER, "/env/bin/python": ITS} | dict.fromkeys(
        ["/w", *files], FILE
    )
    found = await read(command, kinds, "/now", parent_name=parent)
    assert (found.folder, found.other_folder) == folders


@pytest.mark.parametrize(
    ("facts", "reason"),
    [
        ({"has_other_root": True}, NoRerunReason.CONTAINER),
        ({"env": {"SLURM_JOB_ID": "7"}}, NoRerunReason.SLURM),
        ({"env": {"RANK": "0", "WORLD_SIZE": "4"}}, NoRerunReason.RANK),
        ({"env": {"RANK": "0", "WORLD_SIZE": "1"}}, None),
        ({"size_bytes": 100_000}, NoRerunReason.TOO_LONG),
        ({"is_overwritten": True}, NoRerunReason.RENAMED),
        ({"command": "VLLM::EngineCore"}, NoRerunReason.RENAMED),
    ],
)
async def test_a_job_that_would_come_back_as_another_is_refused(facts, reason):
    assert (await read(**facts)).why_not is reason


async def test_the_next_run_gets_the_job_s_variables_and_not_those_of_its_login():
    env = dict.fromkeys(["TMUX", "SSH_AUTH_SOCK", "BASH_FUNC_ml%%", "CUDA_MPS_PIPE_DIRECTORY"], "x")
    found = await read(env=env | {"LR": "0.1", "CUDA_VISIBLE_DEVICES": "2", "PYTHONPATH": "."})
    kept = rerun.kept_environment(found, with_numbering=False)
    assert kept.values == {"LR": "0.1", "PATH": "/env/bin:/usr/bin", "PYTHONPATH": "."}
    assert "CONDA_PREFIX" in kept.unset
    assert not {"PYTHONPATH", "CUDA_DEVICE_ORDER"} & {*kept.unset}
    assert "0.1" not in repr(found) + repr(kept)


@pytest.mark.parametrize(
    ("visible", "used", "picks"),
    [
        (None, "0", False),
        (None, "0 1", False),
        (None, "2", True),
        ("2", "2", False),
        ("GPU-a,GPU-b", "3", True),
        ("2,3", "", False),
    ],
)
def test_a_job_that_saw_more_gpus_than_it_used_keeps_their_numbers(visible, used, picks):
    had = () if visible is None else (Variable("CUDA_VISIBLE_DEVICES", visible),)
    assert (
        rerun.picks_its_gpus(Invocation(variables=had, is_whole_environment=True), used.split())
        is picks
    )


def test_a_launch_comes_back_as_typed_and_its_secret_goes_along_unseen():
    supervisor = {"GPUTUI_COMMAND": "train | tee x", "GPUTUI_VARIABLES": "LR='1 2' HF_TOKEN=abc"}
    for _rerun in range(2):
        found = reader.of_launch(supervisor)
        kept = rerun.kept_environment(found, with_numbering=False)
        assert found.command == "LR='1 2' train | tee x"
        assert (kept.values, kept.unset) == ({"HF_TOKEN": "abc"}, ())
        supervisor |= {"GPUTUI_VARIABLES": "LR='1 2'", "GPUTUI_KEPT": kept.shell_text}


def test_only_a_value_that_cannot_be_a_secret_is_stored():
    plain = {"PATH": "/e/bin:/bin", "CONDA_DEFAULT_ENV": "py3_10", "LR": "1e-3", "DATA": "/d/a b"}
    plain |= {"TOKENIZERS_PARALLELISM": "false", "MASTER_PORT": "29500"}
    secret = {"HF_TOKEN": "abc", "DB_PW": "tiger", "CODE": "48151623", "MINE": "x7Gq9zL2"}
    secret |= {"HF_ENDPOINT": "https://me:tiger@hub", "CUDA_LICENSE_KEY": "1"}
    found = Invocation(variables=variables.worth_keeping(plain | secret))
    stored = {each.name: each.value for each in variables.for_storing(found).variables}
    assert stored == plain | dict.fromkeys(secret)
