"""The main loop of a worker. It exits when stdin closes, so it never outlives its parent."""

import os
import sys
import threading
from functools import partial as bind
from typing import NoReturn

from gputui.transfer.worker import messages
from gputui.transfer.worker.connection import Connection


class Worker:
    """Passes the messages on stdin to its connections, each of which has its own threads."""

    def __init__(self) -> None:
        self._connections: dict[int, Connection] = {}
        self._sending = threading.Lock()

    def run(self) -> NoReturn:
        try:
            while True:
                number, message = messages.read(sys.stdin.buffer)
                if isinstance(message, messages.LoginOrder):
                    self._connections[number] = Connection(message, bind(self._send, number))
                elif connection := self._connections.get(number):
                    connection.deliver(message)
        finally:
            for connection in list(self._connections.values()):
                connection.lock.acquire()  # never released, so that no file is touched after this
            os._exit(0)

    def _send(self, number: int, message: object) -> None:
        if isinstance(message, str):
            self._connections.pop(number, None)
        with self._sending:
            sys.stdout.buffer.write(messages.pack((number, message)))
            sys.stdout.buffer.flush()
