"""Compression through a real sshd, on a link of 16 MB/s."""

from gputui.transfer.direct import sender
from gputui.transfer.endpoints.helper.link_meter import LinkMeter
from gputui.transfer.types.notice import NoticeKind
from tests.rig.files import going, text, tree, write, write_mixed
from tests.rig.trees import MIB, lay_out, noise


def saved_percent(trip):
    notices = [each for each in trip.notices if each.kind is NoticeKind.COMPRESSED]
    return int(notices[0].detail.rstrip("%")) if notices else 0


@going("download", "upload", "relay", slow=True)
async def test_a_file_that_changes_its_nature_is_followed(trip):
    data = noise(5 * MIB) + text(6 * MIB) + noise(MIB)
    lay_out(trip.source, {"mixed": data})
    summary = await trip.copy("mixed", ".", connections=0)
    assert (summary.failures, (trip.target / "mixed").read_bytes() == data) == ((), True)
    assert summary.bytes == trip.transfer.progress().done_bytes == len(data)
    assert 5 < saved_percent(trip) <= 50


@going("download", "upload", slow=True)
async def test_batches_of_small_files_are_compressed_by_a_worker_too(trip, workers_first):
    for number in range(100):
        write_mixed(trip.source / f"ds/{number}", 3000 * number)
    summary = await trip.copy("ds", "ds", recursive=True, connections=1)
    assert (summary.failures, tree(trip.target / "ds")) == ((), tree(trip.source / "ds"))
    assert (summary.connections, saved_percent(trip) > 5) == (2, True)


@going("direct")
async def test_a_direct_copy_on_a_long_link_is_compressed_between_the_servers(trip, monkeypatch):
    monkeypatch.setattr(sender, "LinkMeter", lambda round_trip_s: LinkMeter(0.05))
    for name, size in {"small": 100_000, "large": 4 * MIB}.items():
        write_mixed(trip.source / "ds" / name, size)
    summary = await trip.copy("ds", "ds", recursive=True)
    assert (summary.failures, tree(trip.target / "ds")) == ((), tree(trip.source / "ds"))
    assert 5 < saved_percent(trip) <= 52


@going("download", "upload by SFTP", slow=True)
async def test_noise_and_plain_sftp_travel_as_they_are(trip):
    fill = write if "lab9" in trip.lab.servers else write_mixed
    data = fill(trip.source / "big", 6 * MIB)
    await trip.copy("big", ".", connections=0)
    assert (tree(trip.target), saved_percent(trip)) == ({"big": data}, 0)
