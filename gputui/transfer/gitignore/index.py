"""Reads the paths in git's index, of versions 2 to 4. See gitformat-index(5)."""

import struct
from typing import NamedTuple

_STAT_BYTES = 40
_EXTENDED_FLAG = 0x4000


class Index(NamedTuple):
    paths: list[bytes]
    shared: str | None = None  # a split index has most paths in the file of this name
    deleted: bytes = b""  # a bitmap of the paths there that no longer count

    def merged_with(self, shared: "Index") -> list[bytes]:
        deleted = _set_bits(self.deleted, len(shared.paths))
        kept = [path for place, path in enumerate(shared.paths) if place not in deleted]
        return kept + [path for path in self.paths if path]


def parse(data: bytes, hash_bytes: int) -> Index:
    """Raises ValueError for a damaged index, or one of an unknown version."""
    try:
        return _parse(data, hash_bytes)
    except (struct.error, IndexError) as error:
        raise ValueError("cut short") from error


def _parse(data: bytes, hash_bytes: int) -> Index:
    signature, version, count = struct.unpack_from(">4sII", data)
    if signature != b"DIRC" or version not in (2, 3, 4):
        raise ValueError("unknown format")
    paths, path, at = [], b"", 12
    for _ in range(count):
        (flags,) = struct.unpack_from(">H", data, at + _STAT_BYTES + hash_bytes)
        start = at + _STAT_BYTES + hash_bytes + (4 if flags & _EXTENDED_FLAG else 2)
        if version == 4:  # each path is stored as a change to the end of the one before
            cut, start = _varint(data, start)
            end = data.index(b"\0", start)
            path, at = path[: len(path) - cut] + data[start:end], end + 1
        else:
            end = data.index(b"\0", start)
            path, at = data[start:end], at + (end - at + 8) // 8 * 8
        if min(len(path), 0xFFF) != flags & 0xFFF or len(path) > 0x8000:
            raise ValueError("wrong length of a path")
        paths.append(path)
    index = Index(paths)
    while at < len(data) - hash_bytes:
        name, size = struct.unpack_from(">4sI", data, at)
        body, at = data[at + 8 : at + 8 + size], at + 8 + size
        if name == b"link" and any(body[:hash_bytes]):
            index = Index(paths, f"sharedindex.{body[:hash_bytes].hex()}", body[hash_bytes:])
    if at != len(data) - hash_bytes:
        raise ValueError("cut short")
    return index


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = -1
    for end in range(at, at + 5):
        value = (value + 1) << 7 | data[end] & 0x7F
        if not data[end] & 0x80:
            return value, end + 1
    raise ValueError("wrong length of a path")


def _set_bits(bitmap: bytes, limit: int) -> set[int]:
    """Decodes an EWAH bitmap, in which each run of equal words is followed by literal words."""
    count = min(int.from_bytes(bitmap[4:8]), len(bitmap) // 8)
    words = (int.from_bytes(bitmap[8 + 8 * n : 16 + 8 * n]) for n in range(count))
    bits, place = set[int](), 0
    for marker in words:
        end = place + 64 * (marker >> 1 & 0xFFFFFFFF)
        if marker & 1:
            bits.update(range(place, min(end, limit)))
        place = end
        for _, word in zip(range(marker >> 33), words, strict=False):
            bits.update(place + bit for bit in range(64) if word >> bit & 1)
            place += 64
    return bits
