"""What `mps-would-help` says once sharing has been measured."""

from gputui.present import findings
from gputui.present.messages import say
from tests.unit.doctor.samples import Verdict
from tests.unit.jobs.sharing.scene import MPS_S, SLICED_S, Scene


def diagnosis(sliced_s, mps_s=None):
    scene = Scene()
    scene.learn_alone()
    if mps_s:
        scene.twins(mps_s, kind="M+C")
    scene.twins(sliced_s)
    return Verdict(scene.last), scene.trainers[0].process.pid


def test_it_quotes_both_measurements_where_mps_won():
    verdict, _pid = diagnosis(SLICED_S, MPS_S)
    assert verdict.evidence("mps-would-help").splitlines()[2:] == [
        "measured now: 33% slower than running them in turn",
        "measured under MPS: 2% faster than running them in turn",
    ]
    finding = verdict["mps-would-help"]
    assert (finding.remedy, say(finding.advice)[:9]) == ("start-mps", "Start MPS")


def test_it_advises_only_running_in_turn_where_that_beat_mps_too():
    verdict, pid = diagnosis(SLICED_S, 0.55)
    finding = verdict["mps-would-help"]
    assert f"gputui run --after {pid}" in say(finding.advice)
    assert "MPS" not in say(finding.advice) + findings.label(finding).text
    assert finding.remedy is None


def test_before_mps_is_measured_running_in_turn_comes_first():
    verdict, pid = diagnosis(SLICED_S)
    advice = say(verdict["mps-would-help"].advice)
    assert advice.index(f"--after {pid}") < advice.index("MPS")


def test_it_is_silent_where_taking_turns_measured_best():
    assert diagnosis(0.3, 0.35)[0].passes("mps-would-help")
    assert "--after" not in say(diagnosis(0.3)[0]["mps-would-help"].advice)


def test_it_says_when_a_rate_alone_is_borrowed():
    scene = Scene()
    scene.learn_alone()
    scene.twins(SLICED_S, "python train.py --seed 2")
    assert "borrowed" in Verdict(scene.last).evidence("mps-would-help")
