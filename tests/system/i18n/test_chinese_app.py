"""The real app, in Chinese."""

import json
import os
import re
import subprocess
import sys
from dataclasses import replace

import pytest

from gputui.demo import lab as demo
from tests.rig.lab import ROOT
from tests.rig.screen import demo_app, running
from tests.support.screen_text import badly_joined, cells_of, column_of, english_in
from tests.system.i18n.tour import PANES

# One worker takes these tests, so that the tours are made once. The first test waits for them all.
pytestmark = [pytest.mark.xdist_group("chinese tours"), pytest.mark.timeout(300)]
SHELL_WORDS = "HUP printf mkdir chmod tee Service multi-user.target nvidia-persistenced.service"
LOG_WORDS = "loss"  # a job's last lines are not translated


@pytest.fixture(scope="module")
def tours(tmp_path_factory):
    env = {name: value for name, value in os.environ.items() if "COLOR" not in name}
    home = str(tmp_path_factory.mktemp("home"))
    env |= dict.fromkeys(("HOME", "USERPROFILE", "GPUTUI_STATE_DIR"), home)
    command = [sys.executable, "-m", "tests.system.i18n.tour"]
    return json.loads(subprocess.check_output(command, cwd=ROOT, env=env))


@pytest.mark.parametrize("tour", ["small", "large", "replay"])
def test_no_english_is_left(tours, tour):
    allowed = f"{SHELL_WORDS} {LOG_WORDS}"
    left = {view: english_in("\n".join(lines), allowed) for view, lines in tours[tour].items()}
    assert not any(left.values()), left
    assert [gap for lines in tours[tour].values() for gap in badly_joined("\n".join(lines))] == []
    assert all(re.search("[一-鿿]", "".join(lines)) for lines in tours[tour].values())


@pytest.mark.parametrize("tour", ["small", "large"])
@pytest.mark.parametrize(
    ("view", "heading", "entry"),
    [
        ("fleet", "任务", "vision train_detr"),
        ("jobs", "命令", "(?<=  )(python )?train_detr"),
        ("by user", "命令", "(?<=  )(python )?(train_detr|finetune)"),
        ("doctor", "问题", "共享 MPS 开着|demo 被"),
        ("mps", "用户", "nlp(?=  )"),
        ("files", "名称", "checkpoints/"),
        ("detail", "命令", "python train_detr"),
    ],
)
def test_entries_stand_under_their_headings(tours, tour, view, heading, entry):
    lines = tours[tour][view][1:]
    headings = next(line for line in lines if re.search(f"  {heading}", line))
    assert {column_of(entry, line) for line in lines if re.search(f" ({entry})", line)} == {
        column_of(heading, headings)
    }


def test_every_line_fills_the_window_and_no_chinese_word_is_cut(tours):
    for tour, width in (("small", 80), ("large", 160)):
        for view in PANES:
            lines = tours[tour][view]
            assert set(map(cells_of, lines)) == {width}
            assert "q 退出" in lines[-1]
            cut = [line for line in lines if re.search("[一-鿿] ?…", line)]
            # In these the last column takes the space that is left.
            assert view in ("fleet", "free", "compact") or not cut
    assert any(line.rstrip(" ▁▂▃▄▅▆▇").endswith("f 修复") for line in tours["small"]["doctor"])


def test_every_key_of_a_replay_is_shown_in_a_small_window(tours):
    bar = tours["replay"]["replay"][0]
    assert re.findall("[一-鿿]+", bar) == ["回放", "播放", "进退", "倍速", "事件", "时间"]


def test_ascii_without_colour_keeps_every_word_and_figure_in_its_place(tours):
    def words(line):
        found = re.finditer(r"[0-9A-Za-z!%一-鿿\u3000-\u303f\uff00-\uffef]", line)
        return {(cells_of(line[: each.start()]), each[0]) for each in found}

    for view in PANES:
        for usual, plain in zip(tours["small"][view], tours["plain"][view], strict=True):
            assert words(usual) <= words(plain), (usual, plain)
            assert all(c.isascii() or cells_of(c) == 2 for c in plain), plain
    assert tours["plain"]["fleet"][2].startswith(">* lab9")  # the cursor, and a host that is up


async def test_a_wide_host_name_is_shown_whole(monkeypatch):
    monkeypatch.setattr(demo, "LAB", (replace(demo.LAB[1], name="实验室服务器"),))
    async with running(demo_app(hosts=["实验室服务器"])) as screen:
        await screen.press("2")
        await screen.shows("实验室服务器", "ppo.py")
        await screen.press("3")
        await screen.shows("critical", "实验室服务器")
