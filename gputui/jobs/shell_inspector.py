"""Asks a real host about a job, through one `sh` that ends when its channel closes."""

import asyncio
import re
import shlex
from collections.abc import Collection, Sequence
from dataclasses import replace

from gputui.actions.launch import run_folder
from gputui.jobs import inspector
from gputui.jobs.inspector import (
    HostVitals,
    JobOutput,
    LaunchEnd,
    LogChunk,
    LogExcerpts,
    NoOutput,
    NoOutputReason,
    PathKind,
    ProcessImage,
)
from gputui.jobs.invocation.invocation import MAX_BYTES as MAX_IMAGE_BYTES
from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.gpu import Process
from gputui.monitor.fleet import Host
from gputui.probe.command_line import command_line
from gputui.probe.output_search import parse_tmux_address
from gputui.probe.pane_reader import LIST_PANES, parse_panes
from gputui.probe.procfs import TICKS_PER_S
from gputui.progress.log_text import MAX_LINES
from gputui.ssh.channel import ChannelClosed, ShellChannel, new_marker

PATIENCE_S = 10
_GRACE_S = 10  # for the server's own `timeout` to speak first
_ENDED, _GONE, _UNREADABLE, _KILLED = 3, 4, 5, 137
_REASONS_BY_STATUS = {
    _ENDED: NoOutputReason.ENDED,
    _GONE: NoOutputReason.GONE,
    _UNREADABLE: NoOutputReason.UNREADABLE,
}

