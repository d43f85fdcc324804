"""A FUSE file system with one file, `train.log`, that can be written and read.

It runs on a test server, with /dev/fuse as descriptor 3. While the file given as its argument
exists, it takes requests and answers none, so that not even SIGKILL ends those who wait.
"""

import errno
import os
import struct
import sys
import time

LOOKUP, FORGET, GETATTR, SETATTR, OPEN, READ, WRITE, RELEASE = 1, 2, 3, 4, 14, 15, 16, 18
INIT, INTERRUPT, BATCH_FORGET = 26, 36, 42
ROOT, LOG, DIRECT_IO = 1, 2, 1
content, held = bytearray(), []


def attributes(node):
    mode, now = 0o40777 if node == ROOT else 0o100666, int(time.time()) + 1
    return struct.pack("6Q10I", node, len(content), 0, now, now, now, 0, 0, 0, mode, 1, *[0] * 5)


def reply(code, node, body):
    if code == INIT:
        return struct.pack("4I2HI", 7, 22, 0, 0, 0, 0, 4096)
    if code == LOOKUP and body.startswith(b"train.log\0"):
        return struct.pack("4Q2I", LOG, 0, 0, 0, 0, 0) + attributes(LOG)
    if code in (GETATTR, SETATTR):
        return struct.pack("Q2I", 0, 0, 0) + attributes(node)
    if code == READ:
        _, offset, size = struct.unpack_from("2QI", body)
        return bytes(content[offset : offset + size])
    if code == WRITE:
        content.extend(body[40:])
        return struct.pack("2I", len(body) - 40, 0)
    return {OPEN: struct.pack("Q2I", 0, DIRECT_IO, 0), RELEASE: b""}.get(code)


while True:
    held.append(os.read(3, 1 << 17))
    while held and not os.path.exists(sys.argv[1]):
        request = held.pop(0)
        _, code, unique, node = struct.unpack_from("2I2Q", request)
        if code not in (FORGET, BATCH_FORGET, INTERRUPT):
            answer = reply(code, node, request[40:])
            error = 0 if answer is not None else errno.ENOENT if code == LOOKUP else errno.ENOSYS
            answer = answer or b""
            os.write(3, struct.pack("IiQ", 16 + len(answer), -error, unique) + answer)
