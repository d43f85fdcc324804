"""The list of hosts that a command changes."""

import pytest

from gputui.cli.main import main
from gputui.model.errors import ErrorCode, GputuiError


@pytest.mark.parametrize(
    ("text", "hosts"),
    [
        ("zhang san@h", ("zhang san@h",)),
        ("w5, zhang san@h:22，w5", ("w5", "zhang san@h:22")),  # noqa: RUF001
        ("lab9 w5", ("lab9", "w5")),
        ("me@lab9 w5", ("me@lab9", "w5")),
        ("me@lab9 me@w5", ("me@lab9", "me@w5")),
        ("lab9 @train", ("lab9", "w6")),
    ],
)
def test_it_is_split_at_spaces_except_in_a_user_name(text, hosts, monkeypatch, private_home):
    def open_session(options, names, *_):
        opened.append(names)
        raise GputuiError(ErrorCode.CONNECTION_LOST)

    opened = []
    (private_home / "settings.toml").write_text('[groups]\ntrain = ["w6"]\n')
    monkeypatch.setattr("gputui.cli.hosts.open_session", open_session)
    main(["persistence", text, "on"])
    assert opened == [hosts]
