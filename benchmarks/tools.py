"""The command line of each tool: how to log in, what to copy, and no other option."""

import compileall
import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass

PEERS = ("scp", "pscp", "rsync", "rclone")


@dataclass(frozen=True)
class Copy:
    source: str
    into: str  # a folder that exists
    is_folder: bool
    upload: bool

    def operands(self, server_prefix):
        if self.upload:
            return [self.source, server_prefix + self.into]
        return [server_prefix + self.source, self.into]

    @property
    def flags(self):
        return ["-r"] if self.is_folder else []


def commands(server, copy, scratch, peers, baseline=None, transport=None):
    """Returns the commands for gputui, the installed peers, and another gputui if given."""
    _compile_gputui()
    operands = copy.operands(f"{server.host}:")
    gputui = _gputui(transport)
    ssh = shlex.join(["ssh", *server.options])
    builders = {
        "gputui": lambda: [*gputui, *copy.flags, *server.options, *operands],
        "baseline": lambda: [baseline, *gputui[1:], *copy.flags, *server.options, *operands],
        "scp": lambda: ["scp", *copy.flags, *server.options, *operands],
        "pscp": lambda: _pscp(server, copy, scratch),
        "rsync": lambda: ["rsync", *copy.flags, "-e", ssh, *operands],
        "rclone": lambda: _rclone(server, copy, scratch),
    }
    names = ["gputui", *["baseline"] * bool(baseline), *filter(shutil.which, peers)]
    return {name: builders[name]() for name in names}


def between_servers(server, other_host, copy, peers, forward_agent, transport=None):
    """Returns the commands for gputui, which sends directly, and for scp, which relays."""
    _compile_gputui()
    rest = [
        *copy.flags,
        *server.options,
        f"{server.host}:{copy.source}",
        f"{other_host}:{copy.into}",
    ]
    ours = {"gputui": [*_gputui(transport), "-R", *["-A"] * forward_agent, *rest]}
    return ours | ({"scp": ["scp", "-3", *rest]} if "scp" in peers else {})


def _gputui(transport):
    program = shutil.which("gputui", path=os.path.dirname(sys.executable)) or "gputui"
    return [program, "cp", *["--transport", transport] * bool(transport)]


def _compile_gputui():
    """Compiles the bytecode as pip would. In a checkout, each run might compile it again."""
    for package in filter(None, map(importlib.util.find_spec, ("gputui", "transfer"))):
        compileall.compile_dir(os.path.dirname(package.origin), quiet=2)


def _pscp(server, copy, scratch):
    """PuTTY reads neither the ssh config, nor OpenSSH's keys, nor known_hosts."""
    command = ["pscp", "-q", "-batch", *copy.flags, "-P", server.setting("port")]
    if (key := server.existing("identityfile")) and shutil.which("puttygen"):
        converted = subprocess.run(
            ["puttygen", key, "-o", scratch / "key.ppk"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        command += [] if converted.returncode else ["-i", scratch / "key.ppk"]
    hostname, port = server.setting("hostname"), server.setting("port")
    entry = hostname if port == "22" else f"[{hostname}]:{port}"
    known = server.existing("userknownhostsfile") or os.devnull
    found = subprocess.run(
        ["ssh-keygen", "-lF", entry, "-f", known], capture_output=True, text=True
    )
    for word in found.stdout.split():
        command += ["-hostkey", word] if word.startswith("SHA256:") else []
    return [*command, *copy.operands(f"{server.setting('user')}@{hostname}:")]


def _rclone(server, copy, scratch):
    settings = {
        "host": server.setting("hostname"),
        "port": server.setting("port"),
        "user": server.setting("user"),
        "key-file": server.existing("identityfile"),
    }
    flags = [f"--sftp-{name}={value}" for name, value in settings.items() if value]
    source, target = copy.operands(":sftp:")
    if copy.is_folder:  # it copies what a folder holds, and not the folder
        target += f"/{os.path.basename(copy.source)}"
    return ["rclone", "copy", f"--config={scratch / 'rclone.conf'}", *flags, source, target]
