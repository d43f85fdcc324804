"""Tells where a helper runs. This is part of the helper, so the rules in files.py apply."""

import os


def identity(pid: int) -> "list[object]":
    """Returns values that two helpers share only if they run as one account on one machine.

    Host keys do not prove that, because clones share them. Containers even share the boot ID, but
    they do not see each other's processes, so `pid` names a process that both must see.
    """
    with open("/proc/sys/kernel/random/boot_id") as boot, open(f"/proc/{pid}/stat", "rb") as stat:
        boot_id, start_ticks = boot.read(), int(stat.read().rpartition(b")")[2].split()[19])
    root = os.stat("/")
    network = os.readlink("/proc/self/ns/net")
    return [boot_id, start_ticks, network, os.getuid(), root.st_dev, root.st_ino]


def describe(pid: int) -> "list[object]":
    """Returns a pid, the identity by it, and this login's SSH_CONNECTION. 0 is this process."""
    pid = pid or os.getpid()
    return [pid, identity(pid), os.environ.get("SSH_CONNECTION", "")]
