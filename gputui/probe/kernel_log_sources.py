"""Where the kernel log can be read. A log that cannot be read is unknown, never clean."""

import contextlib
import os
import re
from typing import List, Optional

from .kernel_log import KernelLog
from .procfs import Files, Json

MAX_JOURNAL_LINES = 20000
_JOURNAL = ["journalctl", "-k", "-q", "--no-pager", "-o", "short-iso", "-n", str(MAX_JOURNAL_LINES)]


def booted_at(files: Files) -> float:
    match = re.search(r"^btime (\d+)", files.read("/proc/stat") or "", re.M)
    return int(match.group(1)) if match else 0


def _journal(files: Files, boot: str) -> Optional[str]:
    # For an account that may not read it, journalctl prints no lines and exits with 0.
    text = files.output([*_JOURNAL, "-b", boot]) or ""
    return text if " kernel: " in text else None


def earlier_boot(files: Files) -> Optional[List[Json]]:
    text = _journal(files, "-1")
    return None if text is None else KernelLog(0).feed(text).events()


def from_journal(files: Files) -> Optional[Json]:
    text = _journal(files, "0")
    if text is None:
        return None
    whole = text.count("\n") < MAX_JOURNAL_LINES
    return {"events": KernelLog(0).feed(text).events(), "whole": whole}


def from_dmesg(files: Files) -> Optional[Json]:
    text = files.output(["dmesg"])
    if not text:
        return None
    whole = bool(re.match(r"\[ *0\.\d+\]", text))
    return {"events": KernelLog(booted_at(files)).feed(text).events(), "whole": whole}


class RingBuffer:
    """Follows /dev/kmsg, so that each line is read once."""

    def __init__(self, files: Files) -> None:
        self._log = KernelLog(booted_at(files))
        self._whole: Optional[bool] = None
        self._rest = b""
        self._descriptor: Optional[int] = None
        with contextlib.suppress(OSError):
            self._descriptor = os.open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)

    def read(self) -> Optional[Json]:
        while self._descriptor is not None:
            try:
                data = os.read(self._descriptor, 1 << 16)
            except BrokenPipeError:  # lines were overwritten before we came to them
                self._whole = False
                continue
            except OSError:
                break
            if not data:
                break
            if self._whole is None:
                self._whole = bool(re.match(rb"\d+,0,", data))
            lines, _, self._rest = (self._rest + data).rpartition(b"\n")
            self._log.feed(lines.decode("utf-8", "replace"))
        if self._whole is None:
            return None
        return {"events": self._log.events(), "whole": self._whole}
