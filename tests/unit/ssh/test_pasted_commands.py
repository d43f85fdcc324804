"""What cloud consoles and labmates hand out, read as a host."""

import contextlib
import random
import shlex
import shutil
import subprocess

import pytest

from gputui.model.errors import GputuiError
from gputui.present.messages import say
from gputui.ssh.config.target import NamedHost, SshOptions, as_arguments
from gputui.ssh.importing import command, pasted_text, words
from gputui.ssh.importing.imported_host import UnusableHost
from gputui.ssh.system import program


def pasted(text):
    return command.read(pasted_text.pick_from_paste(text).line)


@pytest.mark.parametrize(
    "text",
    [
        *("ssh -p 2222 me@h", "ssh me@h -p 2222", "ssh -p2222 -l me h", "me@h -p 2222"),
        *("ssh me@h:2222", "ssh ssh://me@h:2222/", "ssh -o Port=2222 -o 'User me' h"),
        *("$ ssh -p 2222 me@h\r\n", "(base) me@pc:~$ ssh -p 2222 me@h", "`ssh -p 2222 me@h`"),
        r'PS C:\Users\me> & "C:\Program Files\OpenSSH\ssh.exe" -p 2222 "me@h"',
        *(
            "/usr/bin/ssh -p 2222 \\\n  me@h",
            "```sh\nssh -qTp 2222 me@h\n```",
            "ssh -p 2222 -- me@h",
        ),
        *(
            "登录指令\uff1assh -p 2222 me@h\u3002",
            "ssh 命令: ssh -p 2222 me@h",
            "请用ssh -p 2222 me@h",
        ),
        "\uff53\uff53\uff48\u3000\uff0d\uff50\u3000\uff12\uff12\uff12\uff12\u3000me\uff20h",
        *("IP: h\nport: 2222\nuser: me", "地址\uff1ah\uff0c端口\uff1a2222\uff0c用户名\uff1ame"),
        "\ufeffssh\xa0\u2013p\t2222 \u201cme@h\u201d\u200b",
    ],
)
def test_every_spelling_gives_the_same_host_and_no_warning(text):
    imported = pasted(text)
    assert (imported.host, imported.caveats) == (NamedHost("me@h:2222"), ())
    assert not pasted_text.pick(text).notice


@pytest.mark.parametrize(
    "text",
    [
        *(
            f"{heading}\nssh -p 2222 me@h.lab.edu"
            for heading in ("SSH over exposed TCP: (Supports SCP)", "# ssh into it", "用 ssh 登录")
        ),
        *(
            f"ssh -p 2222 me@h.lab.edu{tail}"
            for tail in ("即可登录", "\uff08校内\uff09", ";ls", "&&ls", ".")
        ),
        *(
            '"ssh -p 2222 me@h.lab.edu"',
            "**ssh -p 2222 me@h.lab.edu**",
            "Use ssh to reach me@h.lab.edu:2222 now",
        ),
        *(
            "ssh me@h.lab.edu\n端口\uff1a2222",
            "me@h.lab.edu port 2222",
            "ssh h.lab.edu -p 2222\n用户名: me",
        ),
        *("ssh me@h.lab.edu:2222\nport: 80", "IP=h.lab.edu\nPORT=2222\nUSER=me"),
        "IP地址\uff1ah.lab.edu\nTensorBoard 端口: 6006\nSSH端口\uff1a2222\n帐号\uff1ame",
        *(
            "服务器: A100\nIP: h.lab.edu 密码: x 端口: 2222 用户: me",
            "Host: h.lab.edu\nUser name: me\nPort: 2222",
        ),
        "Host a\n HostName h.lab.edu # campus\n ForwardX11 yes\n User me\n Port 2222",
        "Host h\n HostName %h.lab.edu\n User me\n Port 2222",
    ],
)
def test_the_whole_address_is_found_among_other_text(text):
    assert pasted(text).host == NamedHost("me@h.lab.edu:2222")


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        *(("ssh me@h 2222", "is the port"), ("10.0.0.5\n2222", "is the port")),
        *(("me@h 2222", "is the port"), ("ssh -t gate ssh me@node", "-J GATE")),
        ("ssh me:target@gate", "gateway"),
    ],
)
def test_the_user_is_told_of_what_may_be_needed_to_get_in(text, advice):
    assert advice in pasted_text.pick_from_paste(text).notice


