import pytest

from gputui.text import use_language


@pytest.fixture
def chinese():
    use_language("zh")
    yield
    use_language("en")
