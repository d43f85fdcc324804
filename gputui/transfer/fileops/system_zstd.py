"""Zstandard for the helper, through the system's library, since the helper can install nothing.

The rules in files.py apply.
"""

from gputui.transfer.fileops.compression import Codec

TYPE_CHECKING = False
if TYPE_CHECKING:
    from gputui.transfer.fileops.files import Data

# These parameters of zstd.h have been stable since 1.4, which brought ZSTD_compress2.
_COMPRESSION_LEVEL, _CHECKSUM_FLAG = 100, 201


class SystemZstd(Codec):
    """Raises ImportError, OSError or AttributeError if this machine lacks what it needs."""

    name = "zstd"
    levels = (1, 5, 7)

    def __init__(self) -> None:
        import ctypes

        self._new_buffer = ctypes.create_string_buffer
        self._library = library = ctypes.CDLL("libzstd.so.1")
        pointer, size, number = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
        library.ZSTD_createCCtx.restype = pointer
        library.ZSTD_CCtx_setParameter.argtypes = [pointer, number, number]
        library.ZSTD_compress2.argtypes = [pointer, pointer, size, pointer, size]
        library.ZSTD_decompress.argtypes = [pointer, size, pointer, size]
        library.ZSTD_compress2.restype = library.ZSTD_decompress.restype = size
        self._context = library.ZSTD_createCCtx()
        library.ZSTD_CCtx_setParameter(self._context, _CHECKSUM_FLAG, 1)

    def compress(self, plain: memoryview, level: int) -> "Data":
        room, library = self._new_buffer(len(plain)), self._library
        library.ZSTD_CCtx_setParameter(self._context, _COMPRESSION_LEVEL, level)
        count = library.ZSTD_compress2(self._context, room, len(room), bytes(plain), len(plain))
        # An error is a huge number. The usual one is that the block would grow.
        return memoryview(room).cast("B")[:count] if count < len(plain) else plain

    def decompress(self, block: memoryview, size: int) -> "Data | None":
        room = self._new_buffer(size)
        count = self._library.ZSTD_decompress(room, size, bytes(block), len(block))
        return memoryview(room).cast("B") if count == size else None
