"""The folder on the server that holds one launch's log and exit status."""

import posixpath
import secrets
import time

VERSION = 1
PARENT = ".local/state/gputui/runs"  # in the home folder
# gputui deletes no log. It reminds the user of many folders, and makes none past the limit.
MANY, LIMIT = 1000, 10_000
REMOVE_OLD = f"find ~/{PARENT} -name status -mtime +30 -printf '%h\\0' | xargs -0 rm -r"


def new_path(home: str) -> str:
    """A path that no other launch has, even on a host that shares the home folder."""
    return posixpath.join(home, PARENT, f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}")


def log_path(folder: str) -> str:
    return f"{folder}/log"
