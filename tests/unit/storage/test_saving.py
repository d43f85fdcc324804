import codecs
import os
import re
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gputui.present.settings import describe
from gputui.storage.settings.edit import HostsEdit
from gputui.storage.settings.errors import SettingsFileError
from gputui.storage.settings.file import SettingsFile

SAMPLE = (Path(__file__).parents[2] / "contracts/version-1.toml").read_text("utf-8")
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs links and modes")


@pytest.fixture
def file(tmp_path):
    return SettingsFile(tmp_path / "settings.toml")


def test_the_first_save_makes_the_folder_and_a_versioned_file(tmp_path):
    path = tmp_path / "new" / "settings.toml"
    SettingsFile(path).save(HostsEdit(add=("lab9", "w5"), regroup={"w5": ("train",)}))
    assert 'version = 1\nhosts = ["lab9", "w5"]\n' in path.read_text("utf-8")
    path.write_text(path.read_text("utf-8").replace('# theme = "dark', 'theme = "light'), "utf-8")
    loaded = SettingsFile(path).load()
    assert (loaded.theme, loaded.groups) == ("light", {"train": ("w5",)})


@pytest.mark.parametrize(
    ("mark", "encoding", "line_end"),
    [
        (b"", "utf-8", "\n"),
        (b"", "utf-8", "\r"),
        (codecs.BOM_UTF8, "utf-8", "\r\n"),
        (codecs.BOM_UTF16_LE, "utf-16-le", "\r\n"),
        (codecs.BOM_UTF16_BE, "utf-16-be", "\n"),
        (b"", "gbk", "\r\n"),
    ],
)
def test_only_the_hosts_change_and_the_file_becomes_utf_8(file, mark, encoding, line_end):
    def whole(text):
        return (text + "\n[later]\nunknown = 1\n").replace("\n", line_end)

    file.path.write_bytes(mark + whole(SAMPLE).encode(encoding))
    file.save(HostsEdit(add=("h100",), remove=("w5",), regroup={"h100": ("训练",)}))
    wanted = (
        SAMPLE.replace('"w5",  # by', "# by")
        .replace('2222",\n', '2222",\n    "h100",\n')
        .replace('["lab9", "w5"]', '["lab9", "h100"]')
        .replace('spare = ["w5"]\n', "")
    )
    assert file.path.read_bytes() == whole(wanted).encode("utf-8")


def test_a_byte_of_no_known_encoding_is_saved_as_it_was(file):
    file.path.write_bytes(b"version = 1  # Jos\xe9\nhosts = []\n")
    file.save(HostsEdit(add=("a",)))
    assert file.path.read_bytes() == b'version = 1  # Jos\xe9\nhosts = ["a"]\n'


LAYOUTS = [
    SAMPLE,
    'hosts = ["lab9","w5"] # one\ngroups = {spare = ["w5", "lab9"]} # two',
    'hosts = [ "lab9" # one, two\n  , \'w5\' # three\n]\ngroups.spare = ["w5"] # four\n# five\n',
    '[groups] # one\n# two\nspare = [\n  "w5" # three\n]\n[keys]\n# four\n',
    'hosts = ["lab9", "w5",  # one\n]\n[groups]\nspare = [  # two\n]\n',
    'hosts = [\n  "lab9"\n  # "w5"\n]\n[groups]\nspare = [\n"w5" # one\n,\n]\n',
    "# only a comment",
]
names = st.sampled_from(["lab9", "w5", "h100", "me@10.0.0.5:2222", "机房"])
few = st.lists(names, unique=True, max_size=3).map(tuple)
groups = st.lists(st.sampled_from(["训练", "spare", "a.b"]), unique=True).map(tuple)
edits = st.builds(HostsEdit, few, few, st.dictionaries(names, groups, max_size=2))


@settings(max_examples=120)
@given(st.sampled_from(LAYOUTS), st.lists(edits, min_size=1, max_size=3))
def test_no_edits_lose_a_comment_or_a_host(tmp_path_factory, text, edits):
    path = tmp_path_factory.getbasetemp() / "edited.toml"
    path.write_text(text, "utf-8")
    for edit in edits:
        before = SettingsFile(path).load()
        SettingsFile(path).save(edit)
        after = SettingsFile(path).load()
        assert set(after.hosts) == {*before.hosts, *edit.add} - {*edit.remove}
        for host in ("lab9", "w5", "机房"):
            wanted = () if host in edit.remove else edit.regroup.get(host, before.groups_of(host))
            assert set(after.groups_of(host)) == set(wanted)
    assert re.findall("#.*", path.read_text("utf-8")) == re.findall("#.*", text)


def test_what_was_written_meanwhile_is_kept(file):
    file.path.write_text('hosts = ["a"]\n')
    file.load()
    file.path.write_text('hosts = ["a", "b"]  # by hand\n')
    file.save(HostsEdit(add=("c",)))
    assert file.path.read_text().startswith('hosts = ["a", "b", "c"]  # by hand\n')


@posix
def test_a_link_stays_a_link(file, tmp_path):
    (real := tmp_path / "dotfile").write_text("hosts = []\n")
    real.chmod(0o600)
    file.path.symlink_to("dotfile")
    file.save(HostsEdit(add=("a",)))
    assert (file.path.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o600)
    assert '"a"' in real.read_text()


@pytest.mark.parametrize(
    ("data", "mode", "words"),
    [
        (b"version = 3\n", 0o644, "needs a newer gputui"),
        (b"hosts = [\n", 0o644, "not TOML"),
        (b"hosts = []\n", 0o444, "Cannot write it"),
        ("# a".encode("utf-16") + b"\n", 0o644, "encoding is damaged"),
        (b"#" * (128 << 10), 0o644, "128 KiB"),
    ],
    ids=["later", "broken", "read-only", "damaged", "full"],
)
def test_a_file_that_cannot_be_saved_safely_is_left_alone(file, data, mode, words):
    file.path.write_bytes(data)
    file.path.chmod(mode)
    with pytest.raises(SettingsFileError) as raised:
        file.save(HostsEdit(add=("a",)))
    assert words in describe(raised.value)
    assert (file.path.read_bytes(), os.listdir(file.path.parent)) == (data, ["settings.toml"])


def test_a_full_disk_leaves_the_old_file_whole(file, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    file.path.write_text(SAMPLE, "utf-8")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(SettingsFileError) as raised:
        file.save(HostsEdit(add=("a",)))
    assert "No space left" in describe(raised.value)
    assert file.path.read_text("utf-8") == SAMPLE
    assert os.listdir(file.path.parent) == ["settings.toml"]


@posix
@pytest.mark.parametrize("exists", [False, True])
def test_a_saved_file_is_private(file, exists):
    if exists:
        file.path.write_text("hosts = []\n")
        file.path.chmod(0o644)
    file.save(HostsEdit(add=("a",)))
    assert file.path.stat().st_mode & 0o777 == 0o600
