"""Two people change one host at once, each with their own account and client."""

import asyncio
import contextlib

import pytest

from gputui.actions import gpu_plans, host_lock
from gputui.actions.host_lock import HostLock
from gputui.actions.mps import start
from gputui.model.errors import ErrorCode, GputuiError
from gputui.monitor.fleet import Fleet, Host
from gputui.monitor.sources.live import LiveSource
from gputui.present import errors, plans
from gputui.present.messages import say
from gputui.session.session import Session
from gputui.storage.store import Store
from tests.rig.lab import until

BOTH_MAY_SUDO = "me,other ALL=(ALL) NOPASSWD: ALL"


@contextlib.asynccontextmanager
async def client(lab, user):
    link = lab.link(f"{user}@lab9")
    async with Fleet([Host("lab9", LiveSource(link), link)]) as fleet:
        yield Session(fleet, Store()).executor


@contextlib.asynccontextmanager
async def locked_by_other(lab):
    link = lab.link("other@lab9")
    await (lock := HostLock(link, print)).acquire()
    try:
        yield lock
    finally:
        await lock.release()
        await link.close()


async def exclusive_mode(executor):
    context = await executor.fresh_context("lab9")
    return gpu_plans.plan_mode(context, context.sample.gpus, gpu_plans.EXCLUSIVE)


async def test_of_two_exclusive_mps_starts_one_wins_whole_and_the_other_changes_nothing(lab):
    server = lab.add_managed(mps=True, sudo=BOTH_MAY_SUDO)
    options = start.StartOptions(shared=True, exclusive=True, idle_stop_s=0)
    async with client(lab, "me") as mine, client(lab, "other") as theirs:
        shown = {e: start.plan(await e.fresh_context("lab9"), options) for e in (mine, theirs)}
        runs = (executor.run(plan, None) for executor, plan in shown.items())
        results = await asyncio.gather(*runs, return_exceptions=True)
        after = (await mine.fresh_context("lab9")).sample
    assert server.calls() == ["nvidia-smi -i GPU-00000000 -c EXCLUSIVE_PROCESS"]
    assert [r.code for r in results if isinstance(r, Exception)] == [ErrorCode.STATE_CHANGED]
    assert (after.gpus[0].is_exclusive, bool(after.shared_daemon)) == (True, True)


async def test_a_change_waits_for_another_and_names_its_owner(lab, monkeypatch):
    server, told = lab.add_managed(), []
    monkeypatch.setattr(host_lock, "_TELL_AFTER_S", 0)
    async with client(lab, "me") as executor:
        plan = await exclusive_mode(executor)
        async with locked_by_other(lab):
            with monkeypatch.context() as patch, pytest.raises(GputuiError) as refusal:
                patch.setattr(host_lock, "PATIENCE_S", 0)
                await executor.run(plan, None)
            assert "by other, has not ended" in errors.describe(refusal.value)
            waiting = asyncio.create_task(executor.run(plan, None, told.append))
            await until(lambda: told)
            assert ("by other. Waiting" in say(told[0]), server.calls()) == (True, [])
        await waiting
    assert len(server.calls()) == 1


async def test_a_lock_lasts_while_it_is_renewed_and_outlasts_the_lease_of_a_lost_client(
    lab, monkeypatch
):
    lab.add_managed()
    monkeypatch.setattr(host_lock, "LEASE_S", 2)
    monkeypatch.setattr(host_lock, "_KEPT_S", 3)
    monkeypatch.setattr(host_lock, "_RENEW_EVERY_S", 0.3)
    links = [lab.link(f"{user}@lab9") for user in ("other", "me")]
    vanished, mine = (HostLock(link, lambda news: None) for link in links)
    await vanished.acquire()
    await asyncio.sleep(host_lock.LEASE_S + 0.5)
    vanished.ensure_held()
    await links[0].close()
    await mine.acquire()
    with pytest.raises(GputuiError) as lost:
        vanished.ensure_held()
    assert lost.value.code is ErrorCode.LOCK_LOST
    mine.ensure_held()
    for lock in (vanished, mine):
        await lock.release()
    await links[1].close()


async def test_a_plan_that_has_lost_the_lock_undoes_nothing(lab, monkeypatch):
    server = lab.add_managed()
    server.install("nvidia-smi", 'echo "$*" >>/run/rig/calls')  # so the outcome is wrong
    monkeypatch.setattr("gputui.actions.runner._RETRY_PAUSE_S", 0.05)
    async with client(lab, "me") as executor:
        running = asyncio.create_task(executor.run(await exclusive_mode(executor), None))
        await until(server.calls)
        monkeypatch.setattr(host_lock, "LEASE_S", 0)
        with pytest.raises(GputuiError) as failure:
            await running
    assert plans.state_after_failure(failure.value)[0].startswith("Ran, and was not undone")
    assert len(server.calls()) == 1


def test_a_host_without_flock_is_not_changed_and_that_is_said(lab):
    server = lab.add_managed()
    (server.folder / "bin/flock").unlink()
    assert "flock: not found" in lab.refusal("persistence", "lab9", "off")
    assert server.calls() == []
