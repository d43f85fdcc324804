"""Reads the start of a file, and tells text from other data."""

import codecs
import re
from typing import NamedTuple

from gputui.transfer.endpoints.endpoint import Endpoint
from gputui.transfer.types.failure import FailureReason

MAX_BYTES = 256_000
# Text may hold a bell, a backspace, tabs, line ends and colour codes, but not these.
_NOT_IN_TEXT = re.compile("[\0-\x06\x0e-\x1a\x1c-\x1f\udc80-\udcff]")
_UNDECODED = re.compile("[\udc80-\udcff]")
_MAX_ODD_SHARE = 0.1


class Preview(NamedTuple):
    text: str | None  # None for binary data
    size: int  # of the whole file


async def read(endpoint: Endpoint, path: str) -> Preview:
    """Opens only a regular file, because a pipe or a device may block, or lose what is read."""
    entry = await endpoint.stat_followed(path)
    if not entry.is_file:
        raise endpoint.error(FailureReason.NO_PREVIEW, path)
    data = await endpoint.read((path, 0, min(entry.size, MAX_BYTES))) if entry.size else b""
    return Preview(text_of(data, is_whole=entry.size <= MAX_BYTES), entry.size)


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
