"""How `cp` reads its command line. Nothing here connects anywhere."""

import shlex

import pytest

from gputui.cli.commands.cp import arguments
from gputui.cli.commands.cp.operands import parse_operand
from gputui.cli.main import gscp, main
from gputui.cli.options import ssh_options
from gputui.ssh.config.target import SshTarget, parse_target
from gputui.transfer.types.request import Location, Request


def parse(line):
    return arguments.parse("gscp", shlex.split(line))


@pytest.mark.parametrize(
    ("operand", "platform", "host", "path"),
    [
        ("h:", "linux", "h", "."),
        ("me@h:/a:b", "linux", "me@h", "/a:b"),
        ("me@lab@h:a@b", "linux", "me@lab@h", "a@b"),
        ("h:a@[b]:c", "linux", "h", "a@[b]:c"),
        ("me@[::1]:a", "linux", "me@[::1]", "a"),
        ("[fe80::1%eth0]:", "linux", "[fe80::1%eth0]", "."),
        ("ssh://local:a", "linux", "ssh://local", "a"),
        ("h:a\\ b", "linux", "h", "a\\ b"),
        ("c:x", "linux", "c", "x"),
        ("./a:b", "linux", None, "./a:b"),
        (":a", "linux", None, ":a"),
        ("[a:b].txt", "linux", None, "[a:b].txt"),
        ("scp://h", "linux", "h", "."),
        ("scp://h:/", "linux", "h", "."),
        ("scp://me@h:2222/a/b", "linux", "me@h:2222", "a/b"),
        ("scp://me%40lab;x=y@[::1]:22//a%20b+c%2B", "linux", "me@lab@[::1]:22", "/a b c+"),
        ("scp://h/a@b:%FF%E4%B8%AD", "linux", "h", "a@b:\udcff中"),
        ("scp://local/a", "linux", "ssh://local", "a"),
        ("C:\\data", "win32", None, "C:\\data"),
        ("c:x", "win32", None, "c:x"),
        ("/C:/data", "win32", None, "C:/data"),
        (".\\a:b", "win32", None, ".\\a:b"),
        ("\\\\nas\\share\\a", "win32", None, "\\\\nas\\share\\a"),
        ("~root", "win32", None, "~root"),
        ("me@h:runs\\best.pt", "win32", "me@h", "runs/best.pt"),
    ],
)
def test_operands_mean_what_they_mean_to_scp(operand, platform, host, path):
    assert parse_operand(operand, None, platform) == Location(host, path)


@pytest.mark.parametrize(
    ("operand", "target"),
    [
        ("h:a", SshTarget("h", None, 2222)),
        ("me@[::1]:a", SshTarget("::1", "me", 2222)),
        ("ssh://local:a", SshTarget("local", None, 2222)),
        ("scp://me@h:7/a", SshTarget("h", "me", 7)),
    ],
)
def test_the_port_is_part_of_the_hosts_name(operand, target):
    assert parse_target(parse_operand(operand, 2222).host) == target


