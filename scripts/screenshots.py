"""Makes screenshots/ from the demo lab. Needs the dev extra, DejaVu Sans Mono and Noto Sans CJK.

Usage: python scripts/screenshots.py [FOLDER [NAME...]]
"""

import asyncio
import contextlib
import multiprocessing
import os
import random
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import resvg_py
from rich.cells import cell_len
from rich.style import Style

from gputui.demo.lab import SimulatedHost
from gputui.demo.scenario import LAB
from gputui.demo.session import DemoSession
from gputui.i18n.text import use_language
from gputui.model.system import BootSetup
from gputui.monitor.fleet import Fleet, Host
from gputui.recording.player import Player
from gputui.recording.reader import Recording
from gputui.session.replay import ReplaySession
from gputui.session.session import Session
from gputui.storage.store import Store
from gputui.tui.app import GputuiApp
from gputui.tui.base.textual_internals import screen_lines
from gputui.tui.base.theme import colours
from gputui.tui.dialogs.confirm import DialogPrompter
from gputui.tui.replay.app import ReplayApp

ROOT = Path(__file__).parent.parent
RECORDING = ROOT / "tests/contracts/version-1.gpurec"
CELL_WIDTH, CELL_HEIGHT, FONT_SIZE, MARGIN = 12, 25, 20, 18
FONTS = "DejaVu Sans Mono, DejaVu Sans"
CHINESE_FONT = "Noto Sans Mono CJK SC"  # named for each glyph, or a Japanese font may be chosen
TRANSFERS = ("5", 1.0, "tab", "end", "d", 1.5, "shift+tab", "space", "space", "d", "space", 2.0)
LOCAL_FILES = {"configs/small.yaml": 900, "notes.md": 4_200, "tokenizer.json": 2_100_000}

# name: (columns, lines), then keys to press and seconds to wait
SHOTS = {
    "fleet": ((132, 24), "down"),
    "fleet-80x24": ((80, 24), "down"),
    "run": ((100, 24), *["down"] * 5, "n", 0.5, *"python train.py --seed 3"),
    "sharing": ((100, 24), "down", "f", 0.5, "right", "enter", 1, "y", 1, "y", 9, "4", "down"),
    "away": ((100, 20), "w", "down"),
    "detail": ((120, 42), "down", "down", "enter"),
    "free": ((110, 26), "a"),
    "compact": ((116, 34), "right", *["down"] * 4, 20),
    "history": ((120, 42), "down", "enter", *"tttt"),
    "replay": ((120, 30), "n", 0.5),
    "jobs": ((130, 30), "2"),
    "log": ((100, 20), "2", "u", "l", 1.5),
    "doctor": ((120, 38), "3", *["down"] * 4),
    "fix": ((110, 28), *["down"] * 5, "f", 0.5),
    "mps": ((100, 30), "4", *["down"] * 14),
    "mps-start": ((100, 24), "4", "s", 0.3, "right"),
    "files": ((130, 36), *TRANSFERS),
    "files-80x24": ((80, 24), *TRANSFERS),
    "hosts": ((80, 24), "h", "tab", "tab", "tab", *"train", "up", "up", "up", "down"),
}

# Only the reference shows these. The others are also made in Chinese, as zh-CN/NAME, for the guide.
ENGLISH_ONLY = {"away", "detail", "compact", "files-80x24"}
NAMES = [*SHOTS, *(f"zh-CN/{name}" for name in SHOTS if name not in ENGLISH_ONLY)]

# These show the hosts that have faults. The others show the hosts that the demo opens on.
WITH_FAULTS = {"doctor", "fix", "mps", "files", "files-80x24"}
FAULTY_HOSTS = ("lab9", "w5", "h100", "a100", "annex", "attic")

# Terminals draw these themselves so that they join up; a font leaves gaps.
RISING = "▁▂▃▄▅▆▇█"
STROKES = {
    "─": ("M0 12.5h12", 1.5),
    "━": ("M0 12.5h12", 5),
    "╸": ("M0 12.5h6", 5),
    "│": ("M6 0v25", 1.5),
    "├": ("M6 0v25M6 12.5h6", 1.5),
    "└": ("M6 0v12.5h6", 1.5),
    "╭": ("M6 25v-6.5q0 -6 6 -6", 1.5),
    "╮": ("M6 25v-6.5q0 -6 -6 -6", 1.5),
    "╰": ("M6 0v6.5q0 6 6 6", 1.5),
    "╯": ("M6 0v6.5q0 6 -6 6", 1.5),
    "▌": ("M3 0v25", 6),
}


def rectangle(x, y, width, height, colour):
    return (
        f'<rect x="{x}" y="{y}" width="{width}" height="{height}" fill="{colour}"'
        ' shape-rendering="crispEdges"/>'
    )


