"""Zstandard on this machine. The helper's side is fileops/system_zstd.py."""

import sys

from gputui.transfer.fileops.compression import BLOCK_BYTES, Codec
from gputui.transfer.fileops.system_zstd import SystemZstd
from gputui.transfer.types.data_io import Data

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


class Zstd(Codec):
    name, levels = SystemZstd.name, SystemZstd.levels

    def compress(self, plain: memoryview, level: int) -> Data:
        parameter = zstd.CompressionParameter
        return zstd.compress(
            plain, options={parameter.compression_level: level, parameter.checksum_flag: 1}
        )

    def decompress(self, block: memoryview, size: int) -> Data | None:
        # A frame names the memory that it needs, and a server could name any amount.
        limit = zstd.DecompressionParameter.window_log_max
        stream = zstd.ZstdDecompressor(options={limit: BLOCK_BYTES.bit_length()})
        try:
            plain = stream.decompress(block, size + 1)
        except zstd.ZstdError:
            return None
        return plain if len(plain) == size and stream.eof and not stream.unused_data else None
