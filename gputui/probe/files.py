"""How the readers access a host. If it has no Python, they run on the client with CopiedFiles."""

import os
import signal
import subprocess
from typing import Any, Callable, Dict, List, Optional, Sequence, Union

PROGRAM_TIMEOUT_S = 3
O_PATH = 0o10000000  # names a file without opening it. Conda's older Pythons lack it

Json = Dict[str, Any]


def _encode(path: str) -> bytes:
    return path.encode("utf-8", "surrogateescape")


def _decode(data: Union[bytes, bytearray]) -> str:
    return data.decode("utf-8", "surrogateescape")


def _attempt(call: Callable[[bytes], Any], path: str) -> Any:
    """The result of a system call on this path, or None if it fails."""
    try:
        return call(_encode(path))
    except OSError:
        return None


def as_utf8(text: str) -> str:
    """Text from the system, decoded again as UTF-8. Python 3.6 decodes it by the locale."""
    return _decode(os.fsencode(text))


def cuda_variables_in(environment: Optional[str]) -> Optional[Dict[str, str]]:
    if not environment:
        return None
    entries = (entry.partition("=") for entry in environment.split("\0"))
    return {name: value for name, _, value in entries if name.startswith("CUDA_")}


def variables_in(environment: Optional[str], names: Sequence[str]) -> Dict[str, str]:
    text = "\0" + (environment or "")
    found = ((name, *text.partition("\0" + name + "=")[1:]) for name in names)
    return {name: rest.partition("\0")[0] for name, is_set, rest in found if is_set}


class Files:
    """A host's files and programs. None means gone or forbidden: a process may end at any time."""

    def read(self, path: str, limit: int = 1 << 22) -> Optional[str]:
        data = bytearray()
        try:
            descriptor = os.open(_encode(path), os.O_RDONLY)  # at half the cost of a file object
            try:
                while len(data) < limit:
                    # In small steps: /proc/sys answers a read of megabytes with ENOMEM.
                    chunk = os.read(descriptor, min(limit - len(data), 1 << 16))
                    if not chunk:
                        break
                    data += chunk
            finally:
                os.close(descriptor)
        except OSError:
            return None
        return _decode(data)

    def tail(self, path: str, size: int) -> Optional[str]:
        try:
            # Someone else may have chosen the path, and a named pipe would block.
            with open(os.open(_encode(path), os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
                file.seek(max(file.seek(0, os.SEEK_END) - size, 0))
                return _decode(file.read(size))
        except OSError:
            return None

    def lines_with(self, word: str, path: str) -> str:
        text = self.read(path, 1 << 24) or ""
        return "\n".join(
            [line for line in text.split("\n") if word in line] if word in text else ()
        )

    def names_in(self, folder: str) -> List[str]:
        return sorted(map(_decode, _attempt(os.listdir, folder) or ()))

    def access(self, path: str) -> str:
        """One of "writable", "absent", and "forbidden" if we may not use it or cannot tell."""
        try:
            os.stat(_encode(path))
        except OSError as error:
            return "absent" if isinstance(error, FileNotFoundError) else "forbidden"
        return "writable" if os.access(_encode(path), os.W_OK) else "forbidden"

    def cuda_variables(self, pid: int) -> Optional[Dict[str, str]]:
        return cuda_variables_in(self.read(f"/proc/{pid}/environ"))

    def variables(self, pid: int, names: Sequence[str]) -> Dict[str, str]:
        """Those of these variables that the process was started with."""
        return variables_in(self.read(f"/proc/{pid}/environ"), names)

    def output(
        self,
        argv: List[str],
        text: str = "",
        environment: Optional[Dict[str, str]] = None,
        timeout_s: float = PROGRAM_TIMEOUT_S,
    ) -> Optional[str]:
        """The stdout of a program that is given `text` on stdin. `environment` adds to ours."""
        added = {_encode(name): _encode(value) for name, value in (environment or {}).items()}
        try:
            result = subprocess.run(
                list(map(_encode, argv)),
                input=text.encode(),
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env={**os.environb, **added},
                timeout=timeout_s,
                # So that it ends even if we are not there any more to end it.
                preexec_fn=lambda: signal.alarm(int(timeout_s) + 2),
            )
        except (OSError, ValueError, subprocess.TimeoutExpired):
            return None
        return _decode(result.stdout)

    def link(self, path: str) -> Optional[str]:
        target = _attempt(os.readlink, path)
        return None if target is None else _decode(target)

    def is_file(self, path: str) -> bool:
        return os.path.isfile(_encode(path))

    def is_executable(self, path: str) -> bool:
        """Whether its owner may execute it."""
        stat = _attempt(os.stat, path)
        return stat is not None and bool(stat.st_mode & 0o100)

    def owner(self, path: str) -> Optional[int]:
        stat = _attempt(os.stat, path)
        return None if stat is None else stat.st_uid

    def is_as_installed(self, path: str) -> bool:
        """Whether it is unchanged since a package manager put it here.

        That gives it the package's time, in whole seconds. Any change gives it a precise one.
        """
        stat = _attempt(os.stat, path)
        return stat is not None and stat.st_mtime_ns % 10**9 == 0 < stat.st_ctime_ns % 10**9

    def open_files(self, pid: int) -> List[str]:
        folder = f"/proc/{pid}/fd/"
        return [self.link(folder + name) or "" for name in self.names_in(folder)]