@pytest.mark.parametrize(
    ("typed", "text", "line"),
    [
        *(
            (each, "S3cret", each)
            for each in ("ssh -p 2 me@h", "ssh me@h -p 2", "10.0.0.5", "me@h")
        ),
        *(("me@", "10.0.0.5", "me@10.0.0.5"), ("me", "@h:2", "me@h:2"), ("me@h", ":2", "me@h:2")),
        *(("lab9, ", "me@h", "lab9, me@h"), ("", "a.x.edu, me@b.x.edu", "a.x.edu, me@b.x.edu")),
        ("ssh me:target@gate -p ", "2", "ssh me:target@gate -p 2"),
    ],
)
def test_a_paste_completes_what_is_typed_but_a_password_does_not(typed, text, line):
    assert pasted_text.pick_from_paste(text, typed).line == line


def test_any_mixture_gives_a_host_or_a_message():
    pieces = [
        *"-@:/,;'\"(*`=#.\\\n\uff0c\u201c",
        *[" "] * 9,
        "ssh ",
        "ssh ",
        "-p",
        "-o",
        "-J",
        "22",
    ]
    pieces += [
        "me",
        "h.lab.edu",
        "10.0.0.5",
        "Host ",
        "port: ",
        "IP: ",
        "用户名",
        "密码",
        "sshpass",
    ]
    rng, hosts = random.Random(1), 0
    for _ in range(3000):
        text = "".join(rng.choices(pieces, k=rng.randint(0, 10)))
        with contextlib.suppress(UnusableHost, GputuiError):
            hosts += bool(pasted(text).host.address)
    assert hosts > 300


@pytest.mark.skipif(not shutil.which("ssh"), reason="needs ssh")
@pytest.mark.parametrize(
    "line",
    [
        *("-l a b@h", "b@h -l a", "-p 1 h -p 2", "-o Port=1 -p 2 h", "ssh://a%40b@h:7 -p 8"),
        *("-6 -p 22 me@fe80::1", "-C4 -J a@g:2,g2 h", "me@corp@h -c aes256-ctr -m hmac-sha2-512"),
        *("-o HostName=h -o ServerAliveInterval=9 alias", "me:target@gate -b 127.0.0.1"),
        *(
            "-K -o GSSAPITrustDNS=yes -o IPQoS=none h",
            "-o ProxyCommand=none h",
            "-J g:2,a@g h",
        ),
    ],
)
def test_the_saved_host_means_to_ssh_what_the_command_did(line):
    def meaning(arguments):
        lines = subprocess.check_output(["ssh", "-G", "-F", "none", *arguments], text=True)
        return [each for each in lines.splitlines() if not each.startswith("host ")]

    saved = SshOptions(
        named_hosts={"name": command.read(pasted_text.pick(f"ssh {line}").line).host}
    )
    assert meaning(as_arguments(*saved.for_host("name"))) == meaning(shlex.split(line))


