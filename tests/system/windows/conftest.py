import pytest

from tests.rig.wine import Windows


@pytest.fixture(scope="session")
def windows(tmp_path_factory):
    machine = Windows(tmp_path_factory.mktemp("windows"))
    yield machine
    machine.close()
