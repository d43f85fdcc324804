"""What today's code prints and stores, in the form of the golden files."""

import ast
import json
import os
import re
import struct
import zlib
from pathlib import Path

from tests.contracts import product

HOSTS = (
    *("full", "lab9", "w5", "h100", "a100", "attic", "not-lasting"),
    *("slow", "hung", "mismatch", "not-loaded", "failed", "connect-timeout", "login-refused"),
)
COMMANDS = (
    *("", "status", "free", "doctor", "fix", "mps", "persistence", "kill", "install-key"),
    *("notify", "record", "replay", "export", "completion", "cp", "run", "jobs"),
)
_PROSE = (
    *("error", "driver_error", "summary", "evidence", "explanation", "advice", "reason"),
    *("title", "text", "failures"),
)


def masked(value, keys=_PROSE, hide=False):
    """Text under these keys counts only by its type."""
    if isinstance(value, dict):
        return {key: masked(item, keys, key in keys) for key, item in value.items()}
    if isinstance(value, list):
        items = [masked(item, keys, hide) for item in value]
        return sorted(set(items)) if hide else items
    return "<text>" if hide and isinstance(value, str) else value


def _printed(*words):
    return masked(json.loads(product.run(*words, "--json")[1]))


def _state():
    return Path(os.environ["GPUTUI_STATE_DIR"])


def _records(folder):
    return {
        path.name: json.loads(path.read_text()) for path in sorted(_state().glob(folder + "/*"))
    }


def status():
    return _printed("status", "full", "connect-timeout")


def doctor():
    return _printed("doctor", *HOSTS[1:])


def mps_status():
    return _printed("mps", "full", "status")


def free():
    words = ("free", "lab9", "w5", "attic", "h100", "login-refused", "--watch", "0")
    return {"json": _printed(*words), "lines": product.run(*words)[1].splitlines()}


def run():
    """The pid is the simulation's, and the log's folder has the time in its name."""
    words = ("run", "--gpus", "3", "--yes", "lab9")
    document = json.loads(product.run(*words, "--json", "--", "python", "t.py", live=True)[1])
    line = product.run(*words, "--", "python", "t.py", live=True)[1]
    shown = {"json": document | {"pid": type(document["pid"]).__name__}, "line": line}
    text = re.sub(r"(?<=runs/)[\w-]+", "<name>", json.dumps(shown))
    return json.loads(re.sub(r"lab9 \d+", "lab9 <pid>", text))


def jobs():
    """Only the keys, as paths: the values are the simulation's."""

    def paths(value, at):
        if isinstance(value, dict):
            return {at}.union(*(paths(item, f"{at}.{key}") for key, item in value.items()))
        items = value if isinstance(value, list) else ()
        return {at}.union(*(paths(item, f"{at}[]") for item in items))

    return sorted(paths(json.loads(product.run("jobs", "lab9", "w5", "--json", live=True)[1]), "$"))


def events():
    """The last is what `notify --test` gives the user's command."""
    Path(os.environ["GPUTUI_CONFIG"]).write_text("""notify.command = 'cat > "$HOME/event"'""")
    product.run("notify", "--test")
    test = masked(json.loads((Path.home() / "event").read_text()), ("at",))
    return masked([*map(json.loads, product.event_lines()), test])


def metrics():
    text = product.metrics(("full", "w5", "h100", "hung", "connect-timeout"))
    text = re.sub(r"(?m)^(# HELP \S+) .+", r"\1 <text>", text)
    return re.sub(r'(gputui_build_info\{version=)"[^"]+"', r'\1"<text>"', text).splitlines()


def flags():
    """As --help lists them: `--gpu=` takes a value, and a bare word is one of some choices."""
    found = []
    for command in COMMANDS:
        code, text = product.run(*command.split(), "--help")
        assert code == 0
        assert f"gputui {command}" in text.splitlines()[0]
        words = []
        for entry in re.findall(r"(?m)^  ([-{]\S+(?: \S+)*)", text):
            words += (f + "=" * bool(v) for f, v in re.findall(r"(?:^|, )(-[\w-]+)( \S)?", entry))
            words += ",".join(re.findall(r"\{(\S+)\}", entry)).split(",")
        found += (f"{command or 'gputui'} {word}" for word in words if word)
    return sorted(found)


