"""Writes TensorBoard's event files, by the format's description."""

import struct

from gputui.probe.event_file import masked_crc


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def event(at, step, payload=b"loss"):
    """One record. As protobuf does, it leaves a step of 0 out."""
    body = b"\x09" + struct.pack("<d", at) + (b"\x10" + _varint(step) if step else b"")
    body += b"\x2a" + _varint(len(payload)) + payload
    length = struct.pack("<Q", len(body))
    return (
        length + struct.pack("<I", masked_crc(length)) + body + struct.pack("<I", masked_crc(body))
    )
