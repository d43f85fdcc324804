"""Seeded faults at random moments of a copy. GPUTUI_FAULT_ROUNDS=200 gives the full run."""

import contextlib
import os
import random
import signal
import time

import pytest

from tests.rig.files import DIRECTIONS, Trip, partial_bytes, tree, write, write_mixed
from tests.rig.lab import digest, wait_for
from tests.rig.listener import family, send_signal
from tests.rig.trees import MIB, PARTIAL, lay_out, noise, summarized

ROUNDS = int(os.environ.get("GPUTUI_FAULT_ROUNDS", "9"))
SFTP = "Subsystem sftp {sftp_server} -d $HOME"  # a process of its own, which can be killed


def kill_the_client(process, listener, dice):
    everyone = family(process.pid)
    number, pids = dice.choice(
        [(signal.SIGKILL, everyone), (signal.SIGKILL, everyone[:1]), (signal.SIGINT, everyone[:1])]
    )
    send_signal(pids, number)
    return pids


def kill_the_servers_end(process, listener, dice):
    programs = listener.pids("python3") + listener.pids("sftp-server")
    pids = dice.choice([programs, listener.pids("sshd")]) or listener.pids("")
    send_signal(pids, signal.SIGKILL)
    return pids


def cut_the_link(process, listener, dice):
    send_signal(pids := listener.wires(), signal.SIGSTOP)
    time.sleep(dice.uniform(0, 0.3))  # what is sent meanwhile is lost
    send_signal(pids, signal.SIGKILL)
    return pids


FAULTS = (kill_the_client, kill_the_servers_end, cut_the_link)


def files_in(folder):
    found = {}
    for above, _, names in os.walk(folder):
        for path in (os.path.join(above, name) for name in names):
            with contextlib.suppress(FileNotFoundError):
                found[os.path.relpath(path, folder)] = os.stat(path)
    return found


@pytest.mark.parametrize(
    ("seed", "is_direct"),
    [*((seed, False) for seed in range(ROUNDS)), *((seed, True) for seed in range(6, ROUNDS, 6))],
)
def test_whatever_strikes_the_copy_ends_identical(lab, tmp_path, seed, is_direct):
    dice = random.Random(seed)
    way = DIRECTIONS[seed % 3] + dice.choice(["", "", " by SFTP"])
    way = "direct" if is_direct else way
    trip = Trip(lab, tmp_path, way, {"slow": True, "sshd": [SFTP, "RekeyLimit 3M"]})
    sizes = {f"large/{n}": dice.randint(3 << 20, 20 << 20) for n in range(3)}
    sizes |= {f"small{n % 5}/{n}": dice.randint(0, 80_000) for n in range(400)}
    # In every second round, much of the data is compressed on its way.
    fill = write_mixed if seed % 2 else write
    new = {name: fill(trip.source / "ds" / name, size) for name, size in sizes.items()}
    # Either the copy is made afresh, where a rerun could nest, or it replaces old files.
    old = {name: trip.put(f"ds/{name}", 7) for name in list(sizes)[: dice.choice([0, 20])]}
    copy = trip.target / "ds"
    command = ("-r", "--connections", str(dice.randint(0, 2)), "ds", "." if old else "ds")

    # SFTP alone writes an old file in place, once the new one is whole beside it.
    in_place = old.keys() if way in ("upload by SFTP", "relay by SFTP") else set()

    def arrived_bytes():
        found = files_in(copy)
        for name in found.keys() & sizes.keys() - in_place:
            assert found[name].st_size == sizes[name] or (name in old and found[name].st_size == 7)
        return sum(512 * status.st_blocks for status in found.values())

    listener = dice.choice(list(lab.servers.values())).listener
    if trip.between:  # the connection between the servers can be struck too
        listener = trip.between if seed % 12 == 6 else listener
    # The rest must take long enough for the fault to strike, and text takes less.
    moment = dice.uniform(-0.1, 0.8 if fill is write else 0.55) * sum(sizes.values())
    with trip.start(*command) as process:
        wait_for(listener.sessions)  # a wire starts before the program at its end
        wait_for(lambda: listener.wires() and arrived_bytes() >= moment, seconds=60)
        time.sleep(dice.uniform(0, 0.1))
        assert process.poll() is None, process.stderr.read()
        assert FAULTS[seed // 3 % 3](process, listener, dice)
        wait_for(lambda: arrived_bytes() >= 0 and process.poll() is not None, seconds=90)
        stderr = process.stderr.read()
    print(way, command, process.returncode, stderr)
    assert "Traceback" not in stderr
    # Only the real names: the helper may still be removing its partial files.
    named = files_in(copy).keys() & new.keys()
    for name in named:
        if digest((copy / name).read_bytes()) not in (new[name], old.get(name)):
            assert name in in_place
            assert new[name] in [digest(p.read_bytes()) for p in copy.glob(f"{name}.*{PARTIAL}")]
    assert old.keys() <= named
    if process.returncode:
        rerun = trip.cp(*command)
        assert rerun.returncode == 0, rerun.stderr
    assert tree(copy) == tree(trip.source / "ds")
    assert (os.listdir(trip.target), os.listdir(trip.journals)) == (["ds"], [])
    for server in [lab.servers["w5"]] if trip.between else lab.servers.values():
        logins = sum(each.connections for each in (server.listener, *server.twin_listeners))
        assert server.log().count("NEWKEYS received") > logins


@pytest.mark.parametrize("seed", range(ROUNDS // 3))
def test_whatever_strikes_a_refresh_each_file_is_the_old_or_the_new_one(lab, tmp_path, seed):
    dice = random.Random(f"refresh {seed}")
    trip = Trip(lab, tmp_path, DIRECTIONS[seed % 3], {"slow": True, "sshd": [SFTP]})
    old, new = {}, {}
    for name in "ab":
        old[name] = noise(dice.randint(4 * MIB, 6 * MIB), name)
        edited = bytearray(old[name][: dice.choice([None, 3 * MIB])])
        edited[dice.randrange(len(edited))] ^= 1
        new[name] = bytes(edited) + noise(5 * MIB, name)
    lay_out(trip.target / "ds", old)
    lay_out(trip.source / "ds", new)
    old, new, command = summarized(old), summarized(new), ("-r", "--skip-existing", "ds", ".")
    listener, moment = dice.choice(list(lab.servers.values())).listener, dice.uniform(0, 7 * MIB)
    with trip.start(*command) as process:
        wait_for(lambda: partial_bytes(trip.target) > moment or process.poll() is not None)
        assert process.poll() is None, process.stderr.read()
        assert FAULTS[(seed + seed // 3) % 3](process, listener, dice)
        said = process.communicate(timeout=90)[1]
    assert "Traceback" not in said
    for name in old:
        assert digest((trip.target / "ds" / name).read_bytes()) in (old[name], new[name])
    if process.returncode:
        rerun = trip.cp(*command)
        assert rerun.returncode == 0, rerun.stderr
    else:
        assert "reused" in said
    assert (tree(trip.target / "ds"), os.listdir(trip.journals)) == (new, [])
