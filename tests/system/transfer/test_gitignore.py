"""--gitignore in the cases that test_differential.py does not generate."""

import pytest

from gputui.transfer.endpoints.local import LocalEndpoint
from gputui.transfer.types.failure import FailureReason
from gputui.transfer.types.notice import NoticeKind
from tests.rig.files import going
from tests.rig.git import files_in, git, listed_by_git
from tests.rig.trees import Link, contents, lay_out

pytestmark = going("local")


async def copied(trip, source, name="copy"):
    summary = await trip.copy(source, name, recursive=True, gitignore=True)
    assert summary.failures == ()
    return files_in(trip.target / name)


def commit(folder, *ignored):
    git(folder, "init", "-q")
    git(folder, "add", ".")
    git(folder, "add", "-f", *ignored)
    git(folder, "commit", "-qm", "First")


async def test_submodules_and_second_working_trees_keep_their_tracked_files(trip):
    lay_out(trip.source, {"lib/.gitignore": b"*.bin", "lib/tracked.bin": b"", "lib/doc.pt": b""})
    lay_out(trip.source, {"p/.gitignore": b"*.pt\nbuild/", "p/build/kept.pt": b"", "p/x.pt": b""})
    commit(trip.source / "lib", "tracked.bin")
    commit(top := trip.source / "p", "build/kept.pt")
    git(top, "worktree", "add", "-q", "../second")
    git(top, "submodule", "add", "-q", "../lib")
    lay_out(top, {"lib/new.bin": b"", "build/new": b"", ".git/info/exclude": b"notes"})
    lay_out(trip.source, {"second/notes": b""})
    own = {".gitignore", "build/kept.pt"}
    expected = own | {".gitmodules", "lib/.gitignore", "lib/tracked.bin", "lib/doc.pt"}
    assert await copied(trip, "p") == expected == listed_by_git(top)
    assert await copied(trip, "second", "other") == own == listed_by_git(trip.source / "second")


async def test_the_users_configuration_counts_as_it_does_for_git(trip, private_home):
    included = f'[includeIf "gitdir:{trip.source}/"]\n\tpath = "work config" ; a comment\n'
    lay_out(private_home, {".gitconfig": included.encode(), ".config/git/ignore": b"kept"})
    lay_out(private_home, {"work config": b"[Core] excludesFile=~/mine\r\n", "mine": b"*.swp"})
    lay_out(trip.source, {"p/a.SWP": b"", "p/kept": b""})
    git(top := trip.source / "p", "init", "-q")
    git(top, "config", "core.ignorecase", "true")
    assert await copied(trip, "p") == {"kept"} == listed_by_git(top)


async def test_without_a_repository_only_the_copied_folders_ignore_files_count(trip):
    lay_out(trip.source, {".gitignore": b"*", "p/.gitignore": b"*.pt", "p/a": b"", "p/s/b.pt": b""})
    assert await copied(trip, "p") == {".gitignore", "a"}


async def test_an_ignored_source_is_left_out_with_a_notice(trip):
    lay_out(
        trip.source, {"p/.gitignore": b"data/\n*.pt", "p/a": b"", "p/m.pt": b"", "p/data/x": b""}
    )
    lay_out(trip.source, {"p/keys.pt": Link("../outside"), "outside/secret": b""})
    git(trip.source / "p", "init", "-q")
    assert await copied(trip, "p/*") == {"a"}
    assert trip.events.count(NoticeKind.IGNORED_SOURCE) == 3
    assert await copied(trip, "p/keys.pt/", "with a slash") == set()
    git(trip.source / "outside", "init", "-q")  # a project of its own counts, as a real folder does
    assert await copied(trip, "p/keys.pt", "project") == {"secret"}


@pytest.mark.parametrize(
    ("name", "data", "reason"),
    [
        (".git/index", b"DIRC\0\0\0\2\0\0\0\1", FailureReason.BAD_GIT_FILE),
        (".git", b"gitdir: /gone", FailureReason.BAD_GIT_FILE),
        (".gitignore", ".env".encode("utf-16"), FailureReason.IGNORE_FILE_NOT_TEXT),
        (".gitignore", b"*.pt\r.env\r", FailureReason.IGNORE_FILE_NOT_TEXT),
        (".gitignore", b"x" * (1 + (1 << 20)), FailureReason.GIT_FILE_TOO_LARGE),
    ],
    ids=["damaged index", "lost repository", "UTF-16", "CR line ends", "huge"],
)
async def test_nothing_is_copied_by_rules_that_cannot_be_read(trip, name, data, reason):
    lay_out(trip.source / "p", {".env": b"secret", name: data})
    lay_out(trip.source / "p", {} if name == ".git" else {".git/HEAD": b"ref: refs/heads/main"})
    summary = await trip.copy("p", ".", recursive=True, gitignore=True)
    assert ([failure.reason for failure in summary.failures], contents(trip.target)) == (
        [reason],
        {},
    )


async def test_a_link_is_not_followed_to_a_file_that_its_repository_ignores(trip):
    lay_out(trip.source, {".git/HEAD": b"", ".gitignore": b"*", "of-another-repository": b""})
    lay_out(trip.source, {"p/.git/HEAD": b"", "p/.gitignore": b"/.env", "p/.env": b"", "p/a": b""})
    links = {"settings": "../.env", "a": "../a", "b": "../../of-another-repository"}
    lay_out(trip.source / "p/app", {name: Link(text) for name, text in links.items()})
    assert await copied(trip, "p/app") == {"a", "b"}
    assert trip.events.count(NoticeKind.IGNORED_SOURCE) == 1


@pytest.mark.parametrize(
    "repository", [{}, {".git/HEAD": b""}], ids=["no repository", "repository"]
)
async def test_a_disk_without_links_gets_no_ignored_file_through_one(trip, monkeypatch, repository):
    async def make_no_link(*arguments):
        pass

    monkeypatch.setattr(LocalEndpoint, "make_link", make_no_link)
    lay_out(top := trip.source / "p", {".gitignore": b"/.env", ".env": b"", "a": b""} | repository)
    lay_out(top, {"lib/.git/HEAD": b"", "lib/.git/config": b"a token"})
    links = {"b": "a", "env": ".env", "config": "lib/.git/config", "lib/env": "../.env"}
    lay_out(top, {name: Link(text) for name, text in links.items()})
    assert await copied(trip, "p") == {".gitignore", "a", "b"}


async def test_without_a_repository_a_glob_obeys_the_ignore_file_beside_its_matches(trip):
    lay_out(
        trip.source / "p", {".gitignore": b"keys.json\ndata/\n*.pt", "keys.json": b"", "a": b""}
    )
    lay_out(trip.source / "p", {"data/x": b"", "src/m.pt": b"", "src/b": b""})
    assert await copied(trip, "p/*") == {"a", "src/b"}
