"""The real app against real servers."""

import asyncio
import os
import re

from tests.rig.gpus import GIB, fake_gpu
from tests.rig.lab import CUDA_JOB, digest, until, wait_for
from tests.rig.screen import lab_app, running
from tests.rig.server import public_key
from tests.rig.terminal import Terminal


async def test_watch_two_servers_switch_mps_and_download_a_dataset(lab, tmp_path):
    lab9, w5 = lab.add("lab9"), lab.add("w5", mps="real server", slow=True)
    job = lab9.start("train --model big", "other")
    lab9.set_gpus([fake_gpu(utilization=78, used=20 * GIB, compute=[(job, 20 * GIB)]), fake_gpu()])
    w5.set_gpus([fake_gpu(name="NVIDIA GeForce RTX 4090", total=24 * GIB)])
    (w5.home / "dataset").mkdir()
    files = {"shard.tar": os.urandom(1 << 20) * 120, "labels.csv": b"cat,dog\n"}
    for name, data in files.items():
        (w5.home / "dataset" / name).write_bytes(data)

    async with running(lab_app(lab, download_folder=str(tmp_path))) as screen:
        await screen.shows("78%", "20.0/45G", "other train")
        await screen.shows("w5", "1× RTX 4090", "MPS off")
        await screen.shows("3 GPUs", "2 free")
        w5.set_gpus([fake_gpu(total=24 * GIB, utilization=55, compute=[(w5.start("train"), GIB)])])
        await screen.shows("55%", "me train")

        await screen.press("end", "m")
        await screen.shows("Start MPS for your jobs on w5?")
        await screen.shows("nvidia-cuda-mps-control -d")
        assert "nvidia-cuda-mps" not in w5.process_names()
        await screen.press("y")
        shown = re.search(r"export \S+", await screen.shows("export CUDA_MPS_PIPE_DIRECTORY="))[0]
        assert screen.app.clipboard == shown
        await screen.press("escape")
        await screen.shows("w5", "MPS on: mine")
        await asyncio.to_thread(w5.run, f"{shown}; {CUDA_JOB}")
        assert "NEW CLIENT" in w5.run("cat /tmp/gputui-mps-4001/log/control.log")

        await screen.press("m")
        await screen.shows("Stop MPS on w5?")
        await screen.press("y")
        await screen.shows("MPS is stopped on w5.")
        await screen.shows("w5", "MPS off")
        assert "nvidia-cuda-mps" not in w5.process_names()

        await screen.press("d")
        await screen.shows("dataset/")
        await screen.press("space")
        await screen.shows("✓ dataset/")
        await screen.press("d")
        await screen.shows("w5:dataset", "✓ done")
        await screen.shows("2 files, 126 MB")

    copied = {path.name: digest(path.read_bytes()) for path in (tmp_path / "dataset").iterdir()}
    assert copied == {name: digest(data) for name, data in files.items()}
    assert w5.logins("paramiko") >= 1
    assert (w5.logins("AsyncSSH"), lab9.logins()) == (1, 1)


async def test_enter_in_the_plan_dialog_cancels(lab):
    server = lab.add(mps=True)
    async with running(lab_app(lab), size=(80, 24)) as screen:
        await screen.shows("MPS off")
        await screen.press("m")
        await screen.shows("nvidia-cuda-mps-control -d")
        await screen.press("enter")
        await screen.hides("Start MPS")
        await screen.app.workers.wait_for_complete()
    assert server.run("ls /tmp") == ""


async def test_a_new_host_key_is_asked_about_while_other_hosts_carry_on(lab):
    lab.add("lab9").set_gpus([fake_gpu(utilization=12)])
    new = lab.add("w5", known=False)
    async with running(lab_app(lab)) as screen:
        await screen.shows("Trust the host key of w5?")
        await screen.shows("ssh-ed25519 SHA256:")
        await screen.shows("12%")
        await screen.press("escape")
        await screen.shows("w5", "login failed")
        await screen.press("end", "r")
        await screen.shows("Trust the host key of w5?")
        await screen.press("y")
        await screen.shows("w5", "1× L40")
    assert public_key(new.host_keys[0]) in lab.known_hosts.read_text()


