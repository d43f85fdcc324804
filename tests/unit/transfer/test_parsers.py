"""The parsers of what a server sends: SFTP, and the helper's answers."""

import contextlib
import json
import struct

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from gputui.transfer.endpoints.helper.data_io import HelperIO
from gputui.transfer.endpoints.protocol import wire
from gputui.transfer.endpoints.protocol.session import SftpSession
from gputui.transfer.types.failure import FailureReason, TransferError


def packet(kind, number, body):
    return struct.pack(">IBI", len(body) + 5, kind, number) + body


@given(st.lists(st.binary(max_size=300), max_size=8), st.randoms(), st.integers(1, 700))
def test_replies_reach_their_requests_however_they_are_ordered_and_cut(bodies, shuffler, step):
    session, got = SftpSession(lambda: None, lambda reply: None), {}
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
        entries = wire.Reply(wire.NAME, memoryview(b"\0\0\0\2" + body)).entries()
    assert len(entries) in (0, 2)
    assert all(entry.name.encode("utf-8", "surrogateescape") in body for entry in entries)


@pytest.mark.parametrize(
    "stream", [struct.pack(">IBI", 2**31, wire.DATA, 1), packet(wire.DATA, 7, b"")]
)
def test_a_huge_or_unasked_reply_is_refused_at_once(stream):
    session = SftpSession(lambda: None, lambda reply: None)
    with pytest.raises(TransferError, match="protocol"):
        session.feed(packet(wire.VERSION, 3, b"") + stream)


U32 = st.integers(0, 2**32 - 1)
ATTRIBUTES = st.tuples(
    st.none() | st.integers(0, 2**64 - 1),
    st.none() | st.tuples(U32, U32),
    st.none() | st.integers(0, 0xFFFF),
    st.none() | st.tuples(U32, U32),
    st.none() | st.lists(st.tuples(st.binary(), st.binary()), max_size=2),
)


def encoded(size, owner, mode, times, extensions):
    fields = {
        1: None if size is None else struct.pack(">Q", size),
        2: owner and struct.pack(">II", *owner),
        4: None if mode is None else struct.pack(">I", mode),
        8: times and struct.pack(">II", *times),
        1 << 31: None
        if extensions is None
        else len(extensions).to_bytes(4)
        + b"".join(wire.string(a) + wire.string(b) for a, b in extensions),
    }
    fields = {flag: field for flag, field in fields.items() if field is not None}
    return sum(fields).to_bytes(4) + b"".join(fields.values())


@given(st.lists(st.tuples(st.binary(max_size=20), ATTRIBUTES), min_size=1, max_size=4), st.data())
def test_a_listing_reads_back_whichever_fields_it_has_and_a_cut_one_is_refused(rows, data):
    body = len(rows).to_bytes(4) + b"".join(
        wire.string(name) + wire.string(b"ls -l") + encoded(*fields) for name, fields in rows
    )
    entries = wire.Reply(wire.NAME, memoryview(body)).entries()
    assert [(wire.path(e.name)[4:], e.size, e.mode, e.mtime) for e in entries] == [
        (name, size or 0, mode or 0, times and times[1]) for name, (size, _, mode, times, _) in rows
    ]
    with pytest.raises(TransferError, match="protocol"):
        wire.Reply(
            wire.NAME, memoryview(body[: data.draw(st.integers(0, len(body) - 1))])
        ).entries()


@given(st.binary(max_size=200), st.integers(1, 50))
def test_whatever_a_login_script_prints_before_the_helper_is_passed_over(noise, step):
    greetings = []
    session = SftpSession(lambda: None, greetings.append, marker=b"0123456789abcdef")
    stream = noise + b"0123456789abcdef" + packet(wire.VERSION, 3, b"")
    for start in range(0, len(stream), step):
        session.feed(stream[start : start + step])
    assert len(greetings) == 1


@given(st.binary(max_size=200), st.integers(1, 50))
def test_on_the_cue_all_input_is_sent_again_once_and_before_later_requests(noise, step):
    cue = b"fedcba9876543210"
    session = SftpSession(lambda: None, print, b"program", b"0123456789abcdef", cue=cue)
    session.request(wire.STAT, b"early", print)
    first = session.take_output()
    session.request(wire.STAT, b"later", print)
    stream = noise + cue + noise + cue
    for start in range(0, len(stream), step):
        session.feed(stream[start : start + step])
    assert session.take_output() == b"\n" + cue + b"\n" + first + packet(wire.STAT, 2, b"later")


NUMBERS = st.lists(st.integers(-2, 6), max_size=3)
ANSWERS = st.tuples(NUMBERS, st.just([])) | st.recursive(
    st.none() | st.integers(-2, 6) | st.floats(0, 4) | st.sampled_from(["missing", "x"]),
    lambda inner: st.lists(inner, max_size=3),
)


@given(ANSWERS)
@example([[1, 3], []])
@example([[1.5, 2.5], []])
def test_a_helpers_answer_accounts_for_every_byte_or_is_refused(answer):
    session, got = SftpSession(lambda: None, lambda reply: None), []
    reads = [("a", 1, 0), ("b", 3, 0)]
    HelperIO(session, "h").read_files(reads, lambda blobs, _: got.extend(map(bytes, blobs)))
    text = json.dumps(answer).encode()
    reply = packet(wire.EXTENDED_REPLY, 1, b"data" + text + len(text).to_bytes(4))
    try:
        session.feed(packet(wire.VERSION, 3, b"") + reply)
    except TransferError as error:
        assert (error.failure.reason, got) == (FailureReason.PROTOCOL, [])
    else:
        assert (len(got), b"".join(got)) == (2, b"data")
