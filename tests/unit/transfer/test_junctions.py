"""A Windows junction, played by a folder, since Wine cannot make one."""

import os

from gputui.transfer.endpoints.local import LocalEndpoint
from gputui.transfer.fileops import removing
from gputui.transfer.removal.counting import count
from gputui.transfer.types.failure import FailureReason


async def test_a_junction_counts_as_a_link_and_a_mounted_volume_stays(tmp_path, monkeypatch):
    texts = {"junction": "\\\\?\\D:\\data", "volume": "\\\\?\\Volume{1234}\\"}
    for name in texts:
        (tmp_path / "t" / name).mkdir(parents=True)
        (tmp_path / "t" / name / "behind").write_bytes(b"data")
    inodes = {(tmp_path / "t" / name).stat().st_ino for name in texts}
    monkeypatch.setattr(removing, "is_junction", lambda found: found.st_ino in inodes)
    monkeypatch.setattr(os, "readlink", lambda path: texts[os.path.basename(path)])
    plan = await count(LocalEndpoint(in_threads=False), [str(tmp_path / "t")])
    assert (list(plan.every_path()), plan.bytes) == ([str(tmp_path / "t/junction")], 0)
    assert [failure.reason for failure in plan.failures] == [FailureReason.MOUNT_POINT]
