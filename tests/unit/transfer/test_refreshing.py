"""The parts of a refresh that need no server."""

import os

import pytest

from gputui.transfer.fileops import refreshing
from gputui.transfer.refresh.early_listing import local_tree
from gputui.transfer.types.request import Location, Request


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ("h:data/ds", "box", "box/ds"),
        ("h:ds/", "box/ds", "box/ds"),
        ("h:ds/.", "box", "box"),
        ("box/ds", "h:", "box/ds"),
        ("h:other", "box", None),  # the folder around a first copy may be huge
        ("h:ds", "w5:box", None),
    ],
)
def test_the_tree_that_is_listed_early(tmp_path, source, target, expected):
    def location(operand):
        host, _, path = operand.rpartition(":")
        return Location(host or None, path if host else str(tmp_path / path))

    (tmp_path / "box/ds").mkdir(parents=True)
    request = Request((location(source),), location(target), recursive=True, skip_existing=True)
    assert local_tree(request) == (expected and str(tmp_path / expected))


@pytest.mark.parametrize("has_descriptors", [True, False], ids=["POSIX", "as on Windows"])
def test_a_brief_listing_has_keys_for_plain_files_only(tmp_path, monkeypatch, has_descriptors):
    for name in ("a", "b", "c", "linked"):
        (tmp_path / name).write_text(name)
        os.utime(tmp_path / name, (0, 7.9))
    os.link(tmp_path / "linked", tmp_path / "twin")
    (tmp_path / "link").symlink_to("a")
    (tmp_path / "folder").mkdir()
    monkeypatch.setattr(refreshing, "_NAMES_AT_ONCE", 2)
    monkeypatch.setattr(refreshing, "_PAGE_ROWS", 2)
    if not has_descriptors:
        monkeypatch.setattr(os, "supports_dir_fd", set())
    texts, sizes, others, ends = zip(*refreshing.scan_briefly(str(tmp_path)), strict=True)
    keys = [key for text in texts if text for key in text.split("//")]
    assert (sorted(keys), sum(sizes)) == (["1/7/a", "1/7/b", "1/7/c"], 3)
    assert sorted(row[0] for rows in others for row in rows) == ["folder", "link", "linked", "twin"]
    assert ends == (False, False, False, True)


def test_a_helper_that_was_given_up_writes_no_more_blocks(tmp_path):
    old, partial, allowed = tmp_path / "old", tmp_path / "partial", iter([None])
    old.write_bytes(b"aabbcc")
    partial.touch()
    digests = refreshing.block_digests((str(old), 0, 6), 2)
    with pytest.raises(StopIteration):
        refreshing.reuse_blocks((str(old), 0, 6), 2, digests, str(partial), lambda: next(allowed))
    assert partial.read_bytes() == b"aa"