# Prints the start time of a process, unless it is dead or a zombie.
_STARTED = """\
started() {
  s=$(cat /proc/$1/stat) && set -- ${s##*) } && [ $1 != Z ] && [ $1 != X ] && echo "${20}"
}
"""
# Arguments: pids. A new process has the present time in /proc.
# The last line proves that /proc can be read and a process can be started.
_VITALS = """\
echo boot $(cat /proc/sys/kernel/random/boot_id)
echo uptime $(cut -d. -f1 /proc/uptime)
echo time $(stat -L -c %Y /proc/self)
echo namespace $(readlink /proc/self/ns/pid | tr -cd 0-9)
grep '^oom_kill ' /proc/vmstat
for pid; do ticks=$(started $pid) && echo $pid $ticks; done
started $$ >/dev/null"""
_PROCESS = f"""\
started $1 || exit {_ENDED}
cut -d. -f1 /proc/uptime; stat -c %u /proc/$1; head -c 4096 /proc/$1/cmdline"""
# Arguments: pid, start time, a marker, and 1 to read its parent instead.
_IMAGE = f"""\
parent_of() {{ sed -n 's/^PPid:[^0-9]*//p' /proc/$1/status; }}
pid=$1; [ $4 = 0 ] || pid=$(parent_of $1)
for file in cmdline environ; do head -c {MAX_IMAGE_BYTES} /proc/$pid/$file; printf %s $3; done
for link in cwd exe; do readlink -n /proc/$pid/$link; printf %s $3; done
tr -d '\\n' </proc/$(parent_of $pid)/comm; printf %s $3
[ /proc/$pid/root -ef / ] || echo other
[ "$(started $1)" = $2 ] || exit {_ENDED}
readlink /proc/$pid/root >/dev/null || exit {_UNREADABLE}"""
# Arguments: pid, and paths.
_PATHS = f"""\
its=/proc/$1; shift
for path; do
  if [ "$path" -ef $its/cwd ]; then echo {PathKind.ITS_FOLDER}
  elif [ "$path" -ef $its/exe ]; then echo {PathKind.ITS_PROGRAM}
  elif [ -f "$path" ] && [ -x "$path" ]; then echo {PathKind.PROGRAM}
  elif [ -e "$path" ]; then echo {PathKind.OTHER}
  else echo {PathKind.MISSING}; fi
done
[ -d $its/cwd ] || exit {_ENDED}"""
# Arguments: pid, start time. Behind `| tee FILE`, it is tee that has the file open.
_OUTPUTS = f"""\
[ "$(started $1)" = $2 ] || exit {_ENDED}
behind_tee() {{
  for name in $(grep -lx tee /proc/[0-9]*/comm); do
    [ "$(readlink ${{name%comm}}fd/0)" = "$1" ] || continue
    for fd in ${{name%comm}}fd/[3-9]; do
      [ "$(stat -c %a $fd)" = 300 ] && [ -f $fd ] && echo $fd && return
    done
  done
  return 1
}}
if ! readlink /proc/$1/root >/dev/null; then
  [ -O /proc/$1 ] && exit {_UNREADABLE}
  echo theirs; exit
fi
for fd in /proc/$1/fd/1 /proc/$1/fd/2; do
  target=$(readlink $fd)
  case $target in pipe:*) file=$(behind_tee "$target") && fd=$file;; esac
  printf '%s\\0' $fd; readlink -n $fd; printf '\\0'
  [ -f $fd ] && stat -L -c %i $fd; printf '\\0'
done"""
# Arguments: pid, start time, descriptor, path, inode, first byte.
_READ = f"""\
lives=1; [ "$(started $1)" = $2 ] || {{ lives=0; set -- "$1" "$2" "" "$4" "$5" "$6"; }}
for file in "$3" "$4"; do
  [ -f "$file" ] && facts=$(stat -L -c '%i %s' "$file") && [ ${{facts% *}} = $5 ] || continue
  [ -r "$file" ] || exit {_UNREADABLE}
  size=${{facts#* }} start=$6
  [ $start -le $size ] || start=0
  [ $((size - start)) -le {inspector.MAX_BYTES} ] || start=$((size - {inspector.MAX_BYTES}))
  echo $start $lives
  tail -c +$((start + 1)) "$file" | head -c $((size - start)); exit 0
done; exit {_GONE}"""
# Arguments: path, the path as a pattern for find, inode, a marker, and pairs of offset and length.
# A link in /proc has the permissions with which its file was opened. A process that has
# written nothing at all, such as a script's `sleep`, is no writer.
_EXCERPTS = f"""\
file=$1 pattern=$2 inode=$3 marker=$4; shift 4
while [ $# != 0 ]; do
  tail -c +$(($1 + 1)) "$file" | head -c $2; printf %s $marker; shift 2
done
facts=$(stat -L -c '%i %Y' "$file") && [ ${{facts% *}} = $inode ] || exit {_GONE}
echo ${{facts#* }} $(
  find /proc/[0-9]*/fd -maxdepth 1 -lname "$pattern" -perm -200 | cut -d/ -f3 | sort -u |
  head -n 256 | while read -r pid; do grep -qx 'wchar: 0' /proc/$pid/io || started $pid; done
)"""
# Arguments: the folder. The status is written a moment after the job has left /proc.
_LAUNCH_END = f"""\
grep -qx version={run_folder.VERSION} "$1/info" || exit {_GONE}
for pause in 0.1 0.2 0.7; do [ -s "$1/status" ] || sleep $pause; done
stat -c %i "$1/log" || echo 0
grep -x '[0-9]\\{{1,3\\}}' "$1/status" | head -n 1; stat -c %Y "$1/status"; true"""
# Arguments: pid. A process that sets its title writes over its environment, so its parent's counts.
_TMUX_ADDRESS = """\
for pid in $1 $(sed -n 's/^PPid:\\s*//p' /proc/$1/status); do
  tr '\\0' '\\n' </proc/$pid/environ | grep -m 1 ^TMUX= && exit
done; true"""
# Arguments: pid, tmux's socket, the pid of its server, whose own program is sure to suit it.
# Once the job has ended, or its server, the socket's path may lead to another server, such as the
# host's in place of a container's. A tmux before 2.1 does not tell its pid.
_TMUX = f"""\
socket=/proc/$1/root$2 program=/proc/$3/exe assumed=$3
[ -e "$socket" ] || socket=$2 assumed=
[ -O /proc/$3 ] && grep -q ^tmux /proc/$3/comm || program=tmux
ask() {{ $program -u -S "$socket" "$@"; }}
server=$(ask display-message -p '#{{pid}}'); [ "${{server:-$assumed}}" = $3 ] || exit {_ENDED}
"""
_PANES = f"{_TMUX}ask {shlex.join(LIST_PANES)}; true"
# Further arguments: the job's start time, the pane.
_CAPTURE = f"""\
{_TMUX}lives=1; [ "$(started $1)" = $4 ] || lives=0
text=$(ask capture-pane -p -J -S -{MAX_LINES} -t "$5") || exit {_ENDED}
echo 0 $lives; printf %s "$text" | tail -c {inspector.MAX_BYTES}"""
# To an account that may not read it, journalctl shows no line, and exits with 0.
_OOM_LINES = f"""\
journal() {{ journalctl -k -q --no-pager -b 0 -o short-monotonic -n $1; }}
if [ -n "$(dmesg | head -c 1)" ]; then log=dmesg
elif journal 1 | grep -q ' kernel: '; then log='journal 5000'
else exit {_UNREADABLE}; fi
$log | grep 'Killed process ' | tail -n 50 | cut -c 1-400"""


