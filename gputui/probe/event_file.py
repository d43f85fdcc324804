"""Reads the times and steps in a part of a TensorBoard event file.

The file is a row of TFRecords: 8 bytes of length, their checksum, an Event in protobuf, and its
checksum. An Event begins with its time (field 1, a double) and its step (field 2, a varint).
"""

import functools
import re
import struct
from typing import List

from .files import Json

MAX_STEPS = 32
STEP_JSON_BYTES = 60
# From the length's upper bytes on. So a part may begin anywhere, also within an image.
_RECORD = re.compile(rb"(?s)\0\0\0\0(.{4})\x09(.{8})\x10([\x80-\xff]{0,8}[\0-\x7f])")
_CASTAGNOLI, _MASK_DELTA = 0x82F63B78, 0xA282EAD8


@functools.lru_cache(maxsize=256)
def masked_crc(data: bytes) -> int:
    """TFRecord's checksum: CRC-32C, rotated and offset."""
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ _CASTAGNOLI * (crc & 1)
    crc ^= 0xFFFFFFFF
    return ((crc >> 15 | crc << 17) + _MASK_DELTA) & 0xFFFFFFFF


def steps_in(data: bytes) -> List[Json]:
    """The last steps, oldest first. Of a step's records in a row, only the first counts."""
    steps: List[Json] = []
    for record in _RECORD.finditer(data, 4):
        checksum, at, varint = record.groups()
        length = data[record.start() - 4 : record.start() + 4]
        if masked_crc(length) == int.from_bytes(checksum, "little"):
            step = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(varint))
            (time,) = struct.unpack("<d", at)
            if 0 < time < 1e11 and not (steps and steps[-1]["step"] == step):
                steps.append({"step": step, "at": round(time, 4)})
    return steps[-MAX_STEPS:]
