"""Copies the same data with gputui and with each installed peer, and compares the times.

    python benchmarks/transfer.py [-F SSH_CONFIG] HOST --size 2G             one file
    python benchmarks/transfer.py [-F SSH_CONFIG] HOST --small-files 20000   a dataset
    python benchmarks/transfer.py [-F SSH_CONFIG] HOST --size 1G --upload
    python benchmarks/transfer.py [-F SSH_CONFIG] HOST --size 1G --to OTHER  -R against scp -3
    python benchmarks/transfer.py [-F SSH_CONFIG] HOST --size 2G --memory    gputui alone
    python benchmarks/transfer.py [-F SSH_CONFIG] HOST --small-files 100000 --missing 100
    python benchmarks/transfer.py [-F SSH_CONFIG] HOST --size 1G --appended 1M

It needs `ssh HOST` to work without a prompt, and python3 there. It makes and removes its own data.
Every tool runs with its default options. Times are for the whole process, login included.
"""

import argparse
import contextlib
import os
import re
import shlex
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import payload
import race
import refresh
import report
import tools
from machines import Client, Server

_UNITS = {"": 1, "k": 1000, "M": 1 << 20, "G": 1 << 30}


@dataclass(frozen=True)
class Workload:
    files: int
    total_bytes: int | None = None  # None for small files

    def __str__(self):
        if self.total_bytes is None:
            return f"{self.files:,} files of 2-30 kB"
        mib, rest = divmod(self.total_bytes, 1 << 20)
        return f"{self.files} file(s), " + (f"{self.total_bytes:,} B" if rest else f"{mib} MiB")

    @property
    def bytes(self):
        return sum(size for _, size in payload.layout(self.files, self.total_bytes))


class Bench:
    """A folder on each machine, and a state folder for gputui, for as long as `stack` lasts."""

    def __init__(self, options, stack):
        self.options = options
        self.server = Server(options.host, options.ssh_config)
        there = self._folder_on(self.server, stack)
        self.scratch, self.state = (
            Path(stack.enter_context(tempfile.TemporaryDirectory("", "gputui-bench.", parent)))
            for parent in (options.local_dir and os.path.abspath(options.local_dir), Path.home())
        )
        # Beside the real one, so that the journal costs what it costs a user.
        os.environ["GPUTUI_STATE_DIR"] = str(self.state)
        machines = [(self.server, there), (Client(), str(self.scratch))]
        self.sender, self.receiver = reversed(machines) if options.upload else machines
        if options.to:
            other = Server(options.to, options.ssh_config)
            self.receiver = other, self._folder_on(other, stack)

    def _folder_on(self, server, stack):
        template = f"{shlex.quote(self.options.remote_dir)}/gputui-bench.XXXXXX"
        folder = server.run(f"mktemp -d {template}").strip()
        stack.callback(server.run, f"rm -r {shlex.quote(folder)}")
        return folder

    def race(self, work, peers):
        (sender, here), (receiver, there) = self.sender, self.receiver
        source, target, options = f"{here}/in", f"{there}/out", self.options
        sender.call(payload.empty, source)
        sender.call(payload.make, source, work.files, work.total_bytes)
        if options.source_code:
            sender.call(payload.fill_with_source_code, source, work.files, work.total_bytes)
        is_folder = work.files > 1 or work.total_bytes is None
        copy = tools.Copy(f"{source}/data", target, is_folder, options.upload)
        if options.to:
            commands = tools.between_servers(
                self.server, options.to, copy, peers, options.agent, options.transport
            )
        else:
            commands = tools.commands(
                self.server, copy, self.scratch, peers, options.baseline, options.transport
            )
        return race.race(
            commands,
            receiver,
            target,
            sender.call(payload.fingerprint, source),
            race.Rules(options.rounds, options.cut_off, measure_memory=options.memory),
            work.bytes if options.link_mbit else None,
        )

    def setting(self):
        source, target = (each.storage(folder) for each, folder in (self.sender, self.receiver))
        journal = Client().storage(self.state)
        return (
            f"storage: from {source} to {target}, journal on {journal}; {os.cpu_count()} cores here"
        )


def size(text):
    if not (match := re.fullmatch("([0-9]+)([kMG]?)", text)):
        raise argparse.ArgumentTypeError("write bytes, or 1k (1,000), 1M or 1G (powers of 1,024)")
    return int(match[1]) * _UNITS[match[2]]


def check_link_option(parser, options):
    if options.link_mbit is not None and (options.link_mbit <= 0 or options.files != 1):
        parser.error("--link-mbit takes a rate over 0, and one file")
    if options.link_mbit and (options.upload or options.small_files or sys.platform == "win32"):
        parser.error("--link-mbit needs a download of one file, to a disk that counts its blocks")


