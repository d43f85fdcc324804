"""Reads the start of a file, and tells text from other data."""

import asyncio
import codecs
import re
from typing import NamedTuple

from gputui.transfer.endpoints.endpoint import Endpoint
from gputui.transfer.endpoints.helper.messages import failure_of
from gputui.transfer.endpoints.remote import RemoteEndpoint
from gputui.transfer.fileops import files
from gputui.transfer.types.data_io import Read
from gputui.transfer.types.failure import FailureReason, TransferError

MAX_BYTES = 256_000
# Text may hold a bell, a backspace, tabs, line ends and colour codes, but not these.
_NOT_IN_TEXT = re.compile("[\0-\x06\x0e-\x1a\x1c-\x1f]")
_UNDECODED = re.compile("[\udc80-\udcff]")
_MAX_ODD_SHARE = 0.02  # random bytes have 9%


class Preview(NamedTuple):
    text: str | None  # None for binary data
    size: int  # of the whole file


async def read(endpoint: Endpoint, path: str) -> Preview:
    """Opens only a regular file, because a pipe or a device may block, or lose what is read."""
    entry = await endpoint.stat_followed(path)
    if not entry.is_file:
        raise endpoint.error(FailureReason.NO_PREVIEW, path)
    data = await _start_of(endpoint, (path, min(entry.size, MAX_BYTES), files.MAY_GROW))
    size = entry.size if entry.size > MAX_BYTES else len(data)
    return Preview(text_of(data[:MAX_BYTES], is_whole=size <= MAX_BYTES), size)


async def _start_of(endpoint: Endpoint, wanted: Read) -> bytes:
    """Unlike `endpoint.read`, it can read the files of /proc and /sys, whose sizes are untrue."""
    if isinstance(endpoint, RemoteEndpoint):
        sftp = (await endpoint.connected()).sftp
        return await sftp.run(sftp.io.reader.read_whole(wanted))
    (data,), faults = await asyncio.to_thread(files.read_files, [wanted])
    if faults:
        raise TransferError.of(failure_of(faults[0]))
    return data


def text_of(data: bytes, *, is_whole: bool) -> str | None:
    """Decodes UTF-8, GBK, or UTF-16 with a byte order mark. Returns None for binary data."""

    def decoded(encoding: str, errors: str) -> str:
        # Unless `is_whole`, this leaves out a character that was cut in two.
        return codecs.getincrementaldecoder(encoding)(errors).decode(data, is_whole)

    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = decoded("utf-16", "replace")
    else:
        text = decoded("utf-8-sig", "surrogateescape")
        undecoded = len(_UNDECODED.findall(text))
        good = len(text) - len(text.encode("ascii", "ignore")) - undecoded
        if undecoded > good / 2:  # one stray byte does not make a UTF-8 log GBK
            as_gbk = decoded("gb18030", "surrogateescape")
            text = as_gbk if 10 * len(_UNDECODED.findall(as_gbk)) < undecoded else text
    is_binary = "\0" in text or len(_NOT_IN_TEXT.findall(text)) > _MAX_ODD_SHARE * len(text) + 1
    return None if is_binary else text
