"""Prints, as JSON, the demo's screens in Chinese.

It is a program of its own, because the app caches some translated text for the whole process.
"""

import asyncio
import json
import os
import tempfile
from pathlib import Path
from unittest import mock

from gputui.i18n.text import use_language
from gputui.recording.player import Player
from gputui.recording.reader import Recording
from gputui.session.replay import ReplaySession
from gputui.tui.replay.app import ReplayApp
from tests.rig.lab import gputui
from tests.rig.screen import demo_app, running

SMALL, LARGE = (80, 24), (160, 48)

# The keys that lead on from the last view, and a sign that the view is there.
PANES = {
    "fleet": ("", "掉卡"),
    "free": ("a", "只显示你可用的卡"),
    "compact": ("z", "逐卡显示"),
    "jobs": ("z home 2", "16 / 16"),
    "by user": ("g", "台主机"),
    "mine": ("g u b", "结束时会通知你"),
    "doctor": ("3", "gpu-lost"),
    "mps": ("4", "共享守护进程"),
    "files": ("5", "下载 checkpoints"),
    "detail": ("1 down enter", "SM 频率"),
}
DIALOGS = {
    "plan": ("p", "的持久模式"),
    "end job": ("escape x", "信号"),
    "help": ("escape escape question_mark", "查看详情"),
    "mps form": ("escape 4 s", "仅我的任务"),
    "hosts": ("escape 5 H", "这一侧显示"),
    "log": ("escape 2 l", "跟踪中"),
    "palette": ("escape ctrl+p", "搜索所有命令"),
}
REPLAY = {
    "replay": ("", "播放"),
    "go to": ("G", "录制时段"),
    "help": ("escape question_mark", "暂停或继续播放"),
}


def replay_app(path):
    gputui("record", "--demo", "w5", "--to", path, "--for", "2s").check_returncode()
    player = Player(Recording(str(path)))
    player.seek(0)
    player.is_playing = False
    return ReplayApp(ReplaySession(player))


async def tour(app, views, size):
    seen = {}
    async with running(app, size) as screen:
        for name, (keys, sign) in views.items():
            await screen.press(*keys.split())
            await screen.shows(sign)
            await screen.pilot.pause()
            is_pane = name in PANES or name == "replay"
            await screen.shows("退出" if is_pane else "按键" if name == "palette" else "esc")
            seen[name] = screen.lines if is_pane or name == "log" else screen.dialog_lines
    return seen


async def all_tours(folder):
    tours = {
        "small": await tour(demo_app(download_folder="~"), PANES | DIALOGS, SMALL),
        "large": await tour(demo_app(download_folder="~"), PANES, LARGE),
    }
    with mock.patch.dict(os.environ, NO_COLOR="1"):
        tours["plain"] = await tour(demo_app(ascii_only=True, download_folder="~"), PANES, SMALL)
    # This comes last, because recording adds to the home folder, which the Files pane lists.
    return tours | {"replay": await tour(replay_app(Path(folder, "night.gpurec")), REPLAY, SMALL)}


if __name__ == "__main__":
    use_language("zh")
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(asyncio.run(all_tours(folder))))
