"""Who is at the other end of a Unix socket: the kernel's sock_diag, as `ss -x` uses it."""

import os
import socket
import struct
from typing import Dict, List, Optional

from .procfs import Files

_NETLINK_SOCK_DIAG, _BY_FAMILY, _REQUEST_DUMP = 4, 20, 0x301
_ERROR, _DONE = 2, 3
_ALL_STATES, _SHOW_PEER, _PEER = 0xFFFFFFFF, 4, 2
_HEADER = struct.Struct("=IHHII")


def _peers() -> Dict[int, int]:
    request = struct.pack("=BBHIIIII", socket.AF_UNIX, 0, 0, _ALL_STATES, 0, _SHOW_PEER, 0, 0)
    peers: Dict[int, int] = {}
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_SOCK_DIAG) as kernel:
        kernel.settimeout(2)
        size = _HEADER.size + len(request)
        kernel.send(_HEADER.pack(size, _BY_FAMILY, _REQUEST_DUMP, 1, 0) + request)
        while True:
            data, at = kernel.recv(1 << 16), 0
            while at < len(data):
                size, kind = _HEADER.unpack_from(data, at)[:2]
                if kind == _DONE and not any(data[at + _HEADER.size : at + size]):
                    return peers
                if kind in (_DONE, _ERROR):
                    raise OSError("the kernel has no unix_diag")
                # A 16-byte record, then attributes; the peer comes first when there is one.
                if size >= _HEADER.size + 24:
                    inode, attribute, peer = struct.unpack_from("=4xI10xHI", data, at + 16)
                    if attribute == _PEER:
                        peers[inode] = peer
                at += (size + 3) & ~3


def processes_connected_to(files: Files, inodes: List[int]) -> Optional[List[int]]:
    """Among the processes whose descriptors we may read; None if the kernel will not say."""
    if not inodes:
        return []
    try:
        peers = _peers()
    except OSError:
        return None
    wanted = {f"socket:[{peers[inode]}]" for inode in inodes if peers.get(inode)}
    pids = [int(entry) for entry in os.listdir("/proc") if entry.isdigit()] if wanted else []
    return sorted(pid for pid in pids if wanted.intersection(files.open_files(pid)))
