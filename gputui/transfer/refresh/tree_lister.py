"""The child process of `early_listing`."""

import _thread
import marshal
import os
import stat
import sys
import time

from gputui.transfer.fileops.refreshing import scan_briefly

_MAX_BYTES = 32 << 20  # of keys, which is about a million files


def main(root: str, max_s: float) -> None:
    """Lists folders until stdin closes or time is up, and then prints their pages by path."""
    listed: dict[str, object] = {}
    folders, size, deadline = [root], 0, time.monotonic() + max_s
    is_wanted: list[bytes] = []
    _thread.start_new_thread(lambda: is_wanted.append(os.read(0, 1)), ())
    while folders and not (is_wanted and listed):
        folder, pages = folders.pop(), []
        try:
            for page in scan_briefly(folder):
                keys, _, others, _ = page
                size += len(keys) + 100 * len(others)
                if size > _MAX_BYTES or time.monotonic() > deadline:
                    folders.clear()
                    break
                pages.append(page)
                inner = [row[0] for row in others if stat.S_ISDIR(row[1]) and row[-1] is None]
                folders += [os.path.join(folder, name) for name in inner]
            else:
                listed[folder] = pages
        except OSError:  # the parent lists it again, and reports why
            continue
    sys.stdout.buffer.write(marshal.dumps(listed))