def test_a_local_tilde_is_home_unless_a_file_has_that_name(private_home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert (
        parse_operand("~/a").path == parse_operand("~/a", None, "win32").path == f"{private_home}/a"
    )
    (tmp_path / "~").touch()
    assert parse_operand("~").path == "~"


def test_every_flag_reaches_the_request():
    line = "-rpP2222 -l 8 --verify a h:b --skip-existing --include=*.pt --exclude -x --exclude y"
    assert parse(f"{line} --dry-run --connections 0 w5:").request == Request(
        (Location(None, "a"), Location("h:2222", "b")),
        Location("w5:2222", "."),
        recursive=True,
        preserve=True,
        skip_existing=True,
        verify=True,
        include=("*.pt",),
        exclude=("-x", "y"),
        connections=0,
        limit_bytes_per_s=1024,
        dry_run=True,
    )


@pytest.mark.parametrize(
    ("flags", "settings"),
    [
        ("-3 -2 -A -T -s -sftp -unsafe", ""),
        ("-34", "AddressFamily=inet"),
        ("-4 -6", "AddressFamily=inet6"),
        ("-oCompression=no -CB", "Compression=yes BatchMode=yes Compression=no"),
        ("-o User=me -rJ gate,me@inner:22", "ProxyJump=gate,me@inner:22 User=me"),
        ("-batch -noagent -ipv6", "BatchMode=yes AddressFamily=inet6 IdentityAgent=none"),
    ],
)
def test_flags_become_ssh_settings_and_go_before_those_of_o(flags, settings):
    assert ssh_options(parse(f"{flags} h:a .")).settings == tuple(settings.split())


@pytest.mark.parametrize(
    ("flags", "direct", "forward_agent"),
    [("-R", True, False), ("-3RA", True, True), ("-RA -3", False, False), ("-A", False, False)],
)
def test_the_last_of_r_and_3_wins_and_the_agent_goes_only_with_r(flags, direct, forward_agent):
    request = parse(f"{flags} h:a w5:").request
    assert (request.direct, request.forward_agent) == (direct, forward_agent)


def test_the_demo_says_why_it_has_no_direct_copies(capsys):
    assert gscp(["--demo", "-R", "lab9:train.py", "w5:"]) == 2
    assert "simulated servers cannot log in to each other" in capsys.readouterr().err


def test_all_is_a_path_after_two_dashes_and_a_value_is_never_a_flag():
    options = parse("a -F -pw -r - -- -p -pw -- b")
    assert [source.path for source in options.request.sources] == ["a", "-", "-p", "-pw", "--"]
    assert (options.ssh_config, options.recursive, options.preserve) == ("-pw", True, False)


@pytest.mark.parametrize(
    ("line", "wanted"),
    [
        ("-r h:a b", True),
        ("-r a h:", True),
        ("h:a b", False),
        ("-r a b", False),
        ("-rR h:a w5:", False),
        ("-r --dry-run h:a b", False),
        ("-r --connections 0 h:a b", False),
    ],
)
def test_a_worker_is_started_ahead_only_where_it_may_get_work(line, wanted):
    assert arguments.wants_a_worker(parse(line).request) is wanted


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("lab9:a", 2, "required"),
        ("a b -P", 2, "expected one argument"),
        ("'' b", 2, "is empty"),
        ("a ''", 2, "is empty"),
        ("--connections 99 lab9:a .", 2, "0 to 16"),
        ("--exclude '' lab9:a .", 2, "pattern is empty"),
        ("--verfy lab9:a .", 2, "--verfy"),
        ("-rZ lab9:a .", 2, "-Z"),
        ("-r-p lab9:a .", 2, "not an option"),
        ("-P 0 lab9:a .", 2, "is not a port"),
        ("'a;b:c' .", 2, "is not a host"),
        ("-- -oProxyCommand=x:a .", 2, "is not a host"),
        ("scp:// .", 2, "is not a host"),
        ("scp://h:x/a .", 2, "is not a port"),
        ("scp://h/100% .", 2, "%25"),
        ("scp://h/a%00 .", 2, "bad % escape"),
        ("local:a .", 1, "this machine"),
        ("-l 0 lab9:a .", 2, "Kbit/s"),
        ("-l alice lab9:a .", 2, "user@host"),
        ("-O lab9:a .", 2, "SFTP"),
        ("-scp lab9:a .", 2, "SFTP"),
        ("-caes128-ctr lab9:a .", 2, "cipher"),
        ("-S plink lab9:a .", 2, "-F, -J or -o"),
        ("-D sftp-server lab9:a .", 2, "two local paths"),
        ("-X nrequests=9 lab9:a .", 2, "--connections"),
        ("-load lab9 :a .", 2, "list of hosts"),
        ("-ls lab9:", 2, "--dry-run"),
        ("-hostkey SHA256:x lab9:a .", 2, "UserKnownHostsFile"),
        ("-pwfile f lab9:a .", 2, "-pwfile is not supported. Log in with a key"),
        ("-proxycmd x lab9:a .", 2, "Use -J"),
    ],
)
def test_wrong_usage_gets_one_line(capsys, tmp_path, monkeypatch, arguments, status, words):
    monkeypatch.chdir(tmp_path)
    assert main(["cp", "--demo", *shlex.split(arguments)]) == status
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("gputui: ")
    assert words in line


@pytest.mark.parametrize(
    "arguments",
    [
        "cp -pw hunter2 lab9:a .",
        "cp lab9:a . -rpw hunter2",
        "cp -pwhunter2 lab9:a .",
        "cp --pw=hunter2 lab9:a .",
        "cp -Z -pw -hunter2 lab9:a .",
        "-pw hunter2 cp lab9:a .",
        "status lab9 -pw hunter2",
        "cp scp://me:hunter2@lab9/100% .",
        "cp scp://me:hunter2@lab9/a .",
    ],
)
def test_a_password_is_refused_and_never_repeated(capsys, arguments):
    assert main([*arguments.split(), "--demo"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "Log in with a key" in line
    assert "hunter2" not in line


def test_gscp_goes_by_its_own_name(capsys):
    assert gscp(["cp"]) == 2
    assert capsys.readouterr().err == (
        "gscp: a source and a target are required. See `gscp --help`.\n"
    )
    with pytest.raises(SystemExit, match="0"):
        gscp(["-h"])
    text = capsys.readouterr().out
    assert text.startswith("usage: gscp [options] SOURCE... TARGET")
    assert "gputui" not in text
