"""What the app's keys decide, without the screen."""

from dataclasses import replace

import pytest

from gputui.actions import gpu_plans, requests
from gputui.actions.plan import NothingToDo
from gputui.demo.session import DemoSession
from gputui.doctor.selection import most_pressing
from gputui.model.errors import GputuiError
from gputui.model.mps import MpsDaemon
from gputui.session import copy_request
from gputui.session.host_list import HostList
from gputui.session.queued_transfer import QueuedTransfer
from gputui.storage.settings.file import SettingsFile
from gputui.transfer.types.request import Location
from tests.rig.screen import NOON


def demo(*names, settings=None):
    return DemoSession(names, settings=settings, clock=lambda: NOON)


def test_the_most_pressing_finding_is_the_gpus_own_and_one_with_a_remedy():
    own = next(f for f in demo("w5").doctor.findings("w5") if f.gpu and f.remedy)
    advice, of_host = replace(own, is_fixable=False), replace(own, gpu=None)
    quiet, index = replace(own, acknowledged=True), own.gpu.index
    assert most_pressing([of_host, advice, quiet, own], index) is own
    assert most_pressing([of_host, advice], index) is advice
    assert most_pressing([own, of_host], index + 1) is of_host
    assert most_pressing([advice, own, of_host], None) is own
    assert most_pressing([own], index + 1) is None


@pytest.mark.parametrize("whole_host", [False, True])
async def test_the_compute_mode_toggles_for_what_was_seen_or_for_the_whole_host(whole_host):
    session = demo("lab9")
    async with session.fleet:
        gpus = (await session.fleet.fresh_sample("lab9")).gpus
        seen = [replace(gpus[1], compute_mode=gpu_plans.EXCLUSIVE)]
        other_mode = requests.toggle_compute_mode(seen, whole_host=whole_host)
        exclusive = requests.toggle_compute_mode([gpus[-1]], whole_host=whole_host)
        (proposal,) = await exclusive.propose(session.executor, "lab9")
        with pytest.raises(NothingToDo):  # they are in the default mode already
            await other_mode.propose(session.executor, "lab9")
    assert [gpu.index for gpu in proposal.plan.gpus] == [
        g.index for g in gpus[0 if whole_host else -1 :]
    ]
    assert "EXCLUSIVE_PROCESS" in proposal.plan.steps[0].command.shell_line()


def test_the_target_daemon_is_the_selected_one_or_on_another_host_its_like():
    session = demo("lab9")
    sample = session.fleet.hosts["lab9"].source.sample_at(NOON)
    shared = MpsDaemon(8, 0, pipe_dir="/tmp/nvidia-mps")
    mine = MpsDaemon(7, sample.machine.uid, pipe_dir="/tmp/mine")

    def target(daemons, selected_on, selected):
        context = session.executor.context("lab9", replace(sample, mps=daemons))
        return requests.target_daemon(context, selected_on, selected)

    assert target((shared, mine), "lab9", shared) == shared
    assert target((mine, shared), "w5", replace(shared, pid=99)) == shared
    assert (target((shared, mine), "lab9", None), target((shared,), "lab9", None)) == (mine, shared)
    with pytest.raises(GputuiError):
        target((), "lab9", None)


def test_a_copy_goes_into_the_folder_and_never_takes_its_place():
    request = copy_request.build(Location("a", "/runs"), {"y", "x"}, Location("b", "/data"))
    assert request.sources == (Location("a", "/runs/x"), Location("a", "/runs/y"))
    assert (request.target, request.recursive) == (Location("b", "/data/"), True)


def test_a_name_conflicts_if_it_exists_or_is_queued_for_the_same_folder():
    source, target = Location("a", "/runs"), Location("b", "/data")
    queued = [
        copy_request.build(Location("c", "/"), {"COMING"}, target),
        copy_request.build(source, {"new"}, Location("c", "/data")),
    ]
    request = copy_request.build(source, {"there", "Coming", "new"}, target)
    assert copy_request.conflicts(request, ["there"], queued) == ["Coming", "there"]


def test_a_host_list_changes_what_is_watched_and_what_is_saved(tmp_path):
    (file := SettingsFile(tmp_path / "settings.toml")).path.write_text('hosts = ["lab9", "a100"]')
    file.load()
    session = demo("lab9", "w5", settings=file)
    hosts = HostList(session, ["attic"])
    hosts.add(hosts.read("h100"))
    lab9, w5, _a100, attic, _h100 = hosts.entries
    lab9.ticked, w5.groups = False, "@big, big"
    hosts.apply()
    assert (list(session.fleet.hosts), attic.ticked) == (["w5", "h100"], False)
    saved = SettingsFile(file.path).load()
    assert (saved.hosts, saved.groups) == (("a100", "w5", "h100"), {"big": ("w5",)})


def test_a_host_with_a_change_or_a_transfer_is_busy():
    session = demo("lab9", "w5", "a100")
    request = copy_request.build(Location("w5", "/"), {"a"}, Location(None, "."))
    session.transfers.items.append(QueuedTransfer(request))
    hosts = HostList(session, [])
    assert hosts.busy_hosts({"lab9"}) == []
    for entry in hosts.entries:
        entry.ticked = False
    assert hosts.busy_hosts({"lab9"}) == ["lab9", "w5"]
