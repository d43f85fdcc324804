"""The real program in a terminal that closes, stalls or sends odd bytes."""

import signal
import time
from pathlib import Path

import pytest

from gputui.storage.store import Store
from gputui.transfer.journal.store import unfinished
from tests.rig.lab import wait_for
from tests.rig.listener import family
from tests.rig.terminal import Terminal
from tests.support.recordings import VERSION_1

PANE_SWITCHES = "1234" * 5
LEAVE_FULL_SCREEN = "\x1b[?1049l"


def state(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    except OSError:
        return "Z"


def type_a_frame_for_each(terminal, keys):
    """Keys that arrive together would be drawn as one frame."""
    for key in keys:
        terminal.type(key)
        for _step in ("the key", "the frame"):
            time.sleep(0.03)
            wait_for(lambda: state(terminal.process.pid) != "R")


def ends_with_its_children(terminal, end):
    processes = family(terminal.process.pid)
    end(terminal)
    wait_for(lambda: {*map(state, processes)} == {"Z"}, seconds=20)
    return processes[1:]


def hang_up(terminal):
    terminal.close()
    terminal.process.send_signal(signal.SIGHUP)


def terminate(terminal):
    terminal.process.terminate()


@pytest.mark.parametrize(("keys", "end"), [(PANE_SWITCHES, hang_up), ("2", terminate)])
def test_the_app_ends_though_its_output_was_never_taken(keys, end):
    with Terminal("--demo", "lab9", "w5") as terminal:
        terminal.expect("LOST")
        terminal.stall()
        type_a_frame_for_each(terminal, keys)
        ends_with_its_children(terminal, end)


def test_sigterm_gives_the_terminal_back_as_it_was_and_odd_bytes_do_no_harm():
    with Terminal("replay", VERSION_1) as terminal:
        terminal.expect("LOST")
        terminal.type("中文", encoding="gbk")
        terminal.type("3")
        terminal.expect("FINDING")
        terminal.process.terminate()
        assert (terminal.finish(), terminal.echoes) == (0, True)
        assert LEAVE_FULL_SCREEN in terminal.output[-100:]


def test_copies_go_on_while_the_terminal_stalls_and_can_be_resumed_after_it_has_closed(
    lab, tmp_path, monkeypatch
):
    server = lab.add(slow=True)
    (server.home / "a-first").write_text("small")
    with (server.home / "b-huge").open("wb") as file:
        file.truncate(2 << 30)
    monkeypatch.chdir(tmp_path)
    with Terminal("lab9", "-F", lab.config) as terminal:
        terminal.expect("L40")
        terminal.type("5")
        terminal.expect("download a-first")
        terminal.stall()
        type_a_frame_for_each(terminal, "jk" * 20 + "d")
        wait_for((tmp_path / "a-first").exists)
        terminal.type("j")
        terminal.resume()
        terminal.expect("download b-huge")
        terminal.type("d")
        wait_for(lambda: any(part.stat().st_size for part in tmp_path.glob("*.gputui-part")))
        ends_with_its_children(terminal, Terminal.close)
    assert len(unfinished(Store.of_this_user().journals)) == 1


def test_an_open_shell_ends_with_the_app(monkeypatch):
    monkeypatch.setenv("SHELL", "/bin/bash")
    with Terminal("local") as terminal:
        terminal.expect("local")
        terminal.type("s")
        terminal.expect("A shell on local")
        terminal.type("echo $((6 * 7))ready\r")
        terminal.expect("42ready")
        assert ends_with_its_children(terminal, terminate)
