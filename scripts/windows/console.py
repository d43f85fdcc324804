"""Keeps the window of a double-clicked program open until its last words have been read."""

import ctypes
import os
import sys

_OUR_PROCESSES = 2  # the launcher and Python


def pause_if_double_clicked() -> None:
    """With arguments it never waits, because a scheduled task has a console to itself too."""
    if sys.argv[1:] or not os.isatty(0):
        return
    process_ids = (ctypes.c_ulong * (_OUR_PROCESSES + 1))()
    count = ctypes.windll.kernel32.GetConsoleProcessList(process_ids, len(process_ids))
    if 0 < count <= _OUR_PROCESSES:
        os.system("pause")  # Windows words it in the user's language