async def test_a_question_that_interrupts_typing_is_not_answered_by_the_next_letters(lab):
    server = lab.add(known=False)
    server.listener.stop()
    async with running(lab_app(lab)) as screen:
        await screen.shows("unreachable")
        await screen.press("2", "slash", "p")
        server.listener.start()
        await screen.shows("Trust the host key of lab9?")
        await screen.press(*"ython")
        assert lab.known_hosts.read_text() == ""
        assert screen.line_with("Trust the host key of lab9?")
        await screen.press("tab", "enter")
        await until(lab.known_hosts.read_text)


async def test_a_download_asks_before_replacing_what_an_earlier_one_has_yet_to_bring(lab, tmp_path):
    with (lab.add("lab9", python=False, slow=True).home / "model.pt").open("wb") as file:
        file.truncate(5 * GIB)
    (lab.add("w5").home / "model.pt").write_text("a different model")
    async with running(lab_app(lab, download_folder=str(tmp_path))) as screen:
        await screen.press("5")
        await screen.shows("model.pt", "5.4 GB")
        await screen.press("d")
        await screen.shows("lab9:model.pt")
        await screen.press("p", "h")
        await screen.shows("model.pt", "17 B")
        await screen.press("d")
        await screen.shows("Replace what is already there?")
        await screen.press("escape")
        assert len(screen.app.session.transfers.items) == 1


async def test_a_host_that_goes_down_says_so_and_is_no_longer_called_free(lab):
    server = lab.add()
    async with running(lab_app(lab)) as screen:
        await screen.shows("1 free")
        server.listener.stop()
        await screen.shows("lab9", "unreachable for", "retrying")
        await screen.shows("0 free", "1 down")
        await screen.press("m")
        await screen.shows("refused the connection. Check")
        await screen.shows("Close (esc)")
        await screen.press("escape")
        server.listener.start()
        await screen.shows("1 free")


async def test_text_from_a_server_stays_text_in_every_view(lab, tmp_path):
    server = lab.add()
    (folder := server.home / "[b]\x1b[31m").mkdir()
    job = server.start(
        r"""train "$(printf '[/x] \033]0;t')" """, cwd=f"{server.remote_home}/{folder.name}"
    )
    server.set_gpus([fake_gpu(name="[/gpu]\x1b", compute=[(job, GIB)])])
    async with running(lab_app(lab, download_folder=str(tmp_path)), size=(200, 50)) as screen:
        for keys, words in [
            ([], r"train [/x] \x1b]0;t"),
            (["down", "enter"], r"/[b]\x1b[31m"),
            (["escape", "2"], r"train [/x] \x1b]0;t"),
            (["5"], r"○ [b]\x1b[31m/"),
            (["d"], r"↓ lab9:[b]\x1b[31m"),
            (["tab", "tab", "enter"], r"/me/[b]\x1b[31m"),
            (["escape", "tab"], "✓ done"),
            (["enter"], r"me/[b]\x1b[31m"),
        ]:
            await screen.press(*keys)
            await screen.shows(words)
            assert "\x1b" not in screen.text


def test_the_command_runs_in_a_terminal_and_leaves_no_probe(isolated_lab):
    isolated_lab.add("lab9").set_gpus([fake_gpu(utilization=78)])
    (w5 := isolated_lab.add("w5")).set_gpus([fake_gpu(utilization=23)])
    with Terminal("lab9", "w5", "-F", isolated_lab.config) as terminal:
        terminal.expect("78%")
        terminal.expect("23%")
        terminal.type("q")
        assert terminal.finish() == 0
    assert "Traceback" not in terminal.output
    wait_for(lambda: not [name for name in w5.process_names() if name.startswith("gputui")])
