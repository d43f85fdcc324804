"""Draws in ASCII, for terminals that lack our drawing characters or draw them two cells wide."""

from rich.segment import Segment
from textual.color import Color
from textual.filter import LineFilter

# Each character keeps its width. Other text, Chinese included, is left alone.
_TO_ASCII = {
    **dict.fromkeys(range(0x2500, 0x2580), "+"),
    **dict.fromkeys(range(0x2580, 0x25A0), "|"),
    **dict(zip(map(ord, "▁▂▃▄▅▆▇█"), "_.-:=*%#", strict=True)),
    **dict(zip(map(ord, "━╸─░│▔▌●○▴▾▸↑↓→←✓×·°…"), "#>-?|->*o^v>^v><+x- ~", strict=True)),
    ord("🔎"): "> ",
}


class AsciiFilter(LineFilter):
    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(s.text.translate(_TO_ASCII), s.style, s.control) for s in segments]
