"""The kept file, in which a mirror saves the patterns of each .gitignore that it replaces.

They go on protecting what they ignored at the target, such as checkpoints. The file lies beside the
.gitignore, so that it counts after an interruption, and for a mirror from another machine.
"""

import codecs
from collections.abc import Sequence

from gputui.transfer.context import CopyContext
from gputui.transfer.endpoints.endpoint import Endpoint
from gputui.transfer.gitignore.repository import read_patterns
from gputui.transfer.gitignore.rules import KEPT_FILE, read_ignore_file
from gputui.transfer.types.entry import Entry
from gputui.transfer.types.failure import unless_fatal

# Begins each section. The number is the version of the format.
HEADER = b"# gputui-kept 1: a .gitignore that a mirror replaced. What it ignores is not deleted.\n"


async def read(endpoint: Endpoint, folder: str) -> bytes:
    return await read_patterns(endpoint, endpoint.paths.join(folder, KEPT_FILE), follow=False)


def sections(text: bytes) -> list[bytes]:
    return list(filter(None, text.split(HEADER)))


async def save(ctx: CopyContext, source: str, entry: Entry, folder: str) -> bool:
    """Saves a target folder's .gitignore before `source` replaces it, if a pattern would be lost.

    Returns whether the kept file was written.
    """
    # git too makes nothing of a file that it cannot read.
    old = await unless_fatal(read_ignore_file(ctx.target, folder)) or b""
    is_read = old and not entry.is_link
    new = await unless_fatal(read_patterns(ctx.source, source)) if is_read else None
    if covers(new or b"", old):
        return False
    section = old.removeprefix(codecs.BOM_UTF8).removesuffix(b"\n") + b"\n"
    if section in sections(text := await read(ctx.target, folder)):
        return False
    await _write(ctx, folder, (text and text.removesuffix(b"\n") + b"\n") + HEADER + section)
    return True


async def keep_only(ctx: CopyContext, folder: str, text: bytes, wanted: Sequence[bytes]) -> None:
    """Drops the other sections of a kept file. One of a later version stays as it is."""
    if not text.startswith(HEADER) or list(wanted) == sections(text):
        return
    if wanted:
        await _write(ctx, folder, b"".join(HEADER + section for section in wanted))
    else:
        await ctx.target.remove(ctx.target.paths.join(folder, KEPT_FILE))


def covers(new: bytes, old: bytes) -> bool:
    """Whether the new text surely ignores all that the old one does: it has only gained rules."""
    had = _patterns(old)
    known = set(had)
    return not had or had == [p for p in _patterns(new) if p in known or p.startswith(b"!")]


def _patterns(text: bytes) -> list[bytes]:
    lines = (line.removesuffix(b"\r") for line in text.removeprefix(codecs.BOM_UTF8).split(b"\n"))
    return [line for line in lines if line and not line.startswith(b"#")]


async def _write(ctx: CopyContext, folder: str, text: bytes) -> None:
    dst = ctx.target
    with ctx.trial_paths(folder) as new_path:
        await dst.write_new(partial := new_path(), text)
        await dst.rename(partial, dst.paths.join(folder, KEPT_FILE))
