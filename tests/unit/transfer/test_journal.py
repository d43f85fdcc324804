"""The journal never says that more is there than is."""

import json
import os
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gputui.transfer.journal import store
from gputui.transfer.types.entry import Entry
from gputui.transfer.types.range_set import RangeSet
from gputui.transfer.types.request import LinkMode, Location, Request
from gputui.transfer.types.work_item import File

SIZE = 60
SPANS = st.lists(st.tuples(st.integers(0, SIZE), st.integers(0, SIZE)), max_size=12)
REQUEST = Request((Location("lab9", "ds"),), Location(None, "/to"), recursive=True)

VERSION_1 = """\
{"version": 1, "token": "0123abcd"}
["request",{"sources":[{"host":"lab9","path":"ds"}],"target":{"host":null,"path":"/to"},\
"recursive":true,"preserve":false,"skip_existing":false,"verify":false,"include":[],"exclude":[],\
"connections":null,"limit_bytes_per_s":null,"dry_run":false}]
["into",false]
["batch","0123abcd0000001",["/to/"]]
["batch","0123abcd0000002",["/to/sub/"]]
["done","0123abcd0000001",false,[["/to/a",5,77]]]
["begin","/to/big","/to/big.0123abcd0000003.gputui-part",100,88]
["ranges","/to/big","/to/big.0123abcd0000003.gputui-part",[[0,10],[20,30]]]
["progress",25,105]
"""
VERSION_2 = """\
{"version": 2, "token": "0123abcd"}
["request",{"sources":[{"host":"lab9","path":"ds"}],"target":{"host":null,"path":"/to"},\
"recursive":true,"preserve":false,"skip_existing":false,"verify":false,"include":[],"exclude":[],\
"connections":null,"limit_bytes_per_s":null,"dry_run":false,"links":"keep"}]
["into",false]
["folder",1234]
["batch","0123abcd0000001",["/to/"]]
["arrived","0123abcd0000001",[["/to/a",5,77,55]]]
["begin","/to/big","/to/big.0123abcd0000003.gputui-part",100,88,"ds/big"]
["ranges","/to/big","/to/big.0123abcd0000003.gputui-part",[[0,10]]]
["left","/to/big",99]
"""


def covered(spans):
    return {at for start, end in spans for at in range(start, end)}


@given(SPANS, st.integers(0, SIZE))
def test_a_range_set_is_the_set_of_its_bytes(added, size):
    spans, expected = RangeSet(added), covered(added)
    assert (covered(spans), spans.count) == (expected, len(expected))
    assert covered(spans.gaps(size)) == set(range(size)) - expected
    edges = [edge for span in spans for edge in span]
    assert edges == sorted(set(edges))


@given(st.lists(SPANS | st.none(), max_size=6), st.floats(0, 1), st.binary(max_size=20))
def test_a_journal_cut_anywhere_holds_the_ranges_of_its_whole_lines(steps, cut, rubbish):
    """None starts the file again, as when its source has changed."""
    with tempfile.TemporaryDirectory() as folder:
        journal = store.take(path := Path(folder, "j.jsonl"), REQUEST)
        truth, have = {0: set()}, set()
        for number, spans in enumerate([None, *steps]):
            if spans is None:
                partial, have = f"big.{journal.tag(number)}.gputui-part", set()
                journal.write("begin", "big", partial, SIZE, number)
            else:
                journal.write("ranges", "big", partial, [list(span) for span in spans])
                have = have | covered(spans)
            truth[path.stat().st_size] = have
        store.release(path, journal, keep=True)
        length = int(cut * path.stat().st_size)
        path.write_bytes(path.read_bytes()[:length] + b"\0" + rubbish)
        for run in range(2):  # what the next run adds must not be lost to the broken line
            journal = store.take(path, REQUEST)
            found = covered(journal.partial_files["big"].ranges) if journal.partial_files else set()
            assert found == truth[max(at for at in truth if at <= length)]
            assert journal.into == (True if run else None)
            journal.note_into(True)
            store.release(path, journal, keep=True)


def test_a_rerun_after_a_line_was_cut_off_is_listed_with_its_own_options(tmp_path):
    (path := tmp_path / "j.jsonl").write_text(VERSION_1 + '["ranges",' + 1000 * " ")
    store.release(path, store.take(path, again := replace(REQUEST, verify=True)), keep=True)
    assert [found.request for found in store.unfinished(tmp_path)] == [again]
    assert path.read_text().endswith("}]\n")


