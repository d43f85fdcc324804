"""Turns a log's bytes into the lines that a terminal would show, in bounded memory."""

import codecs
import re

from gputui.i18n.text import printable

MAX_LINES = 2000
MAX_LINE_BYTES = 2000

_MAX_ESCAPE_BYTES = 256
# Every escape code, such as colours and titles, except "cursor up", which nested progress bars
# use to redraw. NULs fill the start of a file that was emptied while its writer had it open.
IGNORED_CODES = re.compile(
    rb"\x1b(?:\[[0-?]{0,64}[ -/]?[@B-~]|\][^\x07\x1b\n]{0,240}(?:\x07|\x1b\\)|[()][0-~]|[=>78])"
    rb"|[\x00\x07]+"
)
_UNFINISHED_ESCAPE = re.compile(rb"\x1b(?:\[[0-?]*[ -/]?|\][^\x07\x1b\n]*\x1b?|[()])?\Z")
_CURSOR_MOVES = re.compile(rb"(\n|[\r\x08]+|\x1b\[\d{0,3}A)")


def decode_line(line: bytes, is_whole: bool) -> str:
    """A line as printable text: UTF-8, or else GBK, or else with its bad bytes spelled out.

    `gputui.i18n.decoding` cannot serve here. It needs whole characters, while a line may end in
    the middle of one, and it would read UTF-8 with one bad byte as GBK.
    """
    text = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(line, is_whole)
    if bad := len(re.findall("[\udc80-\udcff]", text)):
        # Nearly any bytes pass for GBK, so UTF-8 with a flaw must not be taken for it.
        is_mostly_bad = 4 * bad >= sum(byte > 0x7F for byte in line)
        as_gbk = codecs.getincrementaldecoder("gbk")("replace").decode(line, is_whole)
        if is_mostly_bad and "\ufffd" not in as_gbk and not as_gbk.isascii():
            text = as_gbk
    return printable(text.expandtabs().rstrip(" "))


class LogText:
    """The last lines of a log. As on a terminal, a progress bar overwrites its own line."""

    def __init__(self, max_lines: int = MAX_LINES) -> None:
        self._max_lines = max_lines
        self._rows = [b""]
        self._decoded: dict[bytes, str] = {}  # a cache of decoded rows
        self._rows_below_cursor = 0
        self._overwrites = False
        self._held_back = b""  # an escape code whose end has not arrived

    def feed(self, data: bytes) -> None:
        """Takes the next bytes of the log, which may be split anywhere."""
        data = self._held_back + data
        cut = _UNFINISHED_ESCAPE.search(data, max(len(data) - _MAX_ESCAPE_BYTES, 0))
        data, self._held_back = (data[: cut.start()], cut[0]) if cut else (data, b"")
        for at, piece in enumerate(_CURSOR_MOVES.split(IGNORED_CODES.sub(b"", data))):
            if at % 2:
                self._move(piece)
            elif piece:
                row = -1 - self._rows_below_cursor
                whole = piece if self._overwrites else self._rows[row] + piece
                self._rows[row], self._overwrites = whole[: MAX_LINE_BYTES + 1], False
        del self._rows[: -self._max_lines - 1]
        self._rows_below_cursor = min(self._rows_below_cursor, len(self._rows) - 1)

    def interrupt(self, remark: str) -> None:
        """Inserts a remark on a line of its own, to mark a gap in the log."""
        self._rows[-1:] = [*filter(None, self._rows[-1:]), remark.encode(), b""]
        self._rows_below_cursor, self._held_back = 0, b""

    @property
    def lines(self) -> list[str]:
        *finished, last = self._rows
        known = self._decoded
        self._decoded = {row: known.get(row) or _line(row, is_whole=True) for row in finished}
        lines = [self._decoded[row] for row in finished]
        if last:
            lines.append(_line(last, is_whole=False))
        return lines[-self._max_lines :]

    def _move(self, code: bytes) -> None:
        self._overwrites = True
        if code.endswith(b"A"):
            wanted = self._rows_below_cursor + int(code[2:-1] or 1)
            self._rows_below_cursor = min(wanted, len(self._rows) - 1)
        elif code == b"\n" and self._rows_below_cursor:
            self._rows_below_cursor -= 1
        elif code == b"\n":
            self._rows.append(b"")


def _line(row: bytes, *, is_whole: bool) -> str:
    if len(row) > MAX_LINE_BYTES:
        return decode_line(row[:MAX_LINE_BYTES], is_whole=False) + "…"
    return decode_line(row, is_whole=is_whole)
