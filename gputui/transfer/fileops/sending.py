"""The sender: a helper on the source that passes file data to a helper on the target.

The client still decides everything. The answer to a request that was passed on is a pair: the
sender's own answer, and the target's. The rules in files.py apply.
"""

import _thread
import json
import os
import select
import struct
import subprocess
import time

from gputui.transfer.fileops import compression, files, serve

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import IO

    from gputui.transfer.fileops.compression import BlockSizes
    from gputui.transfer.fileops.files import Data, Read, Write

_HEADER = struct.Struct(">IBI")
_REQUEST = 200
_SET_PIPE_SIZE = 1031
_KEPT_STDERR_BYTES = 4096
# With any of these, ssh could ask for a passphrase in a window.
_ASKING_VARIABLES = ("DISPLAY", "WAYLAND_DISPLAY", "SSH_ASKPASS", "SSH_ASKPASS_REQUIRE")


def _start(
    command: "list[str]", variables: "dict[str, str] | None" = None
) -> "subprocess.Popen[bytes]":
    """Starts a program that has no way to ask a question."""
    environment = dict(variables or {})
    for name, value in os.environ.items():
        # ssh reads its environment as its known_hosts, where no other variable may add a line.
        if name not in _ASKING_VARIABLES and "\n" not in value:
            environment.setdefault(name, value)
    pipe = subprocess.PIPE
    return subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment, start_new_session=True
    )


def _output(*command: str) -> str:
    """Returns what a program prints, or nothing if it fails."""
    try:
        process = _start(list(command))
    except OSError:
        return ""
    output = process.communicate()[0]
    return "" if process.returncode else os.fsdecode(output)


def _settings(destination: "list[str]") -> "list[list[str]]":
    """Returns those of ssh's settings for a destination that say where to go and with which key."""
    pairs = [line.split(" ", 1) for line in _output("ssh", "-G", *destination).splitlines()]
    return [pair for pair in pairs if pair[0] in ("hostname", "port", "identityfile")]


class Receiver:
    """The process, usually ssh, through which the target's helper is reached."""

    def __init__(self, command: "list[str]", variables: "dict[str, str]") -> None:
        import fcntl

        self.process = process = _start(command, variables)
        assert process.stdin and process.stdout and process.stderr
        self._requests, self._replies = process.stdin.fileno(), process.stdout
        self._stderr = b""
        self._reading_stderr = _thread.allocate_lock()
        self._reading_stderr.acquire()
        _thread.start_new_thread(self._drain, (process.stderr,))
        try:  # noqa: SIM105 (contextlib is slow to import)
            fcntl.fcntl(self._requests, _SET_PIPE_SIZE, 1 << 20)
        except OSError:
            pass

    def greet(self, greeting: "Data", marker: bytes, cue: bytes) -> bool:
        """Sends the helper's program, and again on the cue. Returns whether it has started."""
        try:
            self._write(greeting)
        except BrokenPipeError:
            return False
        seen = b""
        while seen != marker:  # a login script may print before it
            byte = self._replies.read(1)
            if not byte:
                return False
            seen = (seen + byte)[-len(marker) :]
            if seen == cue:
                return self.greet(b"\n" + cue + b"\n" + greeting, marker, b"")
        return len(self._replies.read(_HEADER.size)) == _HEADER.size

    def last_words(self) -> "list[object]":
        """Waits for the process to end, and returns its exit status and the end of its stderr."""
        status = self.process.wait()
        self._reading_stderr.acquire(timeout=1)
        return [status, self._stderr.decode("utf-8", "replace")]

    def send(self, request_id: int, request: "Sequence[object]", data: "Data" = b"") -> None:
        text = os.fsencode(json.dumps(request, ensure_ascii=False, separators=(",", ":")))
        self._write(_HEADER.pack(5 + len(data) + len(text) + 4, _REQUEST, request_id))
        self._write(data)
        self._write(text + len(text).to_bytes(4, "big"))

    def receive(self) -> "tuple[int, object]":
        """Returns the next answer and the ID of its request. Raises if the helper has gone."""
        length, _, request_id = _HEADER.unpack(self._replies.read(_HEADER.size))
        return request_id, json.loads(os.fsdecode(self._replies.read(length - 5)[:-4]))

    def round_trip_s(self) -> float:
        began = time.monotonic()
        self.send(0, ["stat", "/"])
        self.receive()
        return time.monotonic() - began

    def _write(self, data: "Data") -> None:
        view = memoryview(data)
        while view:
            view = view[os.write(self._requests, view) :]

    def _drain(self, stderr: "IO[bytes]") -> None:
        for data in iter(lambda: os.read(stderr.fileno(), _KEPT_STDERR_BYTES), b""):
            self._stderr = (self._stderr + data)[-_KEPT_STDERR_BYTES:]
        self._reading_stderr.release()