def exit_codes():
    lines = (
        *("status lab9", "status connect-timeout", "status --no-such-flag", "doctor w5"),
        *("free attic --watch 0", "free attic --watch 0 -n 9", "free attic --watch soon"),
        *("kill w5 90412 --dry-run", "kill w5 1 --dry-run", "kill w5 90412", "cp only-one"),
    )
    codes = {line: product.run(*line.split())[0] for line in lines}
    return codes | {"Ctrl+C": product.interrupted_run("status", "lab9")[0]}


def plans():
    """The paths and names in the commands of a dry run, which later versions must find again."""
    lines = ("persistence w5 on", "mps w5 start --idle-stop 5m", "mps w5 start --shared")
    printed = {line: product.run(*line.split(), "--dry-run")[1] for line in lines}
    return sorted(
        {
            f"{line}: {name}"
            for line, text in printed.items()
            for name in re.findall(r"[\w./-]*(?:gputui|CUDA_)[\w./-]*", text)
        }
    )


def names():
    """Names of processes, files and variables, in whichever string of the source they stand."""
    pattern = r"\.?gputui-[a-z]+(?:-[a-z]+)*(?:\.service)?|zz-gputui\.conf|GPUTUI_[A-Z_]+"
    found = set()
    for path in product.source_files():
        if re.search(pattern, source := path.read_text("utf-8")):
            nodes = list(ast.walk(ast.parse(source)))
            docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
            for node in set(nodes) - docstrings:
                if isinstance(node, ast.Constant):
                    found.update(re.findall(pattern, str(node.value)))
    return sorted(found)


def keys():
    return product.key_bindings()


def acknowledged():
    for host in doctor()["hosts"]:
        if ids := {finding["id"] for finding in host["findings"] or ()}:
            product.run("doctor", host["name"], *(f"--acknowledge={name}" for name in ids))
    return _records("acknowledged")


def mps_records():
    product.run("mps", "lab9", "start", "--gpus", "3", "--exclusive", "--yes", live=True)
    return _records("mps")


def audit():
    product.run("kill", "w5", "90412", "--yes", live=True)
    product.run("fix", "w5", "default-mode", "--gpu", "0", "--yes")  # it fails
    lines = map(json.loads, (_state() / "audit.jsonl").read_text().splitlines())
    return masked(list(lines), ("time", "run", "commands", "command"))


def journal_of_a_copy():
    """The types in each kind of line. Lines that depend on timing are left out."""

    def shape(value):
        if isinstance(value, dict):
            return {key: shape(item) for key, item in value.items()}
        return list(map(shape, value)) if isinstance(value, list) else type(value).__name__

    (source := Path.home() / "ds").mkdir()
    (source / "small").write_text("x")
    (source / "large").write_bytes(bytes(20 << 20))
    os.mkfifo(source / "fifo")  # it cannot be copied, so the journal stays
    product.run("cp", "-r", str(source), str(Path.home() / "to"))
    (path,) = _state().glob("transfers/*.jsonl")
    header, *lines = map(json.loads, path.read_text().splitlines())
    shapes = {verb: shape(words) for verb, *words in lines}
    for verb in ("progress", "ranges", "folder"):  # and not every disk knows a folder's birth
        shapes.pop(verb, None)
    return {"header": masked(header, ("token",)), **shapes}


def frames(data):
    """A recording as text, taken apart without gputui's reader."""
    first_line, _, data = data.partition(b"\n")
    head, found = struct.Struct(">4scQIIIII"), [first_line.decode()]
    while data:
        sync, kind, block_ms, reach_ms, number, size, crc, head_crc = head.unpack_from(data)
        payload = data[head.size : head.size + size]
        assert (crc, head_crc) == (zlib.crc32(payload), zlib.crc32(data[: head.size - 4]))
        found.append([sync.hex(), kind.decode(), block_ms, reach_ms, number])
        for line in zlib.decompressobj().decompress(payload).splitlines():
            found.append([json.loads(part) for part in line.split(b"\t")])
        data = data[head.size + size :]
    return found
