"""--read-only-host, and the names in the settings."""

from gputui.cli import hosts, main
from gputui.ssh.config.target import NamedHost
from gputui.storage.settings.edit import HostsEdit


def test_a_read_only_address_is_read_only_under_its_name(capsys):
    _command, options = main.parse("gputui", ["status", "--read-only-host", "h"])
    named = {"cloud": NamedHost("me@h:2222"), "other": NamedHost("me@g")}
    options.settings_file.save(HostsEdit(named=named))
    read_only = hosts.make_read_only(list(named), options)
    assert [read_only.covers(name) for name in named] == [True, False]
    assert capsys.readouterr().err == ""
