import pytest

from gputui.transfer.mirror import mounts

MOUNTINFO = rb"""22 1 8:2 / / rw,relatime shared:1 - ext4 /dev/sda2 rw
40 22 0:35 / /p/net rw,relatime shared:20 - autofs /etc/auto.net rw,fd=6,indirect
41 22 0:36 / /p/nas rw,relatime shared:21 - autofs systemd-1 rw,fd=51,direct
42 41 0:50 / /p/nas rw,relatime shared:30 - nfs4 nas:/export rw
43 22 8:17 / /p/big\040disk rw,relatime shared:31 - xfs /dev/sdb1 rw
"""
FSTAB = b"""# /dev/sdz1 /p/retired ext4 defaults 0 2
UUID=1 / ext4 defaults 0 1
/swapfile none swap sw 0 0
  /dev/sdb1\t/p/big\\040disk xfs defaults 0 2
LABEL=data /p/data/ ext4 nofail 0 2\r
"""


def test_the_tables_are_read_as_people_and_systemd_write_them():
    assert mounts.in_fstab(FSTAB) == {"/", "/p/big disk", "/p/data"}
    units = ["ssh.service", r"p-my\x2ddata.mount", r"mnt-\xe6\x95\xb0.mount", "-.mount"]
    assert mounts.in_units(units) == {"/p/my-data", "/mnt/数", "/"}


@pytest.mark.parametrize(
    ("below", "missing"),
    [
        (["data"], "/p/data"),
        (["data", "data/runs"], "/p/data"),
        (["net"], "/p/net"),
        (["net", "net/lab9"], "/p/net"),
        (["nas"], None),
        (["big disk"], None),
        (["retired"], None),
        (["data2"], None),
    ],
)
def test_a_disk_is_missing_only_where_one_belongs_and_none_is_mounted(below, missing):
    table = mounts.MountTable(*mounts.in_mountinfo(MOUNTINFO), mounts.in_fstab(FSTAB))
    trail = ["/p", *(f"/p/{path}" for path in below)]
    assert table.missing_disk(trail, is_empty=False) == missing
