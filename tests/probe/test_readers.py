import pytest

from gputui.probe import mps, procfs
from gputui.probe.disks import data_mounts


class Text(procfs.Files):
    def __init__(self, contents):
        self.contents = contents

    def read(self, path, limit=0):
        return self.contents.get(path)


def test_a_process_name_with_brackets_does_not_shift_the_fields():
    line = "7 (a) R 9 (b) S 1 " + "0 " * 17 + "4242 0"
    assert procfs.stat_of(Text({"/proc/7/stat": line}), 7) == ("a) R 9 (b", "S", 1, 4242)


def test_cpu_use_is_unknown_until_there_are_two_readings():
    reader = procfs.MachineReader()
    assert reader.read(Text({"/proc/stat": "cpu 100 0 0 100 0 0 0 0 9 9"}))["cpu_pct"] is None
    assert reader.read(Text({"/proc/stat": "cpu 120 0 5 160 15 0 0 0 99 9"}))["cpu_pct"] == 25


def test_data_disks_are_told_from_system_mounts():
    mounts = r"""/dev/sda2 / ext4 rw 0 0
/dev/sda1 /boot ext4 rw 0 0
/dev/loop0 /snap/core squashfs ro 0 0
/dev/sdb /data\040one xfs rw 0 0
/dev/sdb /srv/bound-again xfs rw 0 0
/dev/sdc /var/lib/docker xfs rw 0 0
tmpfs /mnt/ram tmpfs rw 0 0
nas:/x /nas nfs4 rw 0 0
"""
    assert data_mounts(mounts) == ["/", "/data one", "/nas"]


@pytest.mark.parametrize(
    ("answer", "clients"),
    [
        ("12\n34\n100.0\n", [12, 34]),
        ("37.5\n", []),
        ("", None),
        ("12\n", None),
        ("Server 9 not found\n100.0\n", None),
    ],
)
def test_a_client_list_counts_only_with_its_closing_answer(answer, clients):
    assert mps.parse_clients(answer) == clients
