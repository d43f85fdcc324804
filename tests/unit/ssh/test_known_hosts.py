"""No entry of known_hosts is missed, because a changed key would then pass for a new one."""

import subprocess

import asyncssh
import pytest

from gputui.ssh.auth import known_hosts
from gputui.ssh.config.resolver import HostConfig
from tests.rig import parts
from tests.support import text_forms

OLD, NEW = (asyncssh.generate_private_key("ssh-ed25519").convert_to_public() for _ in range(2))
FORMS = pytest.mark.parametrize(("mark", "encoding"), text_forms.FORMS)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "known_hosts"


def entry(name, key):
    return f"{name} {key.export_public_key().decode().strip()}"


def config(path, name):
    return HostConfig(name, 22, "me", user_known_hosts=(str(path),))


def trusted(path, name):
    return known_hosts.known_keys(config(path, name)).trusted


@FORMS
@pytest.mark.parametrize("new_name", ["w5", "w55"])  # for a file of even and of odd length
def test_a_new_key_is_added_so_that_ssh_finds_it_and_the_old_ones_still_count(
    path, mark, encoding, new_name
):
    parts.openssh()
    path.write_bytes(before := mark + f"{entry('lab9', OLD)}\r\n# 实验室\r\n".encode(encoding))
    assert trusted(path, "lab9") == (OLD,)
    known_hosts.remember(config(path, new_name), NEW)
    assert (trusted(path, "lab9"), trusted(path, new_name)) == ((OLD,), (NEW,))
    assert path.read_bytes().startswith(before)
    search = subprocess.run(["ssh-keygen", "-F", new_name, "-f", path], capture_output=True)
    assert entry(new_name, NEW).encode() in search.stdout


@FORMS
def test_an_entry_with_a_chinese_comment_counts(path, mark, encoding):
    text = f"{entry('lab9', OLD)} 实验室\n@revoked {entry('*', NEW)} 被盗\n"
    path.write_bytes(mark + text.encode(encoding))
    known = known_hosts.known_keys(config(path, "lab9"))
    assert (known.trusted, known.revoked) == ((OLD,), (NEW,))


def test_what_powershell_appended_to_a_plain_file_counts_too(path):
    appended = f"{entry('w5', NEW)}\r\n".encode("utf-16")
    path.write_bytes(f"{entry('lab9', OLD)}\n".encode() + appended)
    assert (trusted(path, "lab9"), trusted(path, "w5")) == ((OLD,), (NEW,))


def test_an_rsa_key_may_be_on_file_under_the_name_of_its_signature(path, rsa_key):
    key = asyncssh.read_public_key(f"{rsa_key}.pub")
    path.write_text(entry("lab9", key).replace("ssh-rsa", "rsa-sha2-512", 1))
    parts.run("ssh-keygen", "-l", "-f", path)  # which fails if it finds no key
    config = HostConfig("lab9", 22, "me", user_known_hosts=(str(path),))
    assert known_hosts.known_keys(config).trusted == (key,)
