"""What the MPS pane says under a GPU that the user's runs share."""

from rich.text import Text

from gputui.model.host import HostState
from gputui.present.sweeps import Sweeps
from gputui.tui.base.selection import Selection
from gputui.tui.base.table import Table
from gputui.tui.panes.mps import rows
from gputui.tui.panes.mps.description import describe
from tests.unit.jobs.sharing.scene import MPS_S, SLICED_S, Scene


def listed(scene):
    (sweeps := Sweeps()).update([HostState("lab9", sample=scene.last)])
    return rows.gpu_rows("lab9", scene.last, Table(rows.columns(77), 77), sweeps.labels)


def notes(scene):
    return [row.cells.plain.lstrip(" │") for row in listed(scene) if isinstance(row.cells, Text)]


def test_the_jobs_of_a_sweep_are_named_by_what_differs():
    scene = Scene()
    for seed in (1, 2):
        scene.start(SLICED_S, f"python train.py --config configs/resnet50.yaml --seed {seed}")
    scene.watch(1)
    named = [row.cells["text"] for row in listed(scene) if not row.is_note]
    assert named[1:] == ["train.py … --seed 1", "train.py … --seed 2"]


def test_twins_get_one_verdict_and_one_line_of_rates_with_or_without_a_daemon():
    scene = Scene()
    scene.learn_alone("python train.py --seed 1")
    scene.start(SLICED_S, "python train.py --seed 1")
    scene.start(SLICED_S, "python train.py --seed 2")
    scene.watch(10)
    assert notes(scene) == [
        "33% slower than running them in turn",
        "alone 4.35 it/s (a similar command) · time-sliced 1.45 it/s · MPS -",
    ]
    scene.twins(MPS_S, "python train.py --seed 1", kind="M+C")
    assert notes(scene) == [
        "MPS: 2% faster than running them in turn",
        "alone 4.35 it/s · time-sliced 1.45 it/s · MPS 2.22 it/s",
    ]
    described = describe(Selection("lab9", 0), scene.last).plain
    assert "Time-sliced, they were 33% slower" in described
    assert "adds up to 1.02" in described


def test_different_work_gets_a_line_each_and_the_way_to_the_missing_rate():
    scene = Scene()
    scene.learn_alone()
    known, new = scene.start(SLICED_S), scene.start(2.0, "python new.py", steps=9)
    scene.watch(10)
    verdict, *lines = notes(scene)
    assert verdict == "no rate alone yet"
    assert sorted(lines) == [
        f"{known.process.pid}: alone 4.35 it/s · time-sliced 1.45 it/s · MPS -",
        f"{new.process.pid}: alone - · time-sliced 2.00 s/it · MPS -",
    ]
    assert "run this command alone" in describe(Selection("lab9", 0), scene.last).plain
