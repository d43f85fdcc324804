"""The folder on the server that holds one launch's log and exit status."""

import posixpath
import re
import secrets
import time

from gputui.ssh.command import Command
from gputui.ssh.link import Link

VERSION = 1
PARENT = ".local/state/gputui/runs"  # in the home folder
# gputui deletes no log. It reminds the user of many folders, and makes none past the limit.
MANY, LIMIT = 1000, 10_000
REMOVE_OLD = f"find ~/{PARENT} -name status -mtime +30 -printf '%h\\0' | xargs -0 rm -r"

# The status is written a moment after the job has left /proc.
_READ_STATUS = f"""\
grep -qx version={VERSION} "$0/info" || exit
for pause in 0.1 0.2 0.7; do [ -s "$0/status" ] || sleep $pause; done; head -c 16 "$0/status"
"""


def new_path(home: str) -> str:
    """A path that no other launch has, even on a host that shares the home folder."""
    return posixpath.join(home, PARENT, f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}")


def log_path(folder: str) -> str:
    return f"{folder}/log"


async def read_exit_status(link: Link, folder: str) -> int | None:
    """The exit status of the launch that has this folder, or 128 + N if signal N ended it.

    It is None while the launch lives, and if the host went down first or the folder is gone.
    Raises a GputuiError if the host or its disk does not answer.
    """
    result = await link.run(Command(("timeout", "8", "sh", "-c", _READ_STATUS, folder)))
    match = None if result.exit_status else re.fullmatch(r"([0-9]{1,3})\n", result.output)
    return int(match[1]) if match else None
