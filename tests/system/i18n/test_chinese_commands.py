"""The real commands, in Chinese."""

import json
import os
import re
import subprocess

import pytest

from gputui.actions.catalog import REMEDIES
from gputui.cli.commands.cp.progress_bar import bar_line
from gputui.cli.main import main
from gputui.storage.settings.values import EventKind
from gputui.transfer.types.progress import Progress
from tests.rig.lab import GPUTUI, ROOT, gputui
from tests.support.screen_text import badly_joined, cells_of, column_of, english_in

COMMANDS = ["", "status", "doctor", "fix", "mps", "persistence", "kill", "install-key", "cp"]
COMMANDS += ["free", "notify", "record", "replay", "export", "completion"]
TYPED = (
    "en zh builtin KEY JUMP FILE PORT LIMIT GLOB eval source Out-String Invoke-Expression PROFILE"
)


@pytest.fixture(autouse=True)
def chinese_locale(monkeypatch, private_home, chinese):
    monkeypatch.setenv("LANGUAGE", "zh_CN")
    monkeypatch.delenv("LC_ALL", raising=False)
    monkeypatch.delenv("LC_MESSAGES", raising=False)
    monkeypatch.setenv("LANG", "C.UTF-8")
    monkeypatch.setenv("COLUMNS", "80")


def help_of(command, capsys):
    with pytest.raises(SystemExit):
        main([*command.split(), "--help"])
    return capsys.readouterr().out


@pytest.mark.parametrize("command", COMMANDS)
def test_the_usage_line_is_whole(capsys, command):
    assert help_of(command, capsys).split()[:2] == ["用法:", "gputui"]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_fits_the_window(capsys, command):
    usage, text = help_of(command, capsys).split("\n\n", 1)
    assert "显示本帮助并退出" in text
    examples = text.partition("示例")[2].partition("\n\n")[0].splitlines()
    commands = [line for line in examples if not line.startswith("  #")]
    assert (
        english_in(text, " ".join([usage, *commands, TYPED, "FINDING", *REMEDIES, *EventKind]))
        == set()
    )
    assert [line for line in text.splitlines() if cells_of(line) > 80] == []


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("status --x", "无法识别的参数"),
        ("kill", "缺少必需的参数"),
        ("status -F", "需要一个值"),
        ("mps lab9 go", "无效的取值"),
        ("mps lab9 stop --force --when-idle", "不能与参数"),
        ("status --json=1", "不接受值"),
        ("free --memory much", "应为 1M 到 1024G"),
        ("notify --job lab9", "应为 HOST:PID"),
        ("export --listen here", "不是 IP 地址"),
    ],
)
def test_argparse_complains_in_chinese(capsys, arguments, complaint):
    assert main(arguments.split()) == 2
    assert complaint in capsys.readouterr().err


def test_status_through_a_gbk_pipe_is_chinese_and_lines_up():
    env = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONIOENCODING": "gbk"}
    result = subprocess.run([*GPUTUI, "status", "--demo", "w5"], env=env, capture_output=True)
    text = result.stdout.decode("gbk")
    assert (result.returncode, english_in(text), "\\" in text) == (0, set(), False)
    heads, *rows = (line for line in text.splitlines() if "模式  " in line + "  " or "RTX" in line)
    assert {column_of("关", row) for row in rows[:3]} == {column_of("持久", heads)}
    assert {column_of("默认|进程独占", row) for row in rows[:3]} == {column_of("模式", heads)}


def test_doctor_and_its_exit_status():
    result = gputui("doctor", "--demo", "lab9", "h100", "a100")
    prose = [line for line in result.stdout.splitlines() if not line.startswith("    |")]
    assert "MPS 服务进程阻塞" in result.stdout
    assert (result.returncode, english_in("\n".join(prose) + result.stderr)) == (1, set())


@pytest.mark.parametrize(
    ("arguments", "sign"),
    [
        ("free --demo w5 h100 -n 4 --watch 1s", "掉卡"),
        ("notify --demo --test", "测试通知"),
    ],
)
def test_a_command_says_nothing_in_english(arguments, sign):
    result = gputui(*arguments.split())
    assert sign in result.stdout + result.stderr
    assert english_in(result.stdout + result.stderr) == set()


@pytest.mark.parametrize(
    "arguments",
    [
        "free --demo w5 -n 4 --watch 1s",
        "mps --demo h100 status",
        "kill --demo lab7 20114 --dry-run",
        "jobs --demo lab7",
    ],
)
def test_sentences_are_joined_as_chinese_joins_them(arguments):
    result = gputui(*arguments.split())
    text = result.stdout + result.stderr
    assert result.returncode in (0, 1) and re.search("[一-鿿]", text)
    assert badly_joined(text) == []


def test_a_recording_is_made_and_summed_up_in_chinese(tmp_path):
    path = str(tmp_path / "night.gpurec")
    made = gputui("record", "--demo", "w5", "--to", path, "--for", "1s")
    played = gputui("replay", path)
    assert "正在录制到" in made.stderr
    assert "录制时段" in played.stdout
    assert english_in((made.stderr + played.stdout).replace(path, "")) == set()


def test_doctor_wraps_to_the_window():
    lines = gputui("doctor", "--demo", "h100").stdout.splitlines()
    widths = [cells_of(line) for line in lines if not line.startswith("    |")]
    assert 76 <= max(widths) < 80


@pytest.mark.parametrize("command", ["status", "doctor"])
def test_json_and_the_exit_status_do_not_change_with_the_language(command):
    def run(language):
        result = gputui(command, "--demo", "w5", "--json", "--lang", language)
        (host,) = json.loads(result.stdout)["hosts"]
        assert "\\u" not in result.stdout
        return result.returncode, host["not_checked"], [f["advice"] for f in host["findings"]]

    assert run("zh") == run("en")


def test_the_progress_bar_is_as_wide_as_the_window():
    progress = Progress(10**9, 8 * 10**9, 3, 40, False, 112e6, (60e6, 52e6))
    assert "2 条连接" in bar_line(progress, 120)
    assert [w for w in range(1, 120) if cells_of(bar_line(progress, w)) != w] == []


def test_english_is_noticed():
    assert english_in("空闲 free, lab9 python train.py --epochs 50 Cancel") == {"free", "Cancel"}