def parse():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("host")
    add("-F", dest="ssh_config")
    total = parser.add_mutually_exclusive_group().add_argument
    total("--size", type=size, help="total size, as in 1k, 64M or 2G (default: 1G)")
    total("--mib", type=int, help="the same in MiB")
    add("--files", type=int, default=1, help="split it into so many files")
    add("--small-files", type=int, metavar="N", help="N files of 2-30 kB, in folders of 200")
    add("--source-code", action="store_true", help="real Python and C text, and not random bytes")
    add(
        "--link-mbit",
        type=float,
        metavar="RATE",
        help="compare gputui with a link of so many Mbit/s, also over the last third of a download",
    )
    add("--upload", action="store_true", help="copy to the server, and not from it")
    add("--to", metavar="OTHER", help="copy to another server: gputui with -R, and scp with -3")
    add("-A", dest="agent", action="store_true", help="with --to, give gputui -A too")
    add(
        "--memory",
        action="store_true",
        help="gputui's peak memory, all processes together, for --size,\n"
        "for --small-files (default: 20000) and for ten times as many",
    )
    change = parser.add_mutually_exclusive_group().add_argument
    change("--missing", type=int, metavar="N", help="refresh a copy that lacks N of the files")
    change(
        "--appended", type=size, metavar="SIZE", help="refresh a copy that lacks so much of its end"
    )
    add("--transport", choices=("builtin", "ssh"), help="give gputui this --transport")
    add("--rounds", type=int, default=3, help="3 or more")
    add("--peers", nargs="*", choices=tools.PEERS, default=tools.PEERS)
    add("--baseline", metavar="PROGRAM", help="another installed gputui, to compare with this one")
    add(
        "--cut-off",
        type=float,
        metavar="FACTOR",
        default=race.CUT_OFF_FACTOR,
        help="stop a peer at so many times the best time (default: %(default)s)",
    )
    add("--remote-dir", default="/tmp", help="where to put the data on the server")
    add("--local-dir", help="where to put the data on this machine")
    options = parser.parse_args()
    if options.to:
        if options.upload or options.baseline:
            parser.error("--to goes with neither --upload nor --baseline")
        options.peers = [name for name in options.peers if name == "scp"]
    if options.mib is not None:
        options.size = options.mib << 20
    if options.small_files is not None:
        if options.small_files < 1:
            parser.error("--small-files takes 1 or more")
        if not options.memory and (options.size is not None or options.files != 1):
            parser.error("--small-files sets the number and sizes of the files itself")
    options.size = 1 << 30 if options.size is None else options.size
    if options.rounds < 3 or not 1 <= options.files <= options.size:
        parser.error("it takes 3 rounds or more, and a byte or more for each file")
    if not 0 <= (options.missing or 0) <= (options.small_files or options.files):
        parser.error("--missing takes no more than the number of files")
    if options.appended and (
        options.small_files or options.appended > options.size // options.files
    ):
        parser.error("--appended takes no more than the size of a file, and needs --size")
    check_link_option(parser, options)
    if options.cut_off <= 1:
        parser.error("--cut-off must be over 1")
    if options.memory and not race.can_measure_memory():
        parser.error("--memory needs Linux, with /proc/PID/task/TID/children")
    return options


def main():
    options = parse()
    large = Workload(options.files, options.size)
    with contextlib.ExitStack() as stack:
        bench = Bench(options, stack)
        if options.memory:
            few = options.small_files or 20_000
            works = (large, Workload(few), Workload(10 * few))
            rows = [(str(work), bench.race(work, ())["gputui"]) for work in works]
            title, lines = "memory", list(report.memory(*rows))
            ours = [run for _, runs in rows for run in runs]
        elif options.missing is not None or options.appended is not None:
            work = Workload(options.small_files) if options.small_files else large
            lacking = (
                f"{options.appended:,} B" if options.appended else f"{options.missing or 0} files"
            )
            title, (lines, ours) = f"refresh {work}, lacking {lacking}", refresh.run(bench, work)
        else:
            title = work = Workload(options.small_files) if options.small_files else large
            runs = bench.race(work, options.peers)
            lines, ours = list(report.speed(runs, work.bytes)), runs["gputui"]
            if options.link_mbit:
                lines += report.against_link(ours, work.bytes, options.link_mbit * 1e6 / 8)
            if absent := [name for name in options.peers if name not in runs]:
                lines.append(f"not installed: {', '.join(absent)}")
        direction = "upload" if options.upload else "download"
        direction = f"to {options.to}" if options.to else direction
        direction += f" with --transport {options.transport}" if options.transport else ""
        print(f"{options.host}: {direction}, {title}, {options.rounds} rounds")
        print(bench.setting(), *lines, sep="\n")
    return int(any(run.outcome != "ok" for run in ours))


if __name__ == "__main__":
    sys.exit(main())
