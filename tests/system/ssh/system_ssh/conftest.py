import pytest

from tests.rig.lab import UNSHARED


@pytest.fixture(params=["ssh", UNSHARED])
def either_way(request, lab, monkeypatch):
    """Runs a test through a master, and as on Windows, where ssh can have none."""
    lab.use(request.param, monkeypatch)


@pytest.fixture
def by_ssh(lab):
    lab.transport = "ssh"


@pytest.fixture
async def links(lab):
    """Makes links as `lab.link` does, and closes them afterwards."""
    made = []
    yield lambda *arguments, **options: made.append(lab.link(*arguments, **options)) or made[-1]
    for link in made:
        await link.close()
