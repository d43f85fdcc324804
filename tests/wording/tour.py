"""Prints, as JSON, the demo's screens in Chinese.

A program of its own, because Textual takes a widget's key hints when its class is made.
"""

import asyncio
import json
import sys

from gputui.text import use_language

# The keys that lead on from the last view, and a sign that the view is there.
PANES = {
    "fleet": ("", "掉卡"),
    "jobs": ("2", "15 / 15"),
    "doctor": ("3", "gpu-lost"),
    "mps": ("4", "共享守护进程"),
    "files": ("5", "下载 checkpoints"),
    "detail": ("1 down enter", "SM 频率"),
}
DIALOGS = {
    "plan": ("p", "的持久模式"),
    "end job": ("escape x", "查看方案"),
    "help": ("escape escape question_mark", "查看详情"),
    "mps form": ("escape 4 s", "仅我的任务"),
    "hosts": ("escape 5 H", "这一侧显示"),
    "palette": ("escape ctrl+p", "搜索所有命令"),
}


async def tour(views, size, ascii_only):
    from gputui.tui.textual_internals import screen_lines
    from tests.rig.screen import demo_app, running

    seen = {}
    async with running(demo_app(ascii_only=ascii_only, save_to="~"), size) as screen:
        for name, (keys, sign) in views.items():
            await screen.press(*keys.split())
            await screen.shows(sign)
            await screen.pilot.pause()
            await screen.shows("退出" if name in PANES else "按键" if name == "palette" else "esc")
            shown = screen.app.screen
            x, y, width, height = (shown if name in PANES else shown.children[0]).region
            strips = screen_lines(screen.app)[y : y + height]
            seen[name] = [strip.crop(x, x + width).text for strip in strips]
    return seen


if __name__ == "__main__":
    use_language("zh")
    width, height, *wishes = sys.argv[1:]
    views = PANES | DIALOGS if "dialogs" in wishes else PANES
    print(json.dumps(asyncio.run(tour(views, (int(width), int(height)), "ascii" in wishes))))