class Sender(serve.Helper):
    """A helper that can also log in to the target and send files there."""

    def __init__(self) -> None:
        super().__init__()
        self._receiver: Receiver | None = None
        self._own_answers: dict[int, object] = {}
        # The base class holds its lock while a request waits for ssh, and replies must pass then.
        self._writing = _thread.allocate_lock()

    def serve(self) -> None:
        _thread.start_new_thread(self._then_exit, (self._wait_for_hang_up,))
        self._then_exit(super().serve)

    def _then_exit(self, job: "Callable[[], None]") -> None:
        """Runs a job. However that ends, ssh and this process end with it."""
        try:
            job()
        finally:
            if self._receiver:
                self._receiver.process.kill()
                self._receiver.process.wait()
            os._exit(0)

    def _wait_for_hang_up(self) -> None:
        """Returns when the client has gone. The main thread may be waiting for ssh just then."""
        pipes = select.poll()
        for pipe in (0, 1):
            pipes.register(pipe, 0)
        pipes.poll()

    def _reply(self, answer: object, blobs: "Sequence[Data]" = (), request_id: int = 0) -> None:
        with self._writing:
            super()._reply(answer, blobs, request_id)

    def _relay_replies(self) -> None:
        while self._receiver:
            request_id, answer = self._receiver.receive()
            self._reply([self._own_answers.pop(request_id), answer], request_id=request_id)

    def _pass_on(self, own: object, request: "Sequence[object]", data: "Data" = b"") -> None:
        assert self._receiver
        self._own_answers[self._id] = own
        self._exit_if_abandoned()
        self._receiver.send(self._id, request, data)

    def _pass_on_piece(
        self,
        own: object,
        request: "Sequence[object]",
        blobs: "Sequence[Data]",
        rate: "float | None",
    ) -> None:
        """Adds to our own answer how many bytes were sent, and how long it took to read them."""
        disk_s = time.perf_counter() - self._began
        sizes: BlockSizes = ()
        if rate and compression.are_promising(blobs):
            blobs, sizes = self._compressor.compress(blobs, rate)
        data = b"".join(blobs)
        self._pass_on([own, len(data), disk_s], ["piece", sizes, None, *request], data)

    def do_knows(self, alias: str) -> None:
        """Tells whether the ssh config of this machine has an address or a key for a name."""
        stranger = "gputui-unknown-host"
        usual = [[key, alias.lower() if v == stranger else v] for key, v in _settings([stranger])]
        self._reply([_settings(["--", alias]) != usual, None])

    def do_public_key(self, destination: "list[str]") -> None:
        """Gives the first public key that ssh can use there without a passphrase, or nothing."""
        import pwd

        paths = [value for key, value in _settings(destination) if key == "identityfile"]
        # ssh takes the home from the user database, and not from $HOME.
        home = pwd.getpwuid(os.getuid()).pw_dir
        paths = [home + path[1:] if path.startswith("~/") else path for path in paths]
        usable = filter(os.path.isfile, paths)
        keys = (_output("ssh-keygen", "-y", "-P", "", "-f", path) for path in usable)
        self._reply([next(filter(None, keys), ""), None])

    def do_connect(
        self, command: "list[str]", variables: "dict[str, str]", marker: str, cue: str
    ) -> None:
        """Starts the target's helper from the request's data.

        The result is the round trip to it in seconds, or else the command's exit status and stderr.
        """
        try:
            self._receiver = receiver = Receiver(command, variables)
        except OSError as error:
            return self._reply([[None, error.strerror], None])
        if not receiver.greet(self._data, marker.encode(), cue.encode()):
            return self._reply([receiver.last_words(), None])
        self._reply([min(receiver.round_trip_s(), receiver.round_trip_s()), None])
        _thread.start_new_thread(self._then_exit, (self._relay_replies,))
        return None

    def do_pass_on(self, *request: object) -> None:
        self._pass_on(None, request)

    def do_send_range(
        self, read: "Read", partial: str, offset: int, count: int, rate: "float | None"
    ) -> None:
        """With the rate of the link to the target, the data may be compressed."""
        self._began = time.perf_counter()
        data, fault = files.read_range(read, offset, count)
        if fault:
            return self._reply([[fault, 0, 0], [None, (), 0]])
        return self._pass_on_piece(None, ["write_range", partial, offset], [data], rate)

    def do_send_files(
        self, reads: "list[Read]", writes: "list[Write]", tag: str, rate: "float | None"
    ) -> None:
        """Stages those files at the target that could be read."""
        self._began = time.perf_counter()
        blobs, faults = files.read_files(reads)
        good = [index for index in range(len(reads)) if index not in faults]
        sizes = [len(blobs[index]) for index in good]
        request = ["stage_files", [writes[index] for index in good], sizes, tag]
        self._pass_on_piece([sum(sizes), list(faults.items())], request, blobs, rate)


def main(marker: bytes) -> None:
    serve.main(marker, Sender)
