"""What is compressed, on simulated links and processors, and what becomes of a bad piece."""

import ctypes
import json
import os
import random
import struct
import tracemalloc
import zlib
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from gputui.transfer.endpoints.helper.data_io import HelperIO
from gputui.transfer.endpoints.helper.link_meter import LinkMeter
from gputui.transfer.endpoints.helper.zstd_codec import Zstd
from gputui.transfer.endpoints.protocol import wire
from gputui.transfer.endpoints.protocol.session import SftpSession
from gputui.transfer.fileops import compression, serve
from gputui.transfer.fileops.compression import (
    BLOCK_BYTES,
    Codec,
    Compressor,
    are_promising,
    decompress,
)
from gputui.transfer.fileops.system_zstd import SystemZstd
from gputui.transfer.types.failure import TransferError
from tests.rig.files import text

ROUNDS = int(os.environ.get("GPUTUI_COMPRESSION_ROUNDS", "20"))
VPN, LAN = 0.03, 0.0002
TEXT = text(1 << 20)
NOISE = random.Random(0).randbytes(1 << 20)


def system_zstd():
    try:
        return SystemZstd()
    except OSError:
        pytest.skip("this system has no libzstd")


CODECS = {"zlib": Codec, "the client's zstd": Zstd, "the helper's zstd": system_zstd}


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_any_piece_comes_back_as_it_was(seed):
    dice = random.Random(seed)
    sender, receiver = [(Codec, Codec), (Zstd, system_zstd), (system_zstd, Zstd)][seed % 3]
    sizes = [0, 1, 5000, BLOCK_BYTES - 1, BLOCK_BYTES, BLOCK_BYTES + 1]
    blobs = [dice.choice([TEXT, NOISE])[: dice.choice(sizes)] for _ in range(dice.randint(1, 5))]
    blocks, block_sizes = Compressor(sender()).compress(blobs, dice.choice([1e5, 1e12]))
    sent = b"".join(blocks)
    assert len(sent) <= sum(map(len, blobs))
    assert decompress(receiver(), memoryview(sent), block_sizes) == b"".join(blobs)


def weights(width):
    """Normally distributed weights, as float32 or as bfloat16."""
    dice = random.Random(0)
    return b"".join(struct.pack("<f", dice.gauss(0, 0.02))[-width:] for _ in range(20_000))


def test_only_data_that_shrinks_well_is_tried():
    with open(compression.__file__, "rb") as file:
        assert are_promising([file.read()])
    assert are_promising([b""] * 3 + [b"a short line\n"] * 5000)
    assert are_promising([NOISE[:100_000] + TEXT[:300_000]])
    assert not are_promising([TEXT[:2000], NOISE])  # a header, and then a picture
    assert not are_promising([weights(4)])
    assert not are_promising([weights(2)])
    assert not are_promising([])
    assert not are_promising([TEXT] * 9)  # more than the receiver accepts


def simulate(monkeypatch, link, level_1, round_trip_s=VPN, disk=1e12, one_core=False, gain=1):
    """Returns the rate of a copy of text, and the levels used. Rates are in bytes per second.

    The disk and zlib work in turn, while the link works beside them unless they share `one_core`.
    """
    levels, cpu_s, link_s = set(), 0.0, 0.0

    def compress(block, level):
        nonlocal cpu_s
        levels.add(level)
        cpu_s += len(block) / level_1 * {1: 1, 4: 1.5, 6: 3}[level]
        return block[: int(len(block) / {1: 3.8, 4: 4.5, 6: 4.8}[level] / gain)]

    monkeypatch.setattr(compression, "zlib", SimpleNamespace(compress=compress))
    meter, compressor, piece = (
        LinkMeter(round_trip_s),
        Compressor(Codec(), lambda: cpu_s),
        TEXT[: 256 << 10],
    )
    pieces = int(10 * min(link, 3 * disk) / len(piece))
    for _ in range(pieces):
        meter.note_request(link_s)
        cpu_s = max(cpu_s, link_s - (0 if one_core else 0.1)) + len(piece) / disk
        rate = meter.slow_bytes_per_s
        sent = sum(map(len, compressor.compress([piece], rate)[0] if rate else [piece]))
        link_s = max(link_s, cpu_s) + sent / link if one_core else max(link_s + sent / link, cpu_s)
        meter.note_reply(link_s, sent, len(piece), len(piece) / disk)
    return pieces * len(piece) / link_s, levels


def test_a_slower_link_gets_a_higher_level(monkeypatch):
    assert simulate(monkeypatch, 12.5e6, 110e6)[0] > 4.3 * 12.5e6
    assert simulate(monkeypatch, 1e6, 110e6)[0] > 4.6e6
    assert simulate(monkeypatch, 5e6, 110e6, LAN)[0] > 4.5 * 5e6  # such as a weak Wi-Fi


def test_a_fast_link_is_left_alone(monkeypatch):
    assert simulate(monkeypatch, 118e6, 110e6, LAN) == (pytest.approx(118e6, rel=0.01), set())
    assert simulate(monkeypatch, 500e6, 110e6)[0] > 0.95 * 500e6


@pytest.mark.parametrize("level_1", [1e6, 8e6, 30e6])
@pytest.mark.parametrize("link", [12.5e6, 50e6])
def test_a_slow_processor_never_leaves_the_link_idle(monkeypatch, link, level_1):
    assert simulate(monkeypatch, link, level_1)[0] > 0.99 * link


def test_data_that_shrinks_very_well_does_not_make_a_slow_link_pass_for_a_fast_one(monkeypatch):
    rate, _ = simulate(monkeypatch, 5e6, 400e6, gain=5)
    assert rate > 21 * 5e6


