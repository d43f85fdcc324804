"""The first run, and adding, removing and grouping hosts."""

import pytest
from textual import events

from gputui.demo.session import DemoSession
from gputui.monitor.fleet import Fleet
from gputui.session.queued_transfer import QueuedTransfer, TransferState
from gputui.session.session import Session
from gputui.storage.settings.file import SettingsFile
from gputui.storage.store import Store
from gputui.transfer.types.request import Location, Request
from gputui.tui.app import GputuiApp
from gputui.tui.dialogs.confirm import DialogPrompter
from tests.rig.gpus import fake_gpu
from tests.rig.lab import only_complaint, until
from tests.rig.screen import NOON, lab_app, running
from tests.rig.terminal import Terminal


@pytest.fixture
def path(private_home):
    return private_home / "settings.toml"


def app_with(path, text, watched, **file_options):
    """Simulated hosts, and a real settings file."""
    path.write_text(text)
    (file := SettingsFile(path, **file_options)).load()
    session = DemoSession(watched, settings=file, clock=lambda: NOON)
    return GputuiApp(session, DialogPrompter())


def test_the_first_run_saves_what_is_ticked_and_typed_and_the_second_asks_nothing(lab, path):
    unpicked = lab.add("lab9")
    lab.add("w5").set_gpus([fake_gpu(utilization=23)])
    (typed := lab.add("h100")).set_gpus([fake_gpu(utilization=61)])
    lab.config.write_text(lab.config.read_text(), "utf-16", newline="\r\n")
    with Terminal("-F", lab.config) as terminal:
        terminal.expect("[ ]")
        terminal.type(f"\x1b[B \t{typed.user}@h100\r")
        terminal.expect("23%")
        terminal.expect("61%")
    assert SettingsFile(path).load().hosts == ("w5", f"{typed.user}@h100")
    with Terminal("-F", lab.config) as terminal:
        terminal.expect("61%")
    assert "Which hosts" not in terminal.output
    assert unpicked.listener.connections == 0


def test_an_error_in_the_ssh_config_is_shown_and_leaving_saves_nothing(tmp_path, path):
    (config := tmp_path / "config").write_text('Host a\n HostName "b\n')
    with Terminal("-F", config) as terminal:
        terminal.expect('"b')
        terminal.type("\r")
        terminal.expect("Select or type a host.")
        terminal.type("\x1b")
        assert terminal.finish() == 0
    assert not path.exists()


async def test_hosts_are_added_removed_and_grouped(path):
    app = app_with(path, 'hosts = ["lab9", "w5", "a100"]  # mine\n', ["lab9", "w5"])
    async with running(app, size=(200, 30)) as screen:
        await screen.press("5", "3", "1", "space", "down", "h")
        await screen.shows("[x] a100", "saved, not watched")
        await screen.click("lab9", "│", "▌[x]")
        await screen.press("tab", *"h1", "enter")
        await screen.shows("has no host 'h1'")
        await screen.press(*"00", "tab", "tab", "!", "enter")
        await screen.shows("is not a valid group")
        await screen.press("backspace", *"big", "enter")
        await screen.shows("● h100", "@big")
        assert list(app.fleet.hosts) == ["w5", "h100"]
        assert set(app.session.doctor.diagnoses) == {"w5", "h100"}
        await screen.press("g")
        await screen.shows("Only @big: 1 of 2 hosts")
        assert not screen.line_with("w5")
        for key in "g2345":
            await screen.press(key)
            assert "lab9" not in screen.text and "selected" not in screen.text
    assert path.read_text().startswith('hosts = ["w5", "a100", "h100"]  # mine\n')
    assert SettingsFile(path).load().groups == {"big": ("h100",)}


async def test_a_removed_host_keeps_no_probe_and_none_left_is_no_crash(isolated_lab):
    server = isolated_lab.add()
    async with running(lab_app(isolated_lab), size=(100, 40)) as screen:
        await screen.shows("lab9", "cpu")
        await screen.press("h", "space", "enter")
        await screen.shows("No host is watched. Press h")
        await until(lambda: not [n for n in server.process_names() if n.startswith("gputui")])
        await screen.press(*"sf2345")
    assert server.listener.connections == 1


async def test_a_host_with_an_open_transfer_stays(path):
    app = app_with(path, 'hosts = ["lab9"]\n', ["lab9"])
    app.session.transfers.items.append(
        transfer := QueuedTransfer(Request((Location("lab9", "/a"),), Location(None, ".")))
    )
    transfer.state = TransferState.PAUSED
    async with running(app) as screen:
        await screen.press("h", "space", "enter")
        await screen.shows("lab9 has an unfinished change or transfer")
    assert (list(app.fleet.hosts), path.read_text()) == (["lab9"], 'hosts = ["lab9"]\n')


