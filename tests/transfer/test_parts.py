import contextlib
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from transfer import names, window
from transfer.failure import TransferError
from transfer.sftp import wire
from transfer.sftp.session import Session
from transfer.staffing import workers_wanted


def packet(kind, number, body):
    return struct.pack(">IBI", len(body) + 5, kind, number) + body


@given(st.lists(st.binary(max_size=300), max_size=8), st.randoms(), st.integers(1, 700))
def test_replies_reach_their_requests_however_they_are_ordered_and_cut(bodies, shuffler, step):
    session, got = Session(lambda: None, lambda reply: None), {}
    for at in range(len(bodies)):
        session.request(wire.READ, b"", lambda reply, at=at: got.update({at: bytes(reply.blob())}))
    replies = [packet(wire.DATA, at + 1, wire.string(body)) for at, body in enumerate(bodies)]
    shuffler.shuffle(replies)
    stream = packet(wire.VERSION, 3, b"") + b"".join(replies)
    for start in range(0, len(stream), step):
        session.feed(stream[start : start + step])
    assert got == dict(enumerate(bodies))
    assert not session.expects_reply


@given(st.binary(max_size=60))
def test_a_garbled_listing_is_parsed_or_refused_and_never_invents_data(body):
    entries = []
    with contextlib.suppress(TransferError):
        entries = wire.Reply(wire.NAME, memoryview(b"\0\0\0\2" + body)).names()
    assert len(entries) in (0, 2)
    assert all(name.encode("utf-8", "surrogateescape") in body for name, _ in entries)


@pytest.mark.parametrize(
    "stream", [struct.pack(">IBI", 2**31, wire.DATA, 1), packet(wire.DATA, 7, b"")]
)
def test_a_huge_or_unasked_reply_is_refused_at_once(stream):
    session = Session(lambda: None, lambda reply: None)
    with pytest.raises(TransferError, match="protocol"):
        session.feed(packet(wire.VERSION, 3, b"") + stream)


@pytest.mark.parametrize("name", ["a:b", "..\\x", "C:", "NUL", "com1.txt", "dot.", "space ", "a?"])
def test_names_that_windows_would_misplace_are_refused_only_there(name):
    assert (names.is_usable(name, "win32"), names.is_usable(name, "linux")) == (False, True)


def test_names_clash_by_case_only_where_the_file_system_folds_it():
    clashes = [
        names.identity("É", p) == names.identity("é", p) for p in ("win32", "darwin", "linux")
    ]
    assert clashes == [True, True, False]


@pytest.mark.parametrize(
    ("bytes_per_s", "low", "high"),
    [
        (1e5, window.MIN_BYTES, 300_000),
        (30e6, 1.5e6, 3e6),
        (1e10, window.MAX_BYTES, window.MAX_BYTES),
    ],
)
def test_data_in_flight_follows_the_link(bytes_per_s, low, high):
    flight = window.Window(round_trip_s=0.05)
    for tick in range(500):
        flight.record(int(bytes_per_s / 100), tick / 100)
    assert low <= flight.size_bytes <= high


def test_workers_are_hired_only_for_work_that_repays_them():
    assert workers_wanted(10 << 20, 5, 0.5, 0.05, cores=2) == 0
    assert workers_wanted(1 << 30, 1, None, 0.05, cores=2) == 4
    assert workers_wanted(1 << 30, 1, None, 0.0002, cores=2) == 2
    assert workers_wanted(1 << 30, 1, None, 0.0002, cores=64) == 4
