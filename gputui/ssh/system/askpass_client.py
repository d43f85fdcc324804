"""The program that ssh runs to ask a question. It passes the question to gputui.

It imports nothing of gputui, so that it starts quickly.
"""

import os
import socket
import sys

VARIABLE = "GPUTUI_ASKPASS"  # a port on loopback, and the token that gputui wants there


def main() -> int:
    port, token = os.environ[VARIABLE].split()
    words = token, os.environ.get("SSH_ASKPASS_PROMPT", ""), " ".join(sys.argv[1:])
    try:
        with socket.create_connection(("127.0.0.1", int(port))) as connection:
            connection.sendall(b"".join(os.fsencode(word) + b"\0" for word in words))
            answer = connection.makefile("rb").readline()
    except OSError:
        return 1
    sys.stdout.buffer.write(answer)
    return 0 if answer else 1


if __name__ == "__main__":
    sys.exit(main())