async def test_a_choice_that_cannot_be_saved_is_still_watched(path):
    async with running(app_with(path, "", ["lab9"])) as screen:
        path.write_text("version = 3\n")
        await screen.press("h", "down", "space", "enter")
        await screen.shows("Your choice was not saved")
        await screen.shows("● w5")
    assert path.read_text() == "version = 3\n"


def test_the_demo_writes_no_settings_even_where_it_is_given_some(path):
    path.write_text("[keys]\nhosts = 'H'\n")
    with Terminal("--demo", "lab9", "--config", path) as terminal:
        terminal.expect("hosts")
        terminal.type("H")
        terminal.expect("The demo keeps")
        terminal.type("\x1b[B \r")
        terminal.expect("LOST")
    assert path.read_text() == "[keys]\nhosts = 'H'\n"


def test_a_pasted_command_gets_a_name_that_every_command_takes(lab, path, tmp_path):
    (server := lab.add()).set_gpus([fake_gpu(utilization=23)])
    address, port = f"{server.user}@127.0.0.1", server.listener.port
    pasted = f"$ ssh -p {port} {address} -i '{lab.key}' -L 8080:localhost:8080\r密码 S3cret\r"
    with Terminal("-F", lab.config) as terminal:
        terminal.expect("[ ]")
        terminal.type(f"\x1b[200~{pasted}\x1b[201~")
        terminal.expect("left out")
        terminal.type("\tcloud\r")
        terminal.expect("no use for -L")
        terminal.type("\r")
        terminal.expect("23%")
    assert "S3cret" not in terminal.output + path.read_text()
    assert lab.gputui("status", "cloud").stdout.startswith("cloud")
    server.set_gpus([fake_gpu()])
    offer = lab.gputui("free", "cloud", "--watch", "0")
    assert offer.stdout.startswith(f"ssh://{address}:{port} ") and "the keys" in offer.stderr
    assert lab.gputui("cp", path, "cloud:copy", "--transport", "ssh").returncode == 0
    assert (server.home / "copy").read_text() == path.read_text()
    refused = lab.gputui("cp", path, "lab9:other", "--read-only-host", "cloud")
    assert (refused.returncode, (server.home / "other").exists()) == (1, False)
    path.write_text(path.read_text() + "a mistake")
    assert "settings.toml" in only_complaint(lab.gputui("status", "cloud"))


async def test_the_second_line_of_a_paste_that_arrives_as_keys_goes_nowhere(path):
    async with running(app_with(path, "", ["lab9"])) as screen:
        await screen.press("h", "tab", *"ssh w5")
        screen.hit("enter", *"q9z", "enter")
        await screen.shows("The rest of the text is left out")
        assert "q9z" not in screen.text
        await screen.press("enter")
        await screen.shows("● w5")


async def test_a_putty_session_says_what_is_lost_before_it_is_saved(path, private_home):
    (folder := private_home / ".putty/sessions").mkdir(parents=True)
    (folder / "a-socks").write_text("HostName=me@127.0.0.1\nProxyMethod=2\nProxyLocalhost=1\n")
    (folder / "with-key").write_text("HostName=me@127.0.0.1\nPublicKeyFile=k.ppk\n")
    session = Session(Fleet(()), Store(), settings=SettingsFile(path))
    session.make_host = lambda name: pytest.fail("nothing may connect yet")
    async with running(GputuiApp(session, DialogPrompter())) as screen:
        await screen.shows("a proxy (SOCKS 5)")
        await screen.press("a", "enter")
        await screen.shows("k.ppk")
        assert screen.line_with("1 ticked") and not path.exists()


@pytest.mark.parametrize("tabs", [2, 3], ids=["name", "groups"])
async def test_a_password_pasted_into_another_field_is_not_shown(path, tabs):
    command = "ssh -p 22 w5 密码 S3cret"
    async with running(app_with(path, "", ["lab9"])) as screen:
        await screen.press("h", *["tab"] * tabs)
        for pasted, shown in (("云-1\n", "云-1"), ("S3cret", "Type the name"), (command, "-p 22")):
            screen.app.focused.post_message(events.Paste(pasted))
            await screen.shows(shown)
            assert "S3cret" not in screen.text