def test_a_slow_disk_is_not_taken_for_a_slow_link(monkeypatch):
    assert simulate(monkeypatch, 500e6, 110e6, disk=20e6)[0] > 0.97 * 20e6


def test_compression_stops_where_it_takes_its_time_from_sshd(monkeypatch):
    assert simulate(monkeypatch, 40e6, 15e6, LAN, one_core=True)[0] > 0.93 * 40e6


def flipped(data, index):
    return data[:index] + bytes([data[index] ^ 1]) + data[index + 1 :]


def bad_pieces(good):
    return {
        "a flipped bit": (flipped(good, 30), [[len(good), 5000]]),
        "a wrong checksum": (flipped(good, len(good) - 1), [[len(good), 5000]]),
        "no checksum": (good[:-4], [[len(good) - 4, 5000]]),
        "bytes after its end": (good + b"x", [[len(good) + 1, 5000]]),
        "bytes after the last block": (good + b"x", [[len(good), 5000]]),
        "longer than stated": (good, [[len(good), 4999]]),
        "shorter than stated": (good, [[len(good), 5001]]),
        "a negative size": (good, [[len(good) + 1, 5000], [-1, -1]]),
        "a huge block": (good, [[len(good), 1 << 40]]),
        "too many blocks": (good * 2000, [[len(good), 5000]] * 2000),
    }


BAD_PIECES = bad_pieces(zlib.compress(TEXT[:5000]))


@pytest.mark.parametrize("kind", CODECS)
def test_each_codec_refuses_every_bad_piece(kind):
    codec = CODECS[kind]()
    for data, sizes in bad_pieces(bytes(codec.compress(memoryview(TEXT[:5000]), 1))).values():
        with pytest.raises(ValueError, match="compressed"):
            decompress(codec, memoryview(data), sizes)


def reply_of(answer, data=b""):
    trailer = json.dumps(answer).encode()
    return wire.Reply(wire.EXTENDED_REPLY, memoryview(data + trailer + len(trailer).to_bytes(4)))


def helper_io(codec_name="zlib"):
    requests = []
    session = SimpleNamespace(request=lambda kind, body, then: requests.append((body, then)))
    io = HelperIO(session, "lab9")
    io.note_entered(reply_of(codec_name))
    io.tune(VPN, 1)
    return io, requests


@pytest.mark.parametrize("name", BAD_PIECES)
def test_a_bad_piece_from_a_server_is_an_error_and_is_not_passed_on(name):
    (io, requests), (data, sizes), arrived = helper_io(), BAD_PIECES[name], []
    io.read_range(("a", 5000, 0), "partial", 0, 5000, arrived.append)
    with pytest.raises(TransferError, match="protocol") as raised:
        requests[0][1](reply_of([None, sizes, 0], data))
    assert "compressed" in raised.value.failure.detail
    assert arrived == []


def test_a_bad_piece_from_the_client_is_not_written_and_ends_in_an_error(tmp_path, monkeypatch):
    (partial := tmp_path / "partial").write_bytes(b"old")
    helper, answers, (io, requests) = serve.Helper(), [], helper_io()
    monkeypatch.setattr(helper, "_reply", answers.append)
    data, sizes = BAD_PIECES["a wrong checksum"]
    monkeypatch.setattr(helper, "_data", memoryview(data))
    helper.do_piece(sizes, None, "write_range", str(partial), 0)
    io.write_range("partial", 0, TEXT, pytest.fail)
    with pytest.raises(TransferError) as raised:
        requests[0][1](reply_of(*answers))
    assert raised.value.failure.detail.startswith("a compressed block is damaged")
    assert partial.read_bytes() == b"old"


@pytest.mark.parametrize("kind", CODECS)
def test_a_block_that_would_grow_a_thousandfold_takes_no_memory(kind):
    codec = CODECS[kind]()
    bomb = memoryview(codec.compress(memoryview(bytes(20 << 20)), 1))
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="stated size"):
            decompress(codec, bomb, [[len(bomb), BLOCK_BYTES]])
        assert tracemalloc.get_traced_memory()[1] < 3 * BLOCK_BYTES
    finally:
        tracemalloc.stop()


def test_a_piece_is_offered_for_sending_before_the_next_is_compressed():
    offered = []
    session = SftpSession(lambda: offered.append(session.has_bulk), pytest.fail)
    for body in (b"small", NOISE[:50_000], b"small", NOISE[:50_000]):
        session.request(wire.EXTENDED, body, pytest.fail)
    assert offered == [True, True]


@pytest.mark.parametrize(
    ("codec_name", "start"), [("zstd", b"\x28\xb5\x2f\xfd"), ("zlib", b"\x78"), (None, TEXT[:99])]
)
def test_a_server_gets_data_in_the_codec_that_it_has_named(codec_name, start):
    io, requests = helper_io(codec_name)
    io.write_range("partial", 0, TEXT, pytest.fail)
    assert b"".join(requests[0][0]).startswith(start)


@pytest.mark.parametrize("lack", [None, ImportError, OSError, AttributeError])
def test_a_helper_without_a_usable_zstd_names_zlib(lack, monkeypatch):
    system_zstd()
    helper, answers = serve.Helper(), []
    monkeypatch.setattr(helper, "_reply", answers.append)
    if lack:
        monkeypatch.setattr(ctypes, "CDLL", Mock(side_effect=lack))
    helper.do_enter(".", None, True)
    assert answers == ["zlib" if lack else "zstd"]