class ShellInspector:
    """The Inspector of a real host."""

    def __init__(self, host: Host) -> None:
        self._link = host.link
        self._channel: ShellChannel | None = None
        self._tmux: dict[object, tuple[str, int]] = {}  # by job, since /proc forgets it at the end

    def close(self) -> None:
        if self._channel:
            self._channel.close()
            self._channel = None

    async def vitals(self, pids: Collection[int]) -> HostVitals:
        try:
            text = (await self._ask(_VITALS, *pids)).decode(errors="replace")
        except NoOutput:
            raise GputuiError(ErrorCode.SILENT, seconds=PATIENCE_S) from None
        numbers = {name: int(n) for name, n in re.findall(r"^(\w+) (\d{1,20})$", text, re.M)}
        boot = re.search(r"^boot (\S+)", text, re.M)
        living = {pid: numbers[str(pid)] for pid in pids if str(pid) in numbers}
        return HostVitals(
            boot[1] if boot else "",
            numbers.get("uptime"),
            numbers.get("oom_kill"),
            living,
            numbers.get("time"),
            numbers.get("namespace"),
        )

    async def process(self, pid: int) -> Process | None:
        try:
            answer = await self._ask(_PROCESS, pid)
        except NoOutput:
            return None
        facts = _parsed(rb"(\d{1,20})\n(\d{1,20})\n(\d{1,20})\n(.*)", answer)
        ticks, uptime_s, uid = map(int, facts[:3])
        return Process(
            pid,
            command=command_line(_text(facts[3]).split("\0")).strip() or None,
            running_s=max(uptime_s - ticks // TICKS_PER_S, 0),
            start_ticks=ticks,
            uid=uid,
        )

    async def image(self, job: Process, *, of_parent: bool) -> ProcessImage:
        if job.pid is None or job.start_ticks is None:
            raise NoOutput(NoOutputReason.HIDDEN)
        marker = new_marker()
        answer = await self._ask(_IMAGE, job.pid, job.start_ticks, marker, int(of_parent))
        return _image(*_parsed(re.escape(marker).encode().join([b"(.*?)"] * 6), answer))

    async def paths(self, job: Process, paths: Sequence[str]) -> list[PathKind]:
        answer = await self._ask(_PATHS, job.pid, *paths)
        kinds = _parsed(f"({'|'.join(PathKind)})\n".encode() * len(paths), answer)
        return [PathKind(kind.decode()) for kind in kinds]

    async def outputs(self, job: Process) -> tuple[JobOutput, ...]:
        if job.pid is None or job.start_ticks is None:
            return (JobOutput(why_unreadable=NoOutputReason.HIDDEN),)
        try:
            answer = await self._ask(_OUTPUTS, job.pid, job.start_ticks)
        except NoOutput as refusal:
            return (JobOutput(why_unreadable=refusal.reason),)
        if answer == b"theirs\n":
            return (JobOutput(why_unreadable=NoOutputReason.OTHER_USER),)
        fields = _parsed(rb"([^\0]*)\0([^\0]*)\0(\d{0,20})\n?\0" * 2, answer)
        out, err = _output("stdout", *fields[:3]), _output("stderr", *fields[3:])
        if NoOutputReason.TERMINAL in (out.why_unreadable, err.why_unreadable):
            panes = await self._panes(job)
            out, err = (replace(each, pane=panes.get(each.path)) for each in (out, err))
        if (out.path, out.inode, out.why_unreadable) == (err.path, err.inode, err.why_unreadable):
            return (replace(out, streams=out.streams + err.streams),)
        return out, err

    async def read(self, job: Process, output: JobOutput, start: int) -> LogChunk:
        if output.pane:
            tmux = await self._tmux_of(job)
            answer = await self._ask(_CAPTURE, job.pid, *tmux, job.start_ticks, output.pane)
        else:
            location = output.descriptor, output.path, output.inode
            answer = await self._ask(_READ, job.pid, job.start_ticks, *location, start)
        begins, lives, data = _parsed(rb"(\d{1,20}) ([01])\n(.*)", answer)
        return LogChunk(int(begins), data[: inspector.MAX_BYTES], lives == b"1")

    async def excerpts(self, output: JobOutput, ranges: Sequence[range]) -> LogExcerpts:
        pattern, marker = re.sub(r"[][*?\\]", r"\\\g<0>", output.path or ""), new_marker()
        spans = (number for each in ranges for number in (each.start, len(each)))
        answer = await self._ask(_EXCERPTS, output.path, pattern, output.inode, marker, *spans)
        *parts, facts = answer.split(marker.encode())
        written_at, *writers = map(int, _parsed(rb"(\d{1,12}(?: \d{1,20})*)\n", facts)[0].split())
        return LogExcerpts(parts, written_at, writers)

    async def launch_end(self, folder: str) -> LaunchEnd:
        answer = await self._ask(_LAUNCH_END, folder)
        inode, status, at = _parsed(rb"(\d{1,20})\n(?:(\d{1,3})\n(\d{1,12})\n|\d*\n?)", answer)
        return LaunchEnd(int(inode), int(status), int(at)) if status else LaunchEnd(int(inode))

    async def oom_lines(self) -> list[str] | None:
        try:
            return (await self._ask(_OOM_LINES)).decode(errors="replace").split("\n")
        except NoOutput:
            return None

    async def _tmux_of(self, job: Process) -> tuple[str, int]:
        """The socket and the pid of the tmux server under which the job runs. Raises NoOutput."""
        if job.identity not in self._tmux:
            variable = _text(await self._ask(_TMUX_ADDRESS, job.pid)).removesuffix("\n")
            if not (address := parse_tmux_address(variable.removeprefix("TMUX="))):
                raise NoOutput(NoOutputReason.UNREADABLE)
            self._tmux[job.identity] = address
        return self._tmux[job.identity]

    async def _panes(self, job: Process) -> dict[str | None, str]:
        """The ids of the panes of the job's tmux server, by their terminals."""
        try:
            listing = _text(await self._ask(_PANES, job.pid, *await self._tmux_of(job)))
        except NoOutput:
            return {}
        return {terminal: address.pane for terminal, address in parse_panes(listing).items()}

    async def _ask(self, script: str, *arguments: object) -> bytes:
        channel = self._channel = self._channel or await self._link.open_sh()
        # KILL is the one signal that ends a wait for NFS.
        limited = ("timeout", "-s", "KILL", str(PATIENCE_S), "sh", "-c", _STARTED + script)
        words, marker = shlex.join([*limited, "gputui-job", *map(str, arguments)]), new_marker()
        line = f'{words} </dev/null 2>/dev/null; echo "{marker}$?"\n'
        try:
            channel.write(line.encode(errors="surrogateescape"))
            async with asyncio.timeout(PATIENCE_S + _GRACE_S):
                answer = await channel.read_until(marker.encode())
                (status,) = map(int, _parsed(rb"(\d{1,3})", await channel.read_until(b"\n")))
        except BaseException as error:
            self.close()  # its answer would be taken for that of the next question
            if isinstance(error, ChannelClosed | TimeoutError):
                raise GputuiError(ErrorCode.CONNECTION_LOST) from None
            raise
        if status in (*_REASONS_BY_STATUS, _KILLED):
            raise NoOutput(_REASONS_BY_STATUS.get(status, NoOutputReason.HUNG))
        if status:
            raise GputuiError(ErrorCode.NO_SHELL, detail=f"timeout sh: exit status {status}")
        return answer


def _parsed(pattern: bytes, answer: bytes) -> tuple[bytes, ...]:
    if not (match := re.fullmatch(pattern, answer, re.S)):
        raise GputuiError(ErrorCode.BAD_DATA, detail=repr(answer[:60]))
    return match.groups()


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _image(*fields: bytes) -> ProcessImage:
    cmdline, environ, cwd, program, parent_name, root = map(_text, fields)
    entries = [entry.partition("=") for entry in environ.split("\0")[:-1]]
    # setproctitle fills what its title leaves of both with NULs or spaces.
    is_padded = any(not name.strip() for name, _, _ in entries) or cmdline.endswith("\0" * 4)
    return ProcessImage(
        tuple(cmdline.removesuffix("\0").split("\0")) if cmdline else (),
        {name: value for name, sign, value in entries if sign},
        cwd,
        program,
        parent_name,
        has_other_root=bool(root),
        is_overwritten=is_padded or (bool(environ) and "=" not in environ),
        size_bytes=max(map(len, fields)),
    )


def _output(stream: str, descriptor: bytes, target: bytes, inode: bytes) -> JobOutput:
    path = _text(target)
    if inode:
        name = path.removesuffix(" (deleted)")
        return JobOutput((stream,), name, None, _text(descriptor), int(inode), name != path)
    if re.match("/dev/(pts/|tty|console)", path):
        return JobOutput((stream,), path, NoOutputReason.TERMINAL)
    if path in ("", "/dev/null"):
        return JobOutput((stream,), None, NoOutputReason.DISCARDED)
    return JobOutput((stream,), None, NoOutputReason.PIPE)
