"""Finding and following a job's output, over a real sshd with only the rig's tools."""

import contextlib

import pytest

from gputui.jobs import final_log, shell_inspector
from gputui.jobs.inspector import MAX_BYTES, NoOutput, NoOutputReason
from gputui.jobs.last_seen import Bookmark, LastSeen
from gputui.jobs.log_tail import LogTail
from gputui.jobs.shell_inspector import ShellInspector
from gputui.model.gpu import Process
from gputui.present import jobs
from tests.rig import runs
from tests.rig.lab import until


@pytest.fixture
def server(isolated_lab):
    return isolated_lab.add()


@pytest.fixture
async def inspector(isolated_lab, server):
    host = isolated_lab.fleet().hosts["lab9"]
    with contextlib.closing(ShellInspector(host)) as inspector:
        yield inspector
    await host.link.close()


async def start(server, inspector, redirections, user="me"):
    pid = server.start(f"train {redirections}", user)
    await until(lambda: server.run(f"cat /proc/{pid}/comm", "root") == "train\n")
    return await inspector.process(pid)


async def last_lines(inspector, job, output):
    seen, bookmark = LastSeen(job, 0), Bookmark(output)
    log = await final_log.read(inspector, seen, bookmark, final_log.Limits(), is_private=False)
    return log.last_lines


async def test_each_kind_of_output_is_named(server, inspector):
    async def outputs(redirections, user="me"):
        found = await inspector.outputs(await start(server, inspector, redirections, user))
        return [(each.streams, each.why_unreadable or each.path) for each in found]

    both, out, err = ("stdout", "stderr"), ("stdout",), ("stderr",)
    assert await outputs(">a.log 2>&1") == [(both, "/home/me/a.log")]
    assert await outputs(">a.log 2>b.log") == [(out, "/home/me/a.log"), (err, "/home/me/b.log")]
    assert await outputs("2>/dev/null") == [
        (out, NoOutputReason.PIPE),
        (err, NoOutputReason.DISCARDED),
    ]
    assert await outputs(">a.log 2>&1", "other") == [(both, NoOutputReason.OTHER_USER)]
    server.run("mknod -m 666 /dev/tty3 c 1 3", "root")
    assert await outputs(">/dev/tty3 2>&1") == [(both, NoOutputReason.TERMINAL)]

    job = await start(server, inspector, ">a.log")
    earlier = Process(job.pid, start_ticks=job.start_ticks - 1)
    for process, obstacle in (
        (earlier, NoOutputReason.ENDED),
        (Process(job.pid), NoOutputReason.HIDDEN),
    ):
        assert [each.why_unreadable for each in await inspector.outputs(process)] == [obstacle]


async def test_the_file_behind_tee_is_found(server, inspector):
    server.start("sh -c 'sh -c \"echo \\$\\$; exec train\" 2>&1 | tee -a tee.log >/dev/null'")
    log = server.home / "tee.log"
    job = await inspector.process(int(await until(lambda: log.exists() and log.read_text())))
    (output,) = await inspector.outputs(job)
    assert output.path == "/home/me/tee.log"
    assert (await last_lines(inspector, job, output)).lines == (str(job.pid),)


async def test_a_log_is_followed_whatever_is_done_to_it_and_nothing_stays_behind(server, inspector):
    name = "-a 'b'\n$(touch x)\udcff.log"
    job = await start(
        server, inspector, """>>"$(printf -- '-a \\47b\\47\\n$(touch x)\\377.log')" 2>&1"""
    )
    (output,) = await inspector.outputs(job)
    assert output.path == f"/home/me/{name}"
    follower, log = LogTail(job, output, jobs.log_break), server.home / name

    async def after(data, mode="ab"):
        file.truncate(0 if mode == "wb" else None)
        file.write(data)
        await follower.catch_up(inspector)
        return follower.text.lines

    with log.open("ab", buffering=0) as file:
        file.truncate(50 << 30)  # of which only the end may be read
        file.seek(0, 2)
        assert await after("half\n第一\n".encode("gbk")) == ["第一"]
        assert await after(b"\r1%") == ["第一", "1%"]
        assert await after(b"\r2%\n") == ["第一", "2%"]
        assert (await after(b"anew\n", "wb"))[2:] == ["--- the file was emptied ---", "anew"]
        assert (await after(b"longer now\n", "wb"))[4:] == [jobs.log_break(None), "longer now"]
        flood = await after(b"x" * 1000 + (b"y" * 1023 + b"\n") * (MAX_BYTES // 1024))
        assert flood[6:8] == ["--- 1,000 bytes skipped ---", "y" * 1023]
        log.unlink()
        assert (await after(b"deleted\n"))[-1] == "deleted"
    (deleted,) = await inspector.outputs(job)
    assert (deleted.path, deleted.is_deleted, follower.job_lives) == (output.path, True, True)

    (server.home / "another").write_text("of the next run\n")
    (server.home / "another").rename(log)
    with (server.root / f"proc/{job.pid}/fd/1").open():  # so that its inode is not used again
        server.run(f"kill {job.pid}")
        await until(lambda: not server.is_alive(job.pid))
        assert (
            await last_lines(inspector, job, output)
        ).output.why_unreadable is NoOutputReason.GONE
    shells = server.process_names().count("sh")
    inspector.close()
    await until(lambda: server.process_names().count("sh") == shells - 1)
    assert not {"timeout", "tail", "head"} & set(server.process_names())


async def test_a_hung_disk_is_named_and_leaves_no_process(server, inspector, monkeypatch):
    server.run("mkdir /tmp/nas")
    job = await start(server, inspector, ">/tmp/nas/a.log 2>&1")
    (output,) = await inspector.outputs(job)
    server.run(f"kill {job.pid}")
    await until(lambda: not server.is_alive(job.pid))
    server.hang("/tmp/nas")
    shells = server.process_names().count("sh")
    with monkeypatch.context() as impatient:
        impatient.setattr(shell_inspector, "PATIENCE_S", 1)
        assert (
            await last_lines(inspector, job, output)
        ).output.why_unreadable is NoOutputReason.HUNG
    await until(lambda: server.process_names().count("sh") == shells)
    assert list((await inspector.vitals([1, job.pid])).start_ticks) == [1]


async def test_a_pane_is_not_taken_from_another_server_at_the_same_path(isolated_lab):
    """That is what the path of a container's socket leads to, once the container is gone."""
    server = isolated_lab.add(tmux=True)
    runs.new_pane(server)
    pane = runs.new_pane(server, runs.command(server) + "; exec sh")
    pid, host = runs.pid_of(server), isolated_lab.fleet().hosts["lab9"]
    with contextlib.closing(ShellInspector(host)) as inspector:
        job = await inspector.process(pid)
        (output,) = await inspector.outputs(job)
        await until(lambda: "step" in runs.tmux(server, "capture-pane", "-p", "-t", pane))
        server.run(f"kill {pid}")
        await until(lambda: not server.is_alive(pid))
        assert b"step" in (await inspector.read(job, output, 0)).data

        server.run("rm /tmp/tmux-*/default")
        assert [runs.new_pane(server) for _ in range(2)][1] == pane
        with pytest.raises(NoOutput) as raised:
            await inspector.read(job, output, 0)
        assert raised.value.reason is NoOutputReason.ENDED
    await host.link.close()
