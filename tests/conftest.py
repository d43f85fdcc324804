import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from gputui.i18n.text import use_language
from tests.rig import parts
from tests.rig.lab import Lab

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A background job starts with Ctrl+C ignored, and so would every command that the tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)

CAPTURES = Path(__file__).parent.parent.parent / "shared" / "captures"


def pytest_collection_modifyitems(config, items):
    """Leaves out the slow variants of tests that run anyway, so that CI keeps within its time."""
    if not os.environ.get("GPUTUI_THOROUGH"):
        variants = [item for item in items if item.get_closest_marker("thorough")]
        config.hook.pytest_deselected(items=variants)
        items[:] = [item for item in items if not item.get_closest_marker("thorough")]


@pytest.fixture(autouse=True)
def private_home(tmp_path_factory, monkeypatch):
    """No test sees the real ~/.ssh, agent, terminal, settings or audit log."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("USERPROFILE", str(home))
    monkeypatch.setenv("GPUTUI_STATE_DIR", str(home / "state"))
    monkeypatch.setenv("GPUTUI_CONFIG", str(home / "settings.toml"))
    monkeypatch.setenv("PUTTYDIR", str(home / ".putty"))
    monkeypatch.setenv("LANGUAGE", "en")
    use_language("en")  # a command that an earlier test ran may have chosen another
    monkeypatch.setattr("gputui.cli.terminal.OWN_TERMINAL", (str(home / "no terminal"),) * 2)
    for_ssh = ("SSH_AUTH_SOCK", "SSH_ASKPASS", "SSH_ASKPASS_REQUIRE", "DISPLAY", "WAYLAND_DISPLAY")
    for name in (*for_ssh, "NO_COLOR", "FORCE_COLOR", "PYTHONUNBUFFERED"):
        monkeypatch.delenv(name, raising=False)
    return home


@pytest.fixture
def lab(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("lab"))
    yield lab
    lab.close()


@pytest.fixture
def isolated_lab(lab):
    parts.isolation()
    return lab


@pytest.fixture
def captures():
    if not CAPTURES.is_dir():
        pytest.skip("../shared/captures is absent")
    return CAPTURES


@pytest.fixture
def chinese():
    use_language("zh")
    yield
    use_language("en")
