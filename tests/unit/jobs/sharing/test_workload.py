"""Which commands count as the same work."""

import pytest

from gputui.jobs.sharing.workload import workload_of


def kinship(first, second, cwd="/p"):
    one, other = workload_of(first, "/p"), workload_of(second, cwd)
    return "same" if one.exact == other.exact else "similar" * (one.similar == other.similar)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("python train.py", "/opt/conda/envs/a/bin/python3.11 -u -W ignore ./train.py"),
        ("python train.py", "/usr/bin/python3 /p/train.py"),
        ("python -m a.train --bs 8 --amp", "python3 -um a.train --amp --bs=8"),
        ("/a/bin/python /a/bin/torchrun t.py", "/b/bin/python3 /b/bin/torchrun t.py"),
        ("python t.py --api-key hunter2hunter2", "python t.py --api-key swordfish12345"),
    ],
)
def test_the_same_command_in_other_words(first, second):
    assert kinship(first, second) == "same"


@pytest.mark.parametrize(
    "options",
    [
        "--seed 2",
        "--output_dir=runs/b --run-name b",
        "--lr 3e-4 --weight-decay -1 --epochs 90",
        "seed=2 trainer.max_epochs=3 hydra.run.dir=/x",
        "--work-dir w --gpu 3 --master_port 29501",
    ],
)
def test_a_seed_or_an_output_folder_makes_a_twin(options):
    assert kinship("python t.py c.yaml --bs 8", f"python t.py c.yaml {options} --bs 8") == "similar"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("--batch-size 64", "--batch-size 128"),
        ("--model resnet50", "--model vit"),
        ("model.name=a", "model.name=b"),
        ("--model_name a", "--model_name b"),
        ("--output_dim 10", "--output_dim 1000"),
        ("--seed 1 a.yaml", "--seed 1 b.yaml"),
        ("--cuda a.yaml", "--cuda b.yaml"),
        ("--grad-accum-steps 1", "--grad-accum-steps 8"),
        ("--amp", ""),
    ],
)
def test_what_may_change_the_cost_of_a_step_is_other_work(first, second):
    assert kinship(f"python t.py {first}", f"python t.py {second}") == ""


def test_the_folder_counts_where_it_decides_what_runs():
    def elsewhere(command, cwd="/q"):
        return kinship(command, command, cwd)

    assert elsewhere("python train.py") == elsewhere("python -m train") == ""
    assert elsewhere("python /code/train.py --config c.yaml") == ""
    assert elsewhere("python /code/train.py --bs 8") == "similar"
    assert elsewhere("python train.py", "/p/outputs/2026-01-31/09-15-00") == "same"


@pytest.mark.parametrize(
    "command",
    [
        None,
        "",
        "python",
        "python -u -",
        "[python]",
        "python -c from multiprocessing.spawn import x",
    ],
)
def test_some_commands_do_not_say_what_runs(command):
    assert workload_of(command, "/p") is None
