"""Colours. None of them carries a meaning that is not also written out."""

from functools import cache

from rich.style import Style
from textual.color import Color, Gradient
from textual.theme import Theme

from gputui.wording.hosts import Tone

BACKGROUND = "#0f1219"
PANEL = "#1a1f2d"
CURSOR = "#27324d"
TRACK = "#2d3448"
DIM = "#7f89a8"
TEXT = "#ccd4ec"
BRIGHT = "#ffffff"
GREEN = "#7ddb8a"
TEAL = "#3fc1b0"
YELLOW = "#eccb6b"
ORANGE = "#f59d62"
RED = "#f7708a"
BLUE = "#6ea2f8"
PURPLE = "#b899f7"
PINK = "#ee8ad0"

THEME = Theme(
    name="gputui",
    primary=BLUE,
    secondary=PURPLE,
    accent=GREEN,
    foreground=TEXT,
    background=BACKGROUND,
    surface=PANEL,
    panel=PANEL,
    success=GREEN,
    warning=YELLOW,
    error=RED,
    variables={
        "border-blurred": TRACK,
        "button-focus-text-style": "bold",
        "footer-background": PANEL,
        "footer-key-foreground": GREEN,
        "footer-description-foreground": DIM,
        "scrollbar": TRACK,
        "scrollbar-background": BACKGROUND,
    },
)

TONES = {
    Tone.PLAIN: TEXT,
    Tone.QUIET: DIM,
    Tone.GOOD: f"bold {GREEN}",
    Tone.MPS: PURPLE,
    Tone.WARNING: YELLOW,
    Tone.BAD: f"bold {RED}",
}

Ramp = tuple[str, ...]
LOAD: Ramp = (TEAL, GREEN, YELLOW, ORANGE)
ACTIVITY: Ramp = (BLUE, TEAL, GREEN)
MEMORY: Ramp = (BLUE, PURPLE, PINK)
POWER: Ramp = (RED, ORANGE, YELLOW)
HEAT: Ramp = (BLUE, TEAL, YELLOW, RED)
_SHADES = 32


@cache
def _shades(ramp: Ramp, strength: float) -> list[Style]:
    gradient, ground = Gradient.from_colors(*ramp), Color.parse(BACKGROUND)
    colours = (gradient.get_color(step / _SHADES) for step in range(_SHADES + 1))
    return [Style(color=ground.blend(colour, strength).hex) for colour in colours]


def shade(ramp: Ramp, fraction: float, strength: float = 1.0) -> Style:
    return _shades(ramp, strength)[round(min(max(fraction, 0), 1) * _SHADES)]


def pressure(fraction: float | None) -> str:
    """For things that hurt only when nearly full."""
    if fraction is None or fraction < 0.85:
        return TEXT
    return YELLOW if fraction < 0.95 else RED
