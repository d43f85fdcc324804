"""The questions and refusals of the system's ssh."""

import asyncio
import shutil
from pathlib import Path

import pytest

from gputui.model.errors import ErrorCode, GputuiError
from gputui.present.errors import describe
from gputui.ssh.command import Command
from gputui.ssh.system import janitor, login
from gputui.ssh.transfer_route import connector
from gputui.transfer.transfer import Transfer
from gputui.transfer.types.request import Location, Request
from tests.rig.files import write
from tests.rig.lab import UNSHARED, digest
from tests.rig.logins import (
    CODES,
    User,
    accepted,
    add_with_pam,
    add_with_password,
    configure,
    failures,
    put_behind,
)
from tests.rig.server import make_key, public_key
from tests.rig.sudoers import PASSWORD

HELLO = Command(("echo", "hi"))


async def refusal(link):
    with pytest.raises(GputuiError) as raised:
        await link.run(HELLO)
    return raised.value


async def download(link, folder, **options):
    request = Request((Location("lab9", "f"),), Location(None, str(folder)), **options)
    summary = await Transfer(request, connector(lambda host: link), None, lambda notice: None).run()
    assert summary.failures == ()
    return digest((folder / "f").read_bytes())


@pytest.mark.usefixtures("either_way")
async def test_one_password_and_one_code_serve_commands_and_a_copy(lab, links, tmp_path):
    server, user = add_with_pam(lab, ["password", "code"]), User(PASSWORD, CODES[0])
    data, link = write(server.home / "f", 20 << 20), links(prompter=user)
    results = await asyncio.gather(*(link.run(HELLO) for _ in range(4)))
    assert [result.output for result in results] == ["hi\n"] * 4
    assert await download(link, tmp_path, connections=2) == data
    prompts = [[prompt.text for prompt in question.prompts] for question in user.questions]
    assert prompts == [[], ["Verification code: "]]
    assert not link.login.could_use_a_key
    assert (server.listener.connections, failures(server)) == (1, 0)


@pytest.mark.usefixtures("either_way")
async def test_a_password_is_asked_once_and_serves_extra_connections(lab, links, tmp_path):
    server, user = add_with_password(lab), User("wrong", PASSWORD)
    data, link = write(server.home / "f", 20 << 20), links(prompter=user)
    await link.warm_up()
    before = accepted(server)
    assert await download(link, tmp_path, connections=1, limit_bytes_per_s=10 << 20) == data
    assert [question.is_retry for question in user.questions] == [False, True]
    assert failures(server) == 1
    assert accepted(server) - before == (1 if login.CAN_SHARE else 2)  # there SFTP gets one too


@pytest.mark.usefixtures("by_ssh")
async def test_a_password_is_in_no_command_line_and_no_environment(lab, links):
    add_with_password(lab)
    await links(prompter=User()).warm_up()
    of_ssh = [path for path in Path("/proc").glob("[0-9]*") if str(lab.config) in read(path)]
    assert of_ssh
    assert not any(PASSWORD in read(path) for path in of_ssh)


def read(process):
    try:
        return "".join((process / name).read_text("latin-1") for name in ("cmdline", "environ"))
    except OSError:
        return ""


@pytest.mark.usefixtures("by_ssh")
@pytest.mark.parametrize(
    ("answers", "code", "failed"),
    [([None], ErrorCode.LOGIN_CANCELLED, 0), (["a", "b", "c"], ErrorCode.ANSWER_REFUSED, 3)],
    ids=["cancelled", "wrong"],
)
async def test_a_login_that_fails_costs_no_more_than_was_typed(lab, links, answers, code, failed):
    server, link = add_with_password(lab), links(prompter=User(*answers))
    assert [(await refusal(link)).code for _ in range(2)] == [code, code]
    assert (server.listener.connections, failures(server)) == (1, failed)


@pytest.mark.usefixtures("by_ssh")
async def test_with_nobody_to_ask_no_password_is_tried(lab, links):
    server = add_with_pam(lab, ["password"], sshd=["PasswordAuthentication yes"])
    assert (await refusal(links())).code is ErrorCode.NOBODY_TO_ASK
    assert "keyboard-interactive" not in server.log().partition("userauth-request")[2]
    assert failures(server) == 0


