"""Downloads the same data with gputui and with each installed peer, and compares the times.

    python benchmarks/transfer.py [-F SSH_CONFIG] HOST [--mib 1024] [--files 1] [--rounds 3]

It needs `ssh HOST` to work without a prompt, and makes and removes its own data on the server.
Every tool runs with its default options. Times are for the whole process, login included.
"""

import argparse
import hashlib
import os
import shlex
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

CUT_OFF_FACTOR = 3
PEERS = ("scp", "pscp", "rsync", "rclone")


@dataclass(frozen=True)
class Run:
    seconds: float
    outcome: str  # "ok", "cut off", or what went wrong


class Server:
    def __init__(self, host, ssh_config):
        self.host = host
        self.options = ["-F", ssh_config] if ssh_config else []
        lines = output("ssh", *self.options, "-G", host).splitlines()
        self.settings = [line.split(" ", 1) for line in lines if " " in line]

    def setting(self, name):
        return next(value for key, value in self.settings if key == name)

    def existing(self, name):
        paths = (value for key, value in self.settings if key == name)
        words = (os.path.expanduser(word) for value in paths for word in [value, *value.split()])
        return next((path for path in words if os.path.isfile(path)), None)

    def run(self, script):
        command = ["ssh", *self.options, "-oBatchMode=yes", self.host, "sh -es"]
        marker = "gputui-benchmark-begins"  # a login script may print before it
        return output(*command, input=f"echo {marker}\n{script}").partition(f"{marker}\n")[2]


def output(*command, input=""):
    result = subprocess.run(command, input=input, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"{shlex.join(map(str, command))} failed: {result.stderr.strip()}")
    return result.stdout


def storage_script(path):
    return f"df -PT {shlex.quote(str(path))} | awk 'NR == 2 {{print $2}}'"


def storage_name(kind):
    kind = kind.strip() or "unknown"
    return f"{kind} ({'memory' if kind in ('tmpfs', 'ramfs') else 'not memory-backed'})"


def make_data(server, folder, total_bytes, files):
    """Returns the SHA-256 of each file."""
    size = total_bytes // files
    listing = server.run(
        f"mkdir {shlex.quote(folder)}/data; cd {shlex.quote(folder)}/data\n"
        f"head -c {size * files} /dev/urandom | split -a 5 -b {size} - f\n"
        "find . -type f -exec sha256sum {} +"
    )
    return {Path(name).name: digest for digest, name in map(str.split, listing.splitlines())}


def digests(folder):
    found = {}
    for path in folder.rglob("*"):
        if path.is_file():
            with path.open("rb") as file:
                found[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
    return found


def pscp_command(server, source, target, scratch):
    """PuTTY reads neither the ssh config, nor OpenSSH's keys, nor known_hosts."""
    command = ["pscp", "-q", "-batch", "-r", "-P", server.setting("port")]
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
    return [*command, f"{server.setting('user')}@{hostname}:{source}", target]


def rclone_command(server, source, target, scratch):
    settings = {
        "host": server.setting("hostname"),
        "port": server.setting("port"),
        "user": server.setting("user"),
        "key-file": server.existing("identityfile"),
    }
    flags = [f"--sftp-{name}={value}" for name, value in settings.items() if value]
    return [
        "rclone",
        "copy",
        f"--config={scratch / 'rclone.conf'}",
        *flags,
        f":sftp:{source}",
        target,
    ]


def commands(server, source, target, scratch, wanted):
    remote = f"{server.host}:{source}"
    gputui = shutil.which("gputui", path=os.path.dirname(sys.executable)) or "gputui"
    builders = {
        "gputui": lambda: [gputui, "cp", "-r", *server.options, remote, target],
        "scp": lambda: ["scp", "-r", *server.options, remote, target],
        "pscp": lambda: pscp_command(server, source, target, scratch),
        "rsync": lambda: [
            "rsync",
            "-r",
            "-e",
            shlex.join(["ssh", *server.options]),
            remote,
            target,
        ],
        "rclone": lambda: rclone_command(server, source, target, scratch),
    }
    return {name: builders[name]() for name in ("gputui", *filter(shutil.which, wanted))}


def timed(command, limit_s):
    with tempfile.TemporaryFile() as log:
        began = time.perf_counter()
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )
        try:
            # Not wait(timeout), which can be 50 ms late.
            while process.poll() is None:
                if limit_s and time.perf_counter() - began > limit_s:
                    return Run(limit_s, "cut off")
                time.sleep(0.005)
            seconds = time.perf_counter() - began
        finally:
            if process.poll() is None:
                stop(process)
        log.seek(0)
        last_words = log.read().decode(errors="replace").strip().rpartition("\n")[2]
    return Run(seconds, f"failed: {last_words}" if process.returncode else "ok")