@pytest.mark.parametrize(
    "text",
    [
        *("ssh me@h\nS3cret", "S3cret@x\r\nssh me@h", "ssh me@h S3cret", "ssh me@h -- S3cret"),
        *(
            "ssh me@h\uff0c密码\uff1aS3cret",
            "me@h password: S3cret",
            "密码 S3cret\nme@h",
            "me@h\rS3cret",
        ),
        *("sshpass -p S3cret ssh me@h", "SSHPASS=S3cret sshpass -e ssh me@h", "me:S3cret@h"),
        *(
            "ssh ssh://me:S3cret@h",
            "plink -pw S3cret me@h",
            'ssh me@h S3cret"',
            "ssh me@h -t S3cret",
        ),
        *(
            "me@h S3cret",
            "S3cret\nme@10.0.0.5",
            "IP: h\nuser: me\nS3cret",
            "IP:h 账号:me 密码S3cret",
        ),
        *("Host a\n User me\n Password S3cret", "Host a\n User me\nS3cret", "ssh me@h\n-S3cret"),
        *(f"ssh me@h.lab.edu{glue}S3cret" for glue in "\uff0c,/\uff1b\u3002"),
        *("ssh me@h -p 22\uff0cS3cret", "ssh me:S3cret@h", "ssh -J me:S3cret@gate h"),
        *(
            "sshpass -p 'a ssh S3cret' ssh me@h",
            "sshpass -pS3cret me@h",
            "ssh me@h --password=S3cret",
        ),
        *("me@10.0.0.5 root S3cret", "me@h:22,S3cret", "me@h.lab.edu pw: S3cret@1.com"),
        *("IP: 10.0.0.5\n账号/密码: me/S3cret", "IP: 10.0.0.5\n账号: me/S3cret"),
    ],
)
def test_a_password_is_left_out_and_the_user_is_told(text):
    line, notice = pasted_text.pick_from_paste(text)
    assert ("S3cret" in line, "me" in line, bool(notice)) == (False, True, True)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("ssh -o ProxyCommand='touch x' h", "ProxyCommand would run"),
        ("ssh -o 'proxycommand ssh -oProxyCommand=x -W %h:%p g' h", "proxycommand would run"),
        ("ssh -oLocalCommand=x h", "LocalCommand would run"),
        ("ssh -o KnownHostsCommand=x h", "KnownHostsCommand would run"),
        ("ssh -o SmartcardDevice=x.so h", "SmartcardDevice would run"),
        ("ssh -I x.so h", "PKCS11Provider would run"),
        ("Host a\n ProxyCommand nc %h %p", "ProxyCommand would run"),
        ("ssh -o '\"ProxyCommand\" x' h", "KEYWORD=VALUE"),
        *(("ssh -o Include=x h", "Include"), ("ssh -o Prot=1 h", "Prot"), ("ssh -F x h", "-F")),
        *(("ssh -W a:1 h", "-W"), ("ssh --port=1 h", "--port"), ("ssh -P 1 h", "not -P")),
        *(("ssh h -p", "-p needs"), ("ssh -p 22", "no host"), ('ssh -i "a h', "quote")),
        *(("ssh -i a.ppk h", "PuTTY key a.ppk"), (r"ssh -i C:\my\a.pem h", r"C:\my\a.pem is not")),
        *(("plink -P 22 h", "plink"), ("tsh ssh me@h", "tsh"), ("autossh -M 0 h", "autossh")),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(text, named):
    with pytest.raises(UnusableHost) as raised:
        pasted(text)
    assert named in say(raised.value.message)


@pytest.mark.parametrize(
    "text", ["ssh -p 0 h", "ssh -J '`id`' h", "ssh -l -oX h", "ssh -o 'HostName=$(id)' h"]
)
def test_a_bad_host_or_port_is_refused(text):
    with pytest.raises(GputuiError):
        pasted(text)


def test_forwards_and_unchecked_host_keys_are_pointed_out():
    imported = pasted("ssh -CNgL 80:a:80 h -o ForwardAgent=yes -o StrictHostKeyChecking=no")
    assert imported.host.settings == ("Compression=yes", "StrictHostKeyChecking=no")
    unused, unchecked = map(say, imported.caveats)
    assert "-N, -g, -L, ForwardAgent" in unused and "StrictHostKeyChecking=no" in unchecked


def test_a_key_is_found_again_from_any_folder(private_home, monkeypatch):
    monkeypatch.chdir(private_home)
    (key := private_home / "O'Neil 密钥\uff081\uff09").touch()
    escaped = key.name.replace(" ", "\\ ")
    text = f'ssh -i "{key.name}" -i "$HOME/{key.name}" h -i {escaped}'
    host = pasted(text.replace(" h ", f" h -o CertificateFile=\u201d{key.name}\u201d ")).host
    assert host.identity_files == (str(key), f"~/{key.name}", str(key))
    assert host.settings == (program.path_setting("CertificateFile", str(key)),)


def test_a_host_block_brings_its_name_and_a_plain_ssh_proxy_is_a_jump_host():
    imported = pasted(
        "# mine\nHost lab\n  HostName ::1\n  # Port 6\n  Port 7\n"
        "  ProxyCommand ssh -W %h:%p -p 2 me@g\n"
    )
    assert (imported.name, imported.host) == (
        "lab",
        NamedHost("[::1]:7", (), ("ProxyJump=me@g:2",)),
    )


@pytest.mark.parametrize(
    "text",
    [
        "lab9, w5",
        "ssh://me@h:22",
        "my-ssh w5",
        "aws w5",
        "密码学",
        "server:22",
        "实验室\uff1a9号机",
    ],
)
def test_a_list_of_hosts_is_left_as_it_is(text):
    assert (pasted_text.pick(text), words.is_command(text)) == ((text, ""), False)
