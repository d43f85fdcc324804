"""Turns the bytes of a user's text file into text, however their editor saved it."""

import math

_ENCODINGS = ["utf_8", "utf_16", "gb18030"]
_UTF_16_WITHOUT_A_MARK = ["utf_16_le", "utf_16_be"]


def decode(data: bytes) -> str:
    """The text in UTF-8, UTF-16 or GBK data, without a byte order mark.

    In any other data, a byte that is not UTF-8 becomes a surrogate, so that nothing is lost.
    """
    if data.isascii() and b"\0" not in data[:2]:
        return data.decode()
    from charset_normalizer import from_bytes  # late: it is slow, and most files are ASCII

    # The library's scores are made for prose. In a config file they would reject punctuation as
    # noise, take ASCII for UTF-16 without a mark, and take the UTF-8 "é" for the GBK "茅".
    encodings = _UTF_16_WITHOUT_A_MARK if b"\0" in data[:2] else _ENCODINGS
    matches = from_bytes(
        data, cp_isolation=encodings, threshold=math.inf, preemptive_behaviour=False
    )
    best = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
    return str(best) if best else data.decode("utf-8-sig", "surrogateescape")