@pytest.mark.usefixtures("by_ssh")
async def test_a_passphrase_is_asked_once_for_all_hosts(lab, links):
    key, user = make_key(lab.folder / "locked", passphrase="sesame"), User("wrong", "sesame")
    for name in ("a", "b"):
        lab.add(name, key=False).authorize(key)
    configure(lab, f"IdentityFile {key}")
    for name in ("a", "b"):
        await links(name, user).warm_up()
    asked = [(question.key_path, question.is_retry) for question in user.questions]
    assert asked == [(str(key), False), (str(key), True)]


async def test_a_jump_host_never_gets_the_password_of_the_host_behind_it(lab, links, monkeypatch):
    lab.use(UNSHARED, monkeypatch)  # so one ssh has the questions of both
    gate, user = add_with_pam(lab, ["code"], "gate"), User(CODES[0], PASSWORD, CODES[1])
    put_behind(gate, add_with_password(lab))
    configure(lab, "Host lab9\nProxyJump gate\nHost gate\nLogLevel DEBUG1")
    for _ in range(2):
        await links(prompter=user).warm_up()
    assert [question.host for question in user.questions] == ["gate", "lab9", "gate"]
    assert failures(gate) == 0


@pytest.mark.usefixtures("by_ssh")
@pytest.mark.parametrize("trusts", [True, False])
async def test_a_new_host_key_is_shown_to_the_user(lab, links, trusts):
    server, user, shown = lab.add(known=False), User(), []

    async def trust_host_key(question):
        shown.append(question)
        return trusts

    user.trust_host_key = trust_host_key
    link = links(prompter=user)
    if trusts:
        await link.warm_up()
        assert link.login.fingerprint == shown[0].fingerprint
    else:
        assert (await refusal(link)).code is ErrorCode.HOST_KEY_UNKNOWN
    assert [(each.host, each.address) for each in shown] == [
        ("lab9", f"[127.0.0.1]:{server.listener.port}")
    ]
    assert (public_key(server.host_keys[0]) in lab.known_hosts.read_text()) == trusts


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("changed", ["lab9", "gate"])
async def test_a_changed_host_key_is_refused_even_where_ssh_would_go_on(lab, links, changed):
    server, gate = lab.add(), lab.add("gate")
    put_behind(gate, server)
    real, port = public_key(lab.servers[changed].host_keys[0]), lab.servers[changed].listener.port
    lab.known_hosts.write_text(lab.known_hosts.read_text().replace(real, public_key(lab.key)))
    configure(lab, "StrictHostKeyChecking no\nHost lab9\nProxyJump gate")
    error = await refusal(links())
    assert error.code is ErrorCode.HOST_KEY_CHANGED
    assert f'ssh-keygen -R "[127.0.0.1]:{port}" -f "{lab.known_hosts}"' in describe(error)
    assert accepted(server) == 0


@pytest.mark.usefixtures("by_ssh")
async def test_what_the_server_says_on_a_refusal_reaches_the_user(lab, links):
    server = add_with_pam(lab, [], key=True)
    (server.folder / "why").write_text("You have no job on this node 没有作业\n")
    rules = ["account optional pam_echo.so file=/run/rig/why", "account required pam_deny.so"]
    (server.root / "etc/pam.d/sshd").write_text("\n".join(rules) + "\n")
    link = links(prompter=User())
    for _ in range(2):
        error = await refusal(link)
        assert (error.code, error.is_final) == (ErrorCode.LOGIN_REFUSED, True)
        assert "You have no job on this node 没有作业" in describe(error)
    assert server.listener.connections == 1


@pytest.mark.usefixtures("by_ssh")
async def test_a_host_that_is_down_is_tried_again(lab, links):
    server, link = lab.add(), links()
    server.listener.stop()
    assert (await refusal(link)).code is ErrorCode.CONNECTION_REFUSED
    server.listener.start()
    assert (await link.run(HELLO)).output == "hi\n"


@pytest.mark.usefixtures("by_ssh")
async def test_a_login_works_after_the_temporary_folder_was_cleaned(lab, links):
    add_with_password(lab)
    await (link := links(prompter=User())).warm_up()
    await link.close()
    shutil.rmtree(janitor.folder())
    assert (await link.run(HELLO)).output == "hi\n"
