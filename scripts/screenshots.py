"""Makes screenshots/ from the demo lab. Needs the dev extra and the font DejaVu Sans Mono.

Usage: python scripts/screenshots.py [FOLDER]
"""

import asyncio
import os
import sys
import tempfile
from pathlib import Path

import resvg_py
from rich.cells import cell_len
from rich.style import Style

from gputui.actions.operator import ReadOnly
from gputui.demo.lab import demo_operator, invent_history
from gputui.tui import look
from gputui.tui.app import AppOptions, GpuTui
from gputui.tui.dialogs import DialogPrompter
from gputui.tui.textual_internals import screen_lines

CELL_WIDTH, CELL_HEIGHT, FONT_SIZE, MARGIN = 12, 25, 20, 18
FONTS = "DejaVu Sans Mono, Noto Sans Mono CJK SC, DejaVu Sans"
TRANSFERS = ("5", 1.0, "tab", "end", "d", 1.5, "shift+tab", "space", "space", "d", "space", 3.5)
LOCAL_FILES = {"configs/small.yaml": 900, "notes.md": 4_200, "tokenizer.json": 2_100_000}

# name: (columns, lines), then keys to press and seconds to wait
SHOTS = {
    "fleet": ((150, 46), "down", "down", "down"),
    "fleet-80x24": ((80, 24), "down"),
    "detail": ((120, 42), "down", "down", "down", "enter"),
    "jobs": ((120, 22), "2", *"ooooo"),
    "doctor": ((120, 38), "3", *["down"] * 4),
    "fix": ((110, 28), *["down"] * 5, "f", 0.5),
    "mps": ((100, 28), "4", *["down"] * 7),
    "mps-start": ((100, 24), "4", "s", 0.3, "right"),
    "files": ((130, 36), *TRANSFERS),
    "files-80x24": ((80, 24), *TRANSFERS),
    "hosts": ((80, 24), "h", "tab", "tab", *"train", "up", "up", "end", "space", "up"),
    "help": ((80, 24), "question_mark"),
}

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
    look_of_it = f'fill="{colour}" font-weight="{weight}"'
    return f'<text x="{x}" y="{y + 19}" {look_of_it}>&#{ord(character)};</text>'


def screen_to_png(app):
    """Draws the screen cell by cell, as a terminal would."""
    width, height = (app.size.width * CELL_WIDTH, app.size.height * CELL_HEIGHT)
    grounds, glyphs = [], []
    for row, segments in enumerate(screen_lines(app)):
        x, y = 0, row * CELL_HEIGHT
        for text, style, _ in segments:
            style = style or Style()
            ink = style.color.get_truecolor().hex if style.color else look.TEXT
            paper = style.bgcolor.get_truecolor().hex if style.bgcolor else look.BACKGROUND
            ink, paper = (paper, ink) if style.reverse else (ink, paper)
            grounds.append(rectangle(x, y, cell_len(text) * CELL_WIDTH, CELL_HEIGHT, paper))
            for character in text:
                if not character.isspace():
                    glyphs.append(glyph(character, x, y, ink, style.bold))
                x += cell_len(character) * CELL_WIDTH
    outer = f'width="{width + 2 * MARGIN}" height="{height + 2 * MARGIN}"'
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {outer}'
        f' font-family="{FONTS}" font-size="{FONT_SIZE}">'
        f'<rect {outer} rx="12" fill="{look.BACKGROUND}"/>'
        f'<g transform="translate({MARGIN} {MARGIN})">{"".join(grounds + glyphs)}</g></svg>'
    )
    return bytes(resvg_py.svg_to_bytes(svg_string=svg))


async def shoot(size, *steps):
    operator = demo_operator((), ReadOnly())
    invent_history(operator.fleet)
    app = GpuTui(operator, DialogPrompter(), AppOptions(simulated=True, save_to="~/Downloads"))
    async with app.run_test(size=size, notifications=True) as pilot:
        await pilot.pause(0.4)
        for step in steps:
            await (pilot.press(step) if isinstance(step, str) else pilot.pause(step))
        await pilot.pause(0.3)
        return screen_to_png(app)


def main():
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent.parent / "screenshots"
    for name, recipe in SHOTS.items():
        with tempfile.TemporaryDirectory() as home:
            os.environ.update(HOME=home, USERPROFILE=home)
            for path, size in LOCAL_FILES.items():
                Path(home, "Downloads", path).parent.mkdir(parents=True, exist_ok=True)
                Path(home, "Downloads", path).write_bytes(bytes(size))
            (folder / f"{name}.png").write_bytes(asyncio.run(shoot(*recipe)))


if __name__ == "__main__":
    main()