def test_format_version_1_opens_whole(tmp_path):
    path = store.path_in_format_1(tmp_path, REQUEST)
    assert path.name == "9c2e838d38084e30bbb5d2d7.jsonl"
    path.write_text(VERSION_1)
    (found,) = store.unfinished(tmp_path)
    assert (found.request, found.done_bytes, found.total_bytes) == (REQUEST, 25, 105)
    journal = store.peek(path)
    assert (journal.into, journal.open_batches) == (False, {"0123abcd0000002": ["/to/sub/"]})
    assert journal.partial_files["/to/big"].ranges.gaps(100) == [(10, 20), (30, 100)]
    assert list(journal.witnesses) == [("/to/a", 5, 77, None)]
    # It does not say how the target was left, so that file will be compared.
    file = File("a", 5, 77, "/to/a", 0o644, None, 0)
    assert journal.is_as_left(file, Entry("a", size=5)) is False


def test_a_journal_of_format_1_gets_its_new_name_and_version_and_loses_no_line(tmp_path):
    (former := tmp_path / "old.jsonl").write_text(VERSION_1, newline="")
    store.release(path := tmp_path / "new.jsonl", store.take(path, REQUEST, former), True)
    assert os.listdir(tmp_path) == ["new.jsonl"]
    assert path.read_text().startswith(VERSION_1.replace(": 1,", ": 2,", 1))


def test_format_version_2_opens_whole(tmp_path):
    (path := tmp_path / "j.jsonl").write_text(VERSION_2)
    (found,) = store.unfinished(tmp_path)
    assert found.request == replace(REQUEST, links=LinkMode.KEEP)
    journal = store.peek(path)
    assert (journal.into, journal.birth, journal.open_batches) == (False, 1234, {})
    big = journal.partial_files["/to/big"]
    assert (big.source, list(big.ranges), big.last_fingerprint) == ("ds/big", [(0, 10)], 99)
    file = File("a", 5, 77, "/to/a", 0o644, None, 0)
    assert [journal.is_as_left(file, Entry("a", fingerprint=n)) for n in (55, 56)] == [True, False]
    assert journal.is_as_left(file._replace(fingerprint=78), Entry("a", fingerprint=55)) is False


@pytest.mark.parametrize(("ending", "into"), [("", False), ('["ended"]\n', None)])
def test_an_old_journal_expires_when_it_is_read_and_stays_expired(tmp_path, ending, into):
    (path := tmp_path / "j.jsonl").write_text(VERSION_2 + ending, newline="")
    os.utime(path, (1, 1))
    for _ in range(2):
        store.release(path, journal := store.take(path, REQUEST), keep=True)
        file = File("a", 5, 77, "/to/a", 0o644, None, 0)
        assert journal.is_as_left(file, Entry("a", fingerprint=55)) is None
        assert (journal.into, list(journal.partial_files)) == (into, ["/to/big"])


def test_a_journal_of_a_later_version_is_left_alone(tmp_path):
    (path := tmp_path / "j.jsonl").write_text(text := VERSION_1.replace(": 1,", ": 3,", 1))
    with pytest.raises(store.LaterVersion):
        store.take(path, REQUEST)
    assert (store.unfinished(tmp_path), path.read_text()) == ([], text)


def test_a_journal_cannot_claim_a_file_that_is_not_its_own_partial(tmp_path):
    line = json.dumps(["begin", "/to/x", "/home/me/thesis.tex", 1, 1])
    (path := tmp_path / "j.jsonl").write_text(f"{VERSION_1}{line}\n")
    assert list(store.peek(path).partial_files) == ["/to/big"]


def test_only_old_journals_of_runs_that_ended_are_forgotten(tmp_path):
    for name, ending in (("ended", '["ended"]\n'), ("recent", '["ended"]\n'), ("cut", "")):
        (tmp_path / f"{name}.jsonl").write_text(VERSION_1 + ending, newline="")
    for name in ("ended", "cut"):
        os.utime(tmp_path / f"{name}.jsonl", (1, 1))
    store.forget_old(tmp_path)
    assert sorted(os.listdir(tmp_path)) == ["cut.jsonl", "recent.jsonl"]


def test_a_direct_copy_is_still_direct_when_the_app_resumes_it(tmp_path):
    request, path = replace(REQUEST, direct=True, forward_agent=True), tmp_path / "a.jsonl"
    journal = store.take(path, request)
    journal.write("begin", "/to/big", "/to/big.gputui-part", 100, 88, "ds/big")
    store.release(path, journal, keep=True)
    assert [each.request for each in store.unfinished(tmp_path)] == [request]
