"""The log that --debug writes. Without that flag this module is not even imported."""

import contextlib
import importlib.metadata
import logging
import os
import platform
import re
import sys
import time
from collections.abc import Iterator, Sequence
from logging.handlers import RotatingFileHandler
from pathlib import Path

from gputui import __version__
from gputui.i18n.text import _, printable
from gputui.masking import mask, mask_words
from gputui.storage.records import unwritable
from gputui.storage.store import Store

MAX_BYTES = 2 << 20  # and as much again in the file before it
_KEPT_FILES = 10
_LONGEST_LINE = 2000
_LIBRARIES = ("asyncssh", "paramiko", "cryptography", "textual", "nvidia-ml-py")
# asyncssh has three levels within DEBUG. It stays at the first; only the third shows packets.
_LEVELS = {"gputui": logging.DEBUG, "asyncssh": logging.DEBUG, "asyncssh.sftp": logging.INFO}

_log = logging.getLogger(__name__)


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        lines = [f"{self.formatTime(record)} {record.name}: {record.getMessage()}"]
        if record.exc_info:
            lines += [f"  {line}" for line in self.formatException(record.exc_info).split("\n")]
        return "\n".join(map(_harmless, lines))


def _harmless(line: str) -> str:
    return printable(mask(line)[:_LONGEST_LINE])


class _File(RotatingFileHandler):
    def __init__(self, path: Path) -> None:
        path.touch(0o600)
        super().__init__(path, maxBytes=MAX_BYTES, backupCount=1, encoding="utf-8")
        self.setFormatter(_Formatter())

    def doRollover(self) -> None:
        super().doRollover()
        os.chmod(self.baseFilename, 0o600)

    def handleError(self, record: logging.LogRecord) -> None:
        """A full disk must not put a traceback on the app's screen."""


def _open() -> _File:
    journals = Store.of_this_user().journals
    assert journals
    folder = journals.with_name("debug")
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        for old in sorted(folder.glob("gputui-*.log*"))[: 1 - _KEPT_FILES]:
            with contextlib.suppress(OSError):
                old.unlink()
        return _File(folder / f"gputui-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.log")
    except OSError as error:
        raise unwritable(folder, error) from error


def _without_ssh_values(words: Sequence[str]) -> Iterator[str]:
    """An ssh option may hold a password, as a ProxyCommand with sshpass does."""
    for before, word in zip(["", *words], words, strict=False):
        if re.fullmatch(r"-[A-Za-z0-9]*o", before) or re.match(r"-[A-Za-z0-9]*o.", word):
            word = re.sub(r"(?s)(?<=\w\w)[\s=].*", "=...", word)
        yield word


def _version(library: str) -> str:
    try:
        return f"{library} {importlib.metadata.version(library)}"
    except importlib.metadata.PackageNotFoundError:
        return f"{library} missing"


@contextlib.contextmanager
def writing(program: str, words: Sequence[str]) -> Iterator[None]:
    file = _open()
    announcement = _("The debug log is {path}").format(path=printable(file.baseFilename))
    with contextlib.suppress(OSError):
        print(f"{program}: {announcement}", file=sys.stderr, flush=True)
    logging.root.addHandler(file)
    for name, level in _LEVELS.items():
        logging.getLogger(name).setLevel(level)
    _log.info("gputui %s, Python %s, %s", __version__, sys.version.split()[0], platform.platform())
    _log.info("%s", ", ".join(map(_version, _LIBRARIES)))
    _log.info("TERM=%s, output in %s", os.environ.get("TERM"), sys.stdout.encoding)
    _log.info("%s", mask_words([program, *_without_ssh_values(words)]))
    try:
        yield
    except BaseException as error:
        _log.info("ended by %s", type(error).__name__, exc_info=isinstance(error, Exception))
        raise
    else:
        _log.info("ended")
    finally:
        logging.root.removeHandler(file)
        for name in _LEVELS:
            logging.getLogger(name).setLevel(logging.NOTSET)
        with contextlib.suppress(OSError):
            file.close()
