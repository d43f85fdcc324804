import pytest

from tests.rig import tuning
from tests.rig.files import Trip
from tests.support.ssh_fixtures import agent  # noqa: F401


@pytest.fixture
def trip(lab, tmp_path, request):
    return Trip(lab, tmp_path, *request.param)


@pytest.fixture
def workers_first(monkeypatch):
    tuning.workers_first(monkeypatch.setattr)


@pytest.fixture
def short_wait_for_writers(monkeypatch):
    tuning.short_wait_for_writers(monkeypatch.setattr)
