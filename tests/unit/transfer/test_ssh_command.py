"""The command by which a source reaches its target. The errors are those of OpenSSH's ssh."""

import subprocess

import pytest

from gputui.transfer.direct import advice, ssh_command
from gputui.transfer.direct.ssh_command import Address
from gputui.transfer.types.progress import Progress
from gputui.transfer.types.route import Destination
from tests.rig import parts

TARGET = Destination("w5", "w5.lab", 22, "me", b"", ("ssh-ed25519",), ("new", "aes128-ctr"), False)
LAX_CONFIG = """
StrictHostKeyChecking no
UserKnownHostsFile /dev/null
HostKeyAlias another
UpdateHostKeys yes
VerifyHostKeyDNS yes
ControlPath /tmp/master
ProxyJump gate
BatchMode no
PreferredAuthentications password
ConnectionAttempts 5
ForwardAgent yes
LocalForward 8888 localhost:8888
DynamicForward 1080
RequestTTY force
User root
"""


def test_ssh_takes_none_of_the_settings_that_would_weaken_the_login(tmp_path):
    parts.openssh()
    (config := tmp_path / "config").write_text(LAX_CONFIG)
    ssh, *rest = ssh_command.command(TARGET, Address("w5", "fe80::1%lo", 2200), "true", False)
    lines = subprocess.check_output([ssh, "-GF", config, *rest], text=True).splitlines()
    found = dict(line.split(" ", 1) for line in lines)
    assert not found.keys() & {"controlpath", "proxyjump", "localforward", "dynamicforward"}
    wanted = {
        "hostname": "fe80::1%lo",
        "port": "2200",
        "user": "me",
        "ciphers": "aes128-ctr",
        "stricthostkeychecking": "true",
        "userknownhostsfile": "/proc/self/environ",
        "hostkeyalias": "gputui-target",
        "updatehostkeys": "false",
        "verifyhostkeydns": "false",
        "batchmode": "yes",
        "preferredauthentications": "publickey",
        "connectionattempts": "1",
        "forwardagent": "no",
        "requesttty": "false",
    }
    assert {key: found[key] for key in wanted} == wanted


@pytest.mark.parametrize(
    ("status", "last_line", "reason"),
    [
        (255, "me@w5: Permission denied (publickey,password).", "refused"),
        (
            255,
            "Received disconnect from ::1 port 22:2: Too many authentication failures",
            "refused",
        ),
        (255, "me@w5: Permission denied (keyboard-interactive).", "needs-password"),
        (255, "Host key verification failed.", "other-host"),
        (
            255,
            "Unable to negotiate with ::1 port 22: no matching host key type found.",
            "other-host",
        ),
        (255, "ssh: Could not resolve hostname w5: Name or service not known", "unreachable"),
        (255, "ssh: connect to host w5 port 22: Connection timed out", "unreachable"),
        (255, "kex_exchange_identification: read: Connection reset by peer", "unreachable"),
        (255, "Bad owner or permissions on /home/me/.ssh/config", "failed"),
        (1, "Permission denied (this key may only run git)", "failed"),
    ],
)
def test_the_line_that_says_why_is_found_below_a_banner(status, last_line, reason):
    stderr = f"Authorized use only\r\n{last_line}\r\n"
    assert ssh_command.explain(status, stderr) == (f"direct-{reason}", last_line)


@pytest.mark.parametrize(
    ("value", "address"),
    [
        ("10.0.0.9 50000 10.0.0.5 22", ("10.0.0.5", 22)),
        ("UNKNOWN 65535 UNKNOWN 65535", None),
        ("a 1 -oProxyCommand=x 22", None),
        ("", None),
    ],
)
def test_only_an_ip_address_is_taken_from_the_target(value, address):
    assert ssh_command.address_in(value) == address


@pytest.mark.parametrize(
    ("left_mb", "mb_per_s", "is_slow"), [(250, 11, True), (20, 11, False), (9000, 110, False)]
)
def test_a_copy_is_slow_if_its_rate_is_low_and_much_is_left(left_mb, mb_per_s, is_slow):
    progress = Progress(total_bytes=left_mb * 10**6, bytes_per_s=mb_per_s * 1e6)
    assert advice.is_slow(progress) is is_slow