def stop(process):
    if sys.platform == "win32":
        process.kill()
    else:
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def race(tools, target, expected, rounds):
    runs = {name: [] for name in tools}
    for number in range(rounds):
        names = list(tools)
        # Rotated, so that no tool always follows the same other one.
        for name in names[number % len(names) :] + names[: number % len(names)]:
            good = [run.seconds for each in runs.values() for run in each if run.outcome == "ok"]
            limit_s = CUT_OFF_FACTOR * min(good) if good and name != "gputui" else None
            target.mkdir()
            run = timed(tools[name], limit_s)
            if run.outcome == "ok" and digests(target) != expected:
                run = Run(run.seconds, "wrong contents")
            shutil.rmtree(target)
            runs[name].append(run)
            print(f"round {number + 1}: {name} {run.seconds:.2f} s, {run.outcome}", file=sys.stderr)
    return runs


def report(runs, total_bytes):
    """Lines of a table. A time that was cut off is a lower bound, and so is its ratio."""

    def fault(name):
        return next((r.outcome for r in runs[name] if r.outcome not in ("ok", "cut off")), None)

    ours = statistics.median(run.seconds for run in runs["gputui"])
    yield f"{'tool':8}{'median s':>10}{'MB/s':>8}{'gputui is':>11}   each round"
    for name, each in runs.items():
        if fault(name):
            yield f"{name:8}  {fault(name)}"
            continue
        median = statistics.median(run.seconds for run in each)
        bounded = any(run.outcome == "cut off" and run.seconds <= median for run in each)
        more, less = (">", "<") if bounded else ("", "")
        ratio = "" if name == "gputui" or fault("gputui") else f"{more}{median / ours:.2f}x"
        rounds = " ".join(f"{'>' * (run.outcome == 'cut off')}{run.seconds:.2f}" for run in each)
        rate = f"{less}{total_bytes / median / 1e6:.0f}"
        yield f"{name:8}{f'{more}{median:.2f}':>10}{rate:>8}{ratio:>11}   {rounds}"


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("host")
    parser.add_argument("-F", dest="ssh_config")
    parser.add_argument("--mib", type=int, default=1024, help="total size")
    parser.add_argument("--files", type=int, default=1, help="split it into so many files")
    parser.add_argument("--rounds", type=int, default=3, help="3 or more")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument("--remote-dir", default="/tmp", help="where to put the data on the server")
    parser.add_argument("--local-dir", help="where to download to")
    options = parser.parse_args()
    if options.rounds < 3 or not 1 <= options.files <= options.mib << 20:
        parser.error("it takes 3 rounds or more, and a byte or more for each file")

    server, total_bytes = Server(options.host, options.ssh_config), options.mib << 20
    folder = server.run(f"mktemp -d {shlex.quote(options.remote_dir)}/gputui-bench.XXXXXX").strip()
    try:
        with tempfile.TemporaryDirectory(dir=options.local_dir) as name:
            scratch = Path(name).resolve()
            expected = make_data(server, folder, total_bytes, options.files)
            tools = commands(server, f"{folder}/data", scratch / "out", scratch, options.peers)
            runs = race(tools, scratch / "out", expected, options.rounds)
            here = output("sh", "-c", storage_script(scratch)) if shutil.which("df") else ""
            there = server.run(storage_script(folder))
    finally:
        server.run(f"rm -r {shlex.quote(folder)}")

    print(f"{options.host}: {options.files} file(s), {options.mib} MiB, {options.rounds} rounds")
    print(
        f"storage: from {storage_name(there)} to {storage_name(here)}; {os.cpu_count()} cores here"
    )
    print("\n".join(report(runs, total_bytes)))
    if absent := [name for name in options.peers if name not in tools]:
        print("not installed:", ", ".join(absent))
    return int(any(run.outcome != "ok" for run in runs["gputui"]))


if __name__ == "__main__":
    sys.exit(main())
