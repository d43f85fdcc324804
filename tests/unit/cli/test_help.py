"""--help, and what a mistyped command line is told."""

import re
import shlex
import socket

import pytest

from gputui.cli import main as cli
from gputui.cli.commands import COMMANDS
from tests.support.screen_text import cells_of


def help_of(command, capsys, language="en"):
    with pytest.raises(SystemExit, match="0"):
        cli.main([*command.split(), "--help", "--lang", language])
    return capsys.readouterr().out


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_fits_80_columns_and_its_examples_are_right(command, capsys, monkeypatch):
    monkeypatch.setattr(cli.cp_arguments, "parse_and_warm_up", cli.cp_arguments.parse)
    for language in ("zh", "en"):
        text = help_of(command, capsys, language)
        assert [line for line in text.splitlines() if cells_of(line) > 80] == []
    own, examples, common = re.split("(?m)^examples:$|^common options:$", text)
    assert "--debug" in common and "--debug" not in own and "\n\n" not in common
    assert ("[HOST...]" in own.split("\n")[0]) == ("the saved hosts" in " ".join(own.split()))
    lines = re.findall(r"gputui\b([^|)\n]*)", examples.partition("\n\n")[0])
    assert lines
    for line in lines:
        assert cli.parse("gputui", shlex.split(line))[0] == (command or "app")


@pytest.fixture
def complaint(capsys, monkeypatch, private_home):
    """The error for a command line, on a network where only `jobz` has an address."""

    def look_up(name, *arguments, **options):
        if name != "jobz":
            raise socket.gaierror
        return [(0, 0, 0, "", ("127.0.0.1", 0))]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    (config := private_home / "config").write_text("Host stats\nHost doc*\n ProxyJump gate\n")
    (private_home / "settings.toml").write_text(
        "hosts = ['fixx']\n[named_hosts.runs]\naddress = 'h'\n"
    )

    def of(line):
        assert cli.main(["-F", str(config), *line.split()]) == 2
        return capsys.readouterr().err.replace(f" -F {config}", "")

    return of


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("stauts", "Did you mean `gputui status`?"),
        ("stauts lab9 --json", "`gputui status lab9 --json`"),
        ("kil lab9 7 --dry-run", "`gputui kill lab9 7 --dry-run`"),
        ("rnu lab9 --read-only -- python t.py", "`gputui run lab9 --read-only -- python t.py`"),
        ("demo", "`gputui --demo`"),
        ("/?", "`gputui --help`"),
        ("--demo Status lab9", "`gputui status --demo lab9`"),
        ("lab9 status", "`gputui status lab9`"),
        ("lab9 status --json", "`gputui status lab9 --json`"),
        ("msp lab9 start", "`gputui mps lab9 start`"),
        ("scp -r a lab9:", "`gputui cp -r a lab9:`"),
        ("help run", "`gputui run --help`"),
        ("status --jsno", "did you mean `--json`?"),
        ("cp --exlude=a b c", "did you mean `--exclude`?"),
        ("fix lab9 persistance-off", "did you mean `persistence-off`?"),
        ("mps lab9", "status, start, stop, limit, as in `gputui mps lab9 status`"),
        ("mps --gpus 0 start lab9", "`gputui mps lab9 start`"),
        ("kill 123", "PID (as in `gputui kill lab9 6441`"),
        ("status -p 2222 me@h", "host:2222"),
        ("ssh -p 2222 me@h", "`gputui user@host:port`"),
        ("run lab9 python train.py --lr 1", "put -- before"),
        ("status \u2014json", "English keyboard"),
        ("cp a lab9\uff1adata/", "full-width colon"),
        ("status --demo lab9,w6", "no host 'w6'"),
        ("persistence on", "on, off, as in `gputui persistence HOST on`"),
    ],
)
def test_a_mistake_is_told_what_was_meant(complaint, line, words):
    assert words in complaint(line)


@pytest.mark.parametrize("host", ["stats", "doctr", "fixx", "runs", "jobz", "ssh://stauts", "lab9"])
def test_a_real_host_with_a_name_like_a_commands_goes_to_the_app(complaint, host):
    assert "needs a terminal" in complaint(host)
