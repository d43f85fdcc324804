from pathlib import Path

import pytest

from gputui.present.settings import describe
from gputui.storage.settings.errors import SettingsFileError
from gputui.storage.settings.file import SettingsFile, usual_path
from gputui.storage.settings.values import NotifySettings, Settings
from tests.support.text_forms import FORMS

# Never change this file: every later release must still read it.
SAMPLE = (Path(__file__).parents[2] / "contracts/version-1.toml").read_text("utf-8")
MEANING = Settings(
    hosts=("lab9", "w5", "me@10.0.0.5:2222"),
    groups={"训练": ("lab9", "w5"), "spare": ("w5",)},
    interval=2,
    language="en",
    theme="light",
    keys={"shell": ("S",), "help": ("f1", "?")},
    download_folder="D:\\数据\\runs",
)


@pytest.fixture
def file(tmp_path):
    return SettingsFile(tmp_path / "settings.toml")


def error_text(file):
    with pytest.raises(SettingsFileError) as raised:
        file.load()
    return describe(raised.value)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("mark", "encoding"), FORMS)
def test_version_1_is_read_however_it_was_saved(file, mark, encoding, line_end):
    text = SAMPLE.replace("\n", line_end)
    file.path.write_bytes(mark + text.encode(encoding))
    assert file.load() == MEANING
    file.path.write_bytes(mark + text.replace('"light"', '"pink"').encode(encoding))
    assert error_text(file) == f"{file.path} line 11: 'theme' must be one of: dark, light."


def test_no_file_means_the_defaults_and_makes_none(file):
    assert (file.load(), file.path.exists()) == (Settings(), False)


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ('language = "zh_CN"', Settings(language="zh")),
        ('language = "Auto"', Settings()),
        ('interval = "2.5s"', Settings(interval=2.5)),
        ('[notify]\nfree_after = "5m"', Settings(notify=NotifySettings(free_after=300))),
        ('hosts = ["a", "a"]', Settings(hosts=("a",))),
        ('groups.hosts = ["a"]', Settings(groups={"hosts": ("a",)})),
        ('keys.hosts = "H"', Settings(keys={"hosts": ("H",)})),
    ],
)
def test_other_plain_spellings(file, text, wanted):
    file.path.write_text(text)
    assert file.load() == wanted


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("version = 1\nhosts = [lab9]", 2, "The line is: hosts = [lab9]"),
        ('\nhosts = ["a",\n', 2, "not TOML"),
        ("theme = 'dark'\ntheme = 'dark'", 2, "not TOML"),
        ("\n\ntheme = \u201cdark\u201d", 3, "English keyboard"),
        ('hosts = ["a"\uff0c"b"]', 1, "English keyboard"),
        ('theme =\xa0"dark"', 1, "English keyboard"),
        ("[notify]\nbell = False", 2, "not TOML"),
        ('[groups]\n训练 = ["a"]', 2, "put it in quotes"),
        ('download_folder = "C:\\Users\\me"', 1, "single quotes"),
        ('download_folder = "D:\\data"', 1, "single quotes"),
        ('#\ndownload_folder = "D:\\temp\\new"', 2, "single quotes"),
        ('# hosts\nhosts = "lab9"', 2, 'hosts = ["lab9"'),
        ('hosts = [\n "a",  # not "b c"\n "b c",\n]', 3, "'b c' is not a host"),
        ('hosts = ["-oProxyCommand=x"]', 1, "not a host"),
        ('hosts = ["a"]\n[groups]\na = ["a"]\nb = [\n"a",\n"a:0"]', 6, "'a:0' is not a host"),
        ('[groups]\n"a b" = ["a"]', 2, "is not a valid group"),
        ('[groups]\na = ["a"]\ntheme = "light"', 3, "Move it above"),
        ("[keys]\ninterval = 3", 2, "Move it above"),
        ("[keys]\nfleet = 1", 2, 'fleet = "f2"'),
        ("groups = 3", 1, "[groups]"),
        ("# interval = 1\ninterval = 0", 2, "from 1 to 10"),
        ('interval = "5m"', 1, "from 1 to 10"),
        ("interval = nan", 1, "from 1 to 10"),
        ("interval = true", 1, "from 1 to 10"),
        ('language = "fr"', 1, "auto, en, zh"),
        ('version = "1"', 1, "version = 2"),
        ("hosts = 7\nversion = 3", 2, "needs a newer gputui"),
        ('hosts = ["\\u001b[2J"]', 1, "'\\x1b[2J' is not a host"),
    ],
)
def test_an_error_is_named_with_its_line(file, text, line, words):
    file.path.write_text(text, "utf-8")
    sentence = error_text(file)
    assert sentence.startswith(f"{file.path} line {line}: ") and words in sentence


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"#" * 200_000, "128 KiB"),
        (b"a = " + b"[" * 50_000, "not TOML"),
        (b"a = " + b"1" * 50_000, "not TOML"),
        (bytes(range(1, 256)), "not TOML"),
        ("# a".encode("utf-16") + b"\n", "encoding is damaged"),
    ],
    ids=["large", "deep", "long", "binary", "damaged"],
)
def test_a_file_that_is_not_settings_is_refused(file, data, words):
    file.path.write_bytes(data)
    assert words in error_text(file)


def test_an_unknown_setting_gets_a_warning_and_the_rest_counts(file):
    file.path.write_text('hosts = ["a"]\nintervall = 3\n')
    assert file.load() == Settings(hosts=("a",))
    (warning,) = map(describe, file.warnings())
    assert "line 2: 'intervall' is not a setting" in warning


def test_the_usual_place(monkeypatch):
    monkeypatch.delenv("GPUTUI_CONFIG")
    assert usual_path().parts[-2:] == ("gputui", "settings.toml")
