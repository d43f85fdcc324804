"""Windows' own CPython under Wine, with gputui's dependencies, in .cache/."""

import contextlib
import hashlib
import os
import shutil
import signal
import subprocess
import sys
import time
import tomllib
from pathlib import Path

from tests.rig import parts
from tests.rig.lab import ROOT
from tests.rig.terminal import Terminal

_FOR_TESTS = ("pytest<9", "pytest-asyncio", "pytest-timeout", "hypothesis", "colorama", "babel")
# Wine 8 lacks this library, which cryptography and bcrypt need for one function.
_RANDOM_DLL = "LIBRARY bcryptprimitives\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n"


def path_of(path):
    return "Z:" + str(path).replace("/", "\\")


def succeeded(result):
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result


@parts.part
def windows_python():
    if not shutil.which("wine"):
        raise parts.Unavailable("wine is not installed")
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wheels = [*project["dependencies"], *_FOR_TESTS]
    prefix = parts.CACHE / f"windows-{hashlib.sha256(repr(wheels).encode()).hexdigest()[:8]}"
    if not (prefix / "bcryptprimitives.dll").exists():
        shutil.rmtree(prefix, ignore_errors=True)
        create = ("micromamba", "create", "-y", "-p", prefix, "--platform", "win-64")
        parts.run(*create, "-c", "conda-forge", "python=3.12")
        parts.run(
            *(sys.executable, "-m", "pip", "install", "--target", prefix / "Lib/site-packages"),
            *("--platform", "win_amd64", "--python-version", "3.12", "--only-binary=:all:"),
            *("--no-compile", *wheels),
        )
        (prefix / "random.def").write_text(_RANDOM_DLL)
        link = ("ld", "-m", "i386pep", "--shared", "-e", "0", "random.def")
        parts.run(*link, "-o", "bcryptprimitives.dll", cwd=prefix)
    return prefix / "python.exe"


def _finished(process, encoding):
    with process:
        try:
            output = process.communicate(timeout=280)
        finally:
            process.kill()
    texts = (each.decode(encoding).replace("\r\n", "\n") for each in output)
    return subprocess.CompletedProcess(process.args, process.returncode, *texts)


class Windows:
    """One machine. `profile` is its user's folder."""

    def __init__(self, folder):
        self.python = windows_python()
        self.profile = folder / "用户 me"
        self.drive_c = folder / "prefix/drive_c"
        (self.profile / ".ssh").mkdir(parents=True)
        self._environment = {
            **{name: os.environ[name] for name in ("PATH", "HOME")},
            "LANG": "C.UTF-8",
            "WINEPREFIX": str(folder / "prefix"),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "mscoree,mshtml=",  # or Wine offers to download them
        }
        (folder / "prefix").mkdir()
        # As our own child, since `wineserver -k` does not find it in every container.
        self._server = subprocess.Popen(["wineserver", "-f", "-p"], env=self._environment)
        time.sleep(0.5)  # or the first program would start a server of its own
        self._quietly(["wine", "winecfg", "-v", "win10"])
        shutil.copy(
            self.python.with_name("bcryptprimitives.dll"), self.drive_c / "windows/system32"
        )
        # Wine's own, which a program gets unless it is started by `start`.
        (self.own_profile,) = (
            each for each in self.drive_c.glob("users/*") if each.name != "Public"
        )
        (self.own_profile / ".ssh").mkdir()

    def _quietly(self, command):
        # Wine's own services would hold a pipe open forever.
        nowhere = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        subprocess.run(command, env=self._environment, timeout=100, check=True, **nowhere)

    def start(self, *arguments, cwd=None, env=None):
        """Starts a Python module, with `profile` as its home. Wine passes on no USERPROFILE."""
        boot = (
            "import os, runpy, sys; os.environ['USERPROFILE'] = sys.argv.pop(1);"
            "sys.modules['_wmi'] = None;"  # `platform` would ask it what Wine 8 cannot answer
            "runpy.run_module(sys.argv.pop(1), run_name='__main__', alter_sys=True)"
        )
        checkout = {
            "PYTHONPATH": path_of(ROOT),
            "PYTHONPYCACHEPREFIX": path_of(parts.CACHE / "windows-bytecode"),
        }
        command = self.python, "-c", boot, path_of(self.profile), *arguments
        return self.start_program(*command, cwd=cwd, env=checkout | (env or {}))

    def start_program(self, *command, cwd=None, env=None):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        env = self._environment | (env or {})
        return subprocess.Popen(["wine", *map(str, command)], cwd=cwd, env=env, **pipes)

    def in_a_console(self, *command):
        """Wine makes a console of the pseudo-terminal."""
        variables = (f"{name}={value}" for name, value in self._environment.items())
        return Terminal(*command, program=("env", "-i", *variables, "wine"))

    def run(self, *arguments, encoding="utf-8", env=None, **options):
        env = {"PYTHONIOENCODING": encoding} | (env or {})
        return _finished(self.start(*arguments, env=env, **options), encoding)

    def type(self, line, env=None, **options):
        """Runs a line in cmd.exe. It goes by a variable, so that nothing quotes it on the way."""
        env = {"TYPED": line} | (env or {})
        return self.run_program("cmd", "/c", "%TYPED%", env=env, **options)

    def run_program(self, *command, **options):
        return _finished(self.start_program(*command, **options), "latin-1")

    def count(self, program="python.exe"):
        """How many processes of this program run on this machine."""
        ours, count = os.fsencode(f"WINEPREFIX={self._environment['WINEPREFIX']}"), 0
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if (process / "comm").read_bytes() == f"{program}\n".encode():
                    count += ours in (process / "environ").read_bytes().split(b"\0")
        return count

    def trust(self, lab, profile=None):
        """Copies the lab's ssh config to the profile, in UTF-16 as PowerShell's > saves it."""
        config = lab.config.read_text().replace(str(lab.folder), path_of(lab.folder))
        ((profile or self.profile) / ".ssh/config").write_text(config, "utf-16", newline="\r\n")

    def close(self):
        self._server.send_signal(signal.SIGINT)  # it ends its programs first
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._server.wait(10)
        self._server.kill()
