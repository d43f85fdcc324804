"""Compresses the pieces of a copy, as far as the link leaves time for it.

A piece is a range or a batch. It is cut into blocks, and each block travels either as it is or as
one compressed stream. This is part of the helper, so the rules in files.py apply.
"""

import bisect
import itertools
import time

try:
    import zlib
except ImportError:  # a Python that was built from source may lack it
    IS_AVAILABLE = False
else:
    IS_AVAILABLE = True

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from gputui.transfer.fileops.files import Data

    # The size of each block as it travels, and its real size. They are equal if it is not
    # compressed. A piece with no compressed block has no sizes.
    BlockSizes = Sequence[Sequence[int]]

BLOCK_BYTES = 1 << 20
# A slow processor gets smaller blocks, so that none keeps the link waiting for longer than this.
_MIN_BLOCK_BYTES, _BLOCK_S = 32 << 10, 0.02
MAX_PIECE_BYTES = 8 << 20
_MIN_PIECE_BYTES = 4096
_SAMPLE_SPOTS, _SPOT_BYTES = 8, 512
# Text shrinks to about half in so small a sample. Weights in bfloat16 stay above this, and they
# compress too slowly to be worth it.
_MAX_SAMPLE_RATIO = 0.75
# For each effort, the part of a block's time on the link that may be spent on compressing. It is
# under 1, so that the measured rate can rise if the link is faster than we think. Once blocks must
# go uncompressed the processor is the limit, and the small part lets that rate rise quickly.
_SHARES = (0.45, 0.9, 0.8, 0.6)
# More credit than this would leave the link idle while it is spent.
_MAX_CREDIT_S = 0.05
# The credit from which effort 1, 2 and 3 is used. Effort 0 sends a block as it is.
_EFFORT_CREDITS_S = (-0.04, 0.01, 0.035)


class Codec:
    """A format for blocks. This one is zlib, which nearly every Python has."""

    name = "zlib"
    levels = (1, 4, 6)  # for effort 1, 2 and 3

    def compress(self, plain: memoryview, level: int) -> "Data":
        return zlib.compress(plain, level)

    def decompress(self, block: memoryview, size: int) -> "Data | None":
        """Returns None unless the block is whole and has that size. It never holds more."""
        stream = zlib.decompressobj()
        try:
            plain = stream.decompress(block, size + 1)
        except zlib.error:
            return None
        return plain if len(plain) == size and stream.eof and not stream.unused_data else None


def is_promising(read_at: "Callable[[int, int], Data]", size: int) -> bool:
    """Whether samples from all over a piece compress well. `read_at` takes offset and count."""
    if not (IS_AVAILABLE and _MIN_PIECE_BYTES <= size <= MAX_PIECE_BYTES):
        return False
    step = size // _SAMPLE_SPOTS
    sample = b"".join([read_at(spot * step, _SPOT_BYTES) for spot in range(_SAMPLE_SPOTS)])
    return len(zlib.compress(sample, 1)) < _MAX_SAMPLE_RATIO * len(sample)


def are_promising(blobs: "Sequence[Data]") -> bool:
    """Like `is_promising`, for a piece that is made of these parts."""
    starts = [0, *itertools.accumulate(map(len, blobs))]

    def read_at(offset: int, count: int) -> "Data":
        parts, index = [], bisect.bisect(starts, offset) - 1
        offset -= starts[index]
        while count and index < len(blobs):
            parts.append(blobs[index][offset : offset + count])
            index, offset, count = index + 1, 0, count - len(parts[-1])
        return b"".join(parts)

    return is_promising(read_at, starts[-1])


class Compressor:
    """Compresses for one connection, and never takes longer than the link needs for the result.

    Each block earns the time that it will spend on the link as credit, and compressing spends that.
    So a slow link gets a high level, and a slow or busy processor sends blocks as they are.
    """

    def __init__(self, codec: Codec, clock: "Callable[[], float]" = time.perf_counter) -> None:
        self.codec = codec
        self._clock = clock
        self._credit_s = 0.0
        self._block_bytes = _MIN_BLOCK_BYTES

    def compress(
        self, blobs: "Sequence[Data]", link_bytes_per_s: float
    ) -> "tuple[Sequence[Data], BlockSizes]":
        """Returns the blocks to send for a piece that is made of `blobs`, and their sizes."""
        piece = memoryview(blobs[0] if len(blobs) == 1 else b"".join(blobs))
        blocks, sizes, start = [], [], 0
        while start < len(piece):
            plain = piece[start : start + self._block_bytes]
            start += len(plain)
            blocks.append(self._block(plain, link_bytes_per_s))
            sizes.append((len(blocks[-1]), len(plain)))
        return blocks, sizes if sum(map(len, blocks)) < len(piece) else []

    def _block(self, plain: memoryview, link_bytes_per_s: float) -> "Data":
        effort = bisect.bisect(_EFFORT_CREDITS_S, self._credit_s)
        began = self._clock()
        block = self.codec.compress(plain, self.codec.levels[effort - 1]) if effort else plain
        spent_s = self._clock() - began
        if effort:
            in_time = int(len(plain) * _BLOCK_S / max(spent_s, 1e-6))
            self._block_bytes = min(max(in_time, _MIN_BLOCK_BYTES), BLOCK_BYTES)
        if len(block) >= len(plain):
            block = plain
        earned_s = len(block) / link_bytes_per_s * _SHARES[effort]
        self._credit_s = min(self._credit_s + earned_s - spent_s, _MAX_CREDIT_S)
        return block


def decompress(codec: Codec, data: memoryview, sizes: "BlockSizes") -> memoryview:
    """Returns the piece that was sent as `data`.

    Raises ValueError if a block is damaged or is not of its stated size. It never holds more than
    that size, whatever the block would grow to.
    """
    if not sizes:
        return data
    if not all(0 < sent <= size <= BLOCK_BYTES for sent, size in sizes):
        raise ValueError("a compressed block has an impossible size")
    if sum(sent for sent, _ in sizes) != len(data) or sum(n for _, n in sizes) > MAX_PIECE_BYTES:
        raise ValueError("a compressed piece has an impossible size")
    blocks, start = [], 0
    for sent, size in sizes:
        block = data[start : start + sent]
        plain = block if sent == size else codec.decompress(block, size)
        if plain is None:
            raise ValueError("a compressed block is damaged, or is not of its stated size")
        blocks.append(plain)
        start += sent
    return memoryview(b"".join(blocks))