def glyph(character, x, y, colour, bold):
    if character in RISING:
        height = CELL_HEIGHT * (RISING.index(character) + 1) / 8
        return rectangle(x, y + CELL_HEIGHT - height, CELL_WIDTH, height, colour)
    if character in STROKES:
        path, width = STROKES[character]
        return (
            f'<path transform="translate({x} {y})" d="{path}" fill="none" stroke="{colour}"'
            f' stroke-width="{width}"/>'
        )
    weight = "bold" if bold else "normal"
    attributes = f'fill="{colour}" font-weight="{weight}"'
    if cell_len(character) == 2:
        attributes += f' font-family="{CHINESE_FONT}" font-size="{FONT_SIZE + 2}"'
    return f'<text x="{x}" y="{y + 19}" {attributes}>&#{ord(character)};</text>'


def screen_to_png(app):
    """Draws the screen cell by cell, as a terminal would."""
    width, height = (app.size.width * CELL_WIDTH, app.size.height * CELL_HEIGHT)
    backgrounds, glyphs = [], []
    for row, segments in enumerate(screen_lines(app)):
        x, y = 0, row * CELL_HEIGHT
        for text, style, _ in segments:
            style = style or Style()
            foreground = style.color.get_truecolor().hex if style.color else colours().text
            background = (
                style.bgcolor.get_truecolor().hex if style.bgcolor else colours().background
            )
            foreground, background = (
                (background, foreground) if style.reverse else (foreground, background)
            )
            backgrounds.append(
                rectangle(x, y, cell_len(text) * CELL_WIDTH, CELL_HEIGHT, background)
            )
            for character in text:
                if not character.isspace():
                    glyphs.append(glyph(character, x, y, foreground, style.bold))
                x += cell_len(character) * CELL_WIDTH
    outer = f'width="{width + 2 * MARGIN}" height="{height + 2 * MARGIN}"'
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {outer}'
        f' font-family="{FONTS}" font-size="{FONT_SIZE}">'
        f'<rect {outer} rx="12" fill="{colours().background}"/>'
        f'<g transform="translate({MARGIN} {MARGIN})">{"".join(backgrounds + glyphs)}</g></svg>'
    )
    return bytes(resvg_py.svg_to_bytes(svg_string=svg))


def hundred_hosts():
    """Mostly made of the healthy host's GPUs."""
    rng = random.Random(1)
    for number in range(100):
        server = LAB[number // 17 + 1] if number % 17 == 5 and number < 85 else LAB[0]
        name = f"node{number + 1:03}"
        if server is LAB[0]:
            gpus = tuple(rng.choices(server.gpus, (5, 5, 4, 1), k=8))
            server = replace(server, gpus=gpus, boot_setup=BootSetup(admin_file="/etc/rc.local"))
        host = SimulatedHost(replace(server, name=name), time.time)
        yield Host(name, host, host)


def make_app(name, stack):
    if name == "replay":
        player = Player(stack.enter_context(Recording(str(RECORDING))))
        session = ReplaySession(player)
        player.seek(0)
        return ReplayApp(session)
    if name == "compact":
        session = Session(Fleet(hundred_hosts()), Store())
        session.is_simulated = True
    else:
        session = DemoSession(FAULTY_HOSTS if name in WITH_FAULTS else ())
        session.fill_history()
    return GputuiApp(session, DialogPrompter(), download_folder="~/Downloads")


async def shoot(app, size, *steps):
    async with app.run_test(size=size, notifications=True) as pilot:
        await pilot.pause(0.4)
        for step in steps:
            await (pilot.press(step) if isinstance(step, str) else pilot.pause(step))
        await pilot.pause(0.3)
        return screen_to_png(app)


def take(name, folder):
    use_language("zh" if name.startswith("zh-CN/") else "en")
    target = folder / f"{name}.png"
    target.parent.mkdir(exist_ok=True)
    with contextlib.ExitStack() as stack:
        home = stack.enter_context(tempfile.TemporaryDirectory())
        os.environ.update(HOME=home, USERPROFILE=home)
        for path, size in LOCAL_FILES.items():
            Path(home, "Downloads", path).parent.mkdir(parents=True, exist_ok=True)
            Path(home, "Downloads", path).write_bytes(bytes(size))
        app = make_app(target.stem, stack)
        target.write_bytes(asyncio.run(shoot(app, *SHOTS[target.stem])))


def require_fonts():
    """resvg draws nothing, and reports nothing, for a font that is not installed."""

    def drawn(content):
        svg = f'<svg xmlns="http://www.w3.org/2000/svg" width="30" height="30">{content}</svg>'
        return resvg_py.svg_to_bytes(svg_string=svg)

    for font, character in ((FONTS, "a"), (CHINESE_FONT, "中")):
        if drawn(f'<text y="20" font-family="{font}">{character}</text>') == drawn(""):
            sys.exit(f"The font {font} is not installed.")


def main():
    require_fonts()
    folder = Path(sys.argv[1]) if sys.argv[1:] else ROOT / "screenshots"
    for name in sys.argv[2:] or NAMES:  # each in a process, since the app caches translated text
        (process := multiprocessing.Process(target=take, args=(name, folder))).start()
        process.join()
        if process.exitcode:
            sys.exit(f"{name} failed")


if __name__ == "__main__":
    main()
