"""Random trees, copied by gputui and judged by the real rsync and git.

GPUTUI_DIFFERENTIAL_ROUNDS=300 gives a long run, with that many rounds in each direction.
"""

import functools
import os
import random
import re
import shutil

from gputui.transfer.types.request import LinkMode
from tests.rig import parts
from tests.rig.files import going
from tests.rig.git import files_in, git, listed_by_git
from tests.rig.trees import EMPTY_FOLDER, PAST, Link, contents, lay_out
from tests.rig.trips import EACH_END, server_at

ROUNDS = int(os.environ.get("GPUTUI_DIFFERENTIAL_ROUNDS", "2"))
NAMES = (
    "a",
    "b",
    "A",
    "ab",
    "a.log",
    "b.pt",
    ".env",
    "x y",
    "数据堠",
    "#n",
    "!b",
    "a1",
    "t ",
    "[a]",
)
GLOBS = ("*", "**", "?", "a*", "*.log", "*b*", "[ab]", "[!a]", "a[[:digit:]]", r"\#n", r"\!b")
GLOBS += ("t\\ ", r"\[a]", "???", "[a", "***", "*堠", "*a**", "b\\")
# Older versions have a fault: against their manual, `/a**/b` matches across folders.
FIRST_RIGHT_GIT = [2, 52]

pytestmark = going(*EACH_END)


async def always(plan):
    return True


def random_path(dice, names=NAMES):
    return "/".join(dice.choices(names, k=dice.choice((1, 1, 2, 2, 3, 4))))


def clear(path):
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def change(dice, top, count, names):
    """Writes, deletes and replaces entries of every kind."""
    for _ in range(count):
        path = top / (name := random_path(dice, names))
        for above in reversed(path.relative_to(top).parents):
            if (top / above).is_symlink() or (top / above).is_file():
                (top / above).unlink()
        clear(path)
        data = dice.randbytes(dice.randrange(4))
        link = Link(dice.choice(("..", "/nowhere", random_path(dice, names), "../../outside")))
        entry = dice.choice((data, data, data, data, link, EMPTY_FOLDER, "nothing"))
        if entry != "nothing":
            lay_out(top, {name: entry})
        if entry is data:
            os.utime(path, (time := PAST + dice.randrange(3), time))


def times_in(top):
    paths = (path for path in top.rglob("*") if path.is_file() and not path.is_symlink())
    return {path.relative_to(top): path.stat().st_mtime for path in paths}


async def test_a_mirror_leaves_what_rsync_leaves(trip, tmp_path):
    source, ours, theirs = trip.source / "tree", trip.target / "tree", tmp_path / "by rsync"
    lay_out(trip.source, {"tree/anchor": b""})  # an empty source is not mirrored
    lay_out(trip.target, {"tree": EMPTY_FOLDER, "outside/precious": b"keep"})
    options = {"recursive": True, "skip_existing": True, "delete": True, "links": LinkMode.KEEP}
    trip.confirm, deleted = always, 0
    for seed in range(ROUNDS):
        dice = random.Random(f"{seed} {trip.way}")
        names, exclude = dice.sample(NAMES, 4), dice.choice(((), (), ("*.log",)))
        change(dice, source, 15, names)
        change(dice, ours, 10, names)
        for path in list(ours.rglob("*.log")) if exclude else ():
            # rsync too gives up where a folder is in the way and holds an excluded file.
            if path.parent != ours and not is_real_folder(source, path.parent.relative_to(ours)):
                clear(path)
        parts.run(parts.rsync(), "-aI", "--delete", f"{ours}/", theirs)
        filters = [f"--exclude={pattern}" for pattern in exclude]
        parts.run(parts.rsync(), "-rlt", "--delete", *filters, f"{source}/", theirs)
        summary = await trip.copy("tree/.", "tree", exclude=exclude, **options)
        assert (seed, summary.failures, contents(ours)) == (seed, (), contents(theirs))
        assert times_in(ours) == times_in(theirs)
        deleted += summary.deleted.files if summary.deleted else 0
    assert deleted
    assert contents(trip.target / "outside") == {"precious": b"keep"}


def is_real_folder(top, below):
    return os.path.realpath(top / below) == str(top.resolve() / below) and (top / below).is_dir()


@functools.cache
def globs():
    version = [int(number) for number in re.findall(r"\d+", parts.run(parts.git(), "--version"))]
    return (*GLOBS, "a**") if version >= FIRST_RIGHT_GIT else GLOBS


def ignore_file(dice, names):
    def line():
        steps = dice.choices((*names, *dice.sample(globs(), 4)), k=dice.choice((1, 1, 1, 2, 3)))
        start, end = dice.choice(("", "", "", "/", "**/")), dice.choice(("", "", "/", " ", "/**"))
        return dice.choice(("", "", "!")) + start + "/".join(steps) + end

    lines = [line() for _ in range(dice.randrange(1, 6))]
    return (dice.choice(("", "\ufeff")) + dice.choice(("\n", "\r\n")).join(lines)).encode()


def make_repository(dice, top, names, home):
    git(top, "init", "-q", "--template=", f"--object-format={dice.choice(('sha1', 'sha256'))}")
    files = sorted(name for name in files_in(top) if ".git/" not in name)
    tracked = dice.sample(files, len(files) // 4)
    git(top, "--literal-pathspecs", "add", "-f", "--", *tracked, home=home)
    form = dice.choice((["--index-version", "4"], ["--split-index"], ["--index-version", "2"]))
    git(top, "update-index", *form)
    git(
        top,
        "-c",
        "splitIndex.maxPercentChange=100",
        "update-index",
        "--force-remove",
        "--",
        *tracked[:1],
    )
    # A disk that ignores case cannot hold both names, and git would list only one of them.
    folds_case = dice.random() < 0.4 and not {"a", "A"} <= set(names)
    git(top, "config", "core.ignoreCase", str(folds_case))
    lay_out(top, {".git/info/exclude": ignore_file(dice, names)})


async def test_gitignore_copies_what_git_lists(trip, private_home, monkeypatch):
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    home = trip.source if server_at(trip, trip.source) else private_home
    top, left_out = trip.source / "project", 0
    for seed in range(ROUNDS):
        dice = random.Random(f"{seed} {trip.way}")
        clear(top), clear(trip.target / "copy")
        lay_out(trip.source, {"project": EMPTY_FOLDER})
        change(dice, top, 40, names := dice.sample(NAMES, 5))
        folders = sorted(p for p in top.rglob("*") if p.is_dir() and not p.is_symlink())
        for folder in (top, *dice.sample(folders, min(len(folders), 4))):
            lay_out(folder, {".gitignore": ignore_file(dice, names)})
        lay_out(home, {".config/git/ignore": ignore_file(dice, names)})
        make_repository(dice, top, names, home)
        if folders and dice.random() < 0.4:
            make_repository(dice, dice.choice(folders), names, home)
        source = dice.choice(folders) if folders and dice.random() < 0.3 else top
        if source != top and any(top.glob("*/**/.git")):
            source = top  # from inside, git cannot tell that the outer repository ignores it
        options = {"recursive": True, "gitignore": True, "links": LinkMode.KEEP}
        summary = await trip.copy(str(source.relative_to(trip.source)), "copy", **options)
        expected = listed_by_git(source, home)
        assert (seed, summary.failures, files_in(trip.target / "copy")) == (seed, (), expected)
        left_out += len([name for name in files_in(source) - expected if ".git/" not in name])
    assert left_out
