"""What is asked, and what the server sees, when a login does not go smoothly."""

import asyncio
import socket
import sys

import pytest

from gputui.model.errors import ErrorCode, GputuiError
from gputui.present.errors import describe
from gputui.ssh.auth import agents, keys
from gputui.ssh.auth.challenges import AuthChallenges
from gputui.ssh.command import Command
from gputui.ssh.config.resolver import HostConfig
from gputui.ssh.transfer_route import connector
from gputui.transfer.transfer import Transfer
from gputui.transfer.types.request import Location, Request
from tests.rig import parts
from tests.rig.files import write
from tests.rig.gpus import bus_id
from tests.rig.lab import only_complaint, until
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
from tests.rig.screen import lab_app, running
from tests.rig.server import make_key, public_key
from tests.rig.sudoers import PASSWORD
from tests.rig.terminal import Terminal
from tests.system.ssh.attempts import run_here

BOTH_METHODS = pytest.mark.parametrize(
    "add",
    [add_with_password, lambda lab, **more: add_with_pam(lab, ["password"], **more)],
    ids=["password", "pam"],
)


def change_the_password(server):
    shadow = server.root / "etc/shadow"
    shadow.write_text(shadow.read_text().replace("$6$rig$", "$6$new$"))


async def attempt(link):
    """The error of a login, or None if it succeeded."""
    try:
        assert (await link.run(Command(("true",)))).exit_status == 0
    except GputuiError as error:
        return error
    finally:
        await link.close()
    return None


@BOTH_METHODS
@pytest.mark.parametrize(
    ("answers", "cause", "failed"),
    [
        (["wrong", "wrong", PASSWORD], None, 2),
        (["a", "b", "c"], ErrorCode.ANSWER_REFUSED, 3),
        (["wrong", None], ErrorCode.LOGIN_CANCELLED, 1),
        ([""], ErrorCode.LOGIN_CANCELLED, 0),
    ],
)
async def test_each_failed_login_follows_an_answer(lab, add, answers, cause, failed):
    server = add(lab, sshd=["PasswordAuthentication yes"])
    error = await attempt(lab.link(prompter=(user := User(*answers))))
    await until(lambda: not server.listener.pids())  # only then is its log complete
    assert (error and error.code, failures(server)) == (cause, failed)
    assert [question.is_retry for question in user.questions] == [
        at > 0 for at in range(len(answers))
    ]
    assert (not error or error.needs_user, server.listener.connections) == (True, 1)


async def test_a_password_serves_a_reconnection_until_it_is_refused_and_no_other_host(lab):
    server, _ = add_with_password(lab), add_with_password(lab, "w5")
    user = User(PASSWORD, None, None, None)
    assert [await attempt(lab.link(prompter=user)) for _ in range(2)] == [None, None]
    assert (await attempt(lab.link("w5", user))).code is ErrorCode.LOGIN_CANCELLED
    change_the_password(server)
    for _ in range(2):
        assert (await attempt(lab.link(prompter=user))).code is ErrorCode.LOGIN_CANCELLED
    asked = [(question.host, question.is_retry) for question in user.questions]
    assert asked == [("lab9", False), ("w5", False), ("lab9", True), ("lab9", False)]
    assert (failures(server), failures(lab.servers["w5"])) == (1, 0)


async def test_a_reconnection_asks_for_a_new_code_but_not_for_the_password(lab):
    server, user = add_with_pam(lab, ["password", "code"]), User(PASSWORD, *CODES)
    assert [await attempt(lab.link(prompter=user)) for _ in range(2)] == [None, None]
    assert ([bool(each.prompts) for each in user.questions], failures(server)) == ([0, 1, 1], 0)


@pytest.mark.parametrize("asks", [["password"], ["password", "code"]], ids="+".join)
async def test_an_answer_that_comes_after_the_server_hung_up_is_still_used(lab, asks):
    server, user = add_with_pam(lab, asks), User(PASSWORD, CODES[0])
    user.present.clear()
    trying = asyncio.create_task(attempt(lab.link(prompter=user)))
    await until(lambda: user.questions)
    server.listener.cut()
    await asyncio.sleep(0.5)
    assert server.listener.connections == 1
    user.present.set()
    assert (await trying, len(user.questions), failures(server)) == (None, len(asks), 0)


@pytest.mark.parametrize("answers", [["wrong", "sesame"], [None]])
async def test_hosts_that_share_a_locked_key_share_its_question(lab, answers):
    key = make_key(lab.folder / "locked", passphrase="sesame")
    for name in ("lab9", "w5"):
        lab.add(name, key=False).authorize(key)
    configure(lab, f"IdentityFile {key}")
    (user := User(*answers)).present.clear()
    trying = asyncio.gather(*(attempt(lab.link(name, user)) for name in lab.servers))
    await until(lambda: all("Postponed" in server.log() for server in lab.servers.values()))
    await asyncio.sleep(0.2)
    user.present.set()
    causes = [error and error.code for error in await trying]
    assert causes == [None if answers[0] else ErrorCode.KEY_ENCRYPTED] * 2
    assert [question.key_path for question in user.questions] == [str(key)] * len(answers)


async def test_hosts_behind_one_jump_host_share_its_code_even_if_they_are_down(lab):
    gate, user = add_with_pam(lab, ["code"], "gate"), User(CODES[0])
    for name in "ab":
        put_behind(gate, lab.add(name))
    lab.add("down")
    configure(lab, "Host a b down\nProxyJump %r@gate")
    assert await asyncio.gather(*(attempt(lab.link(name, user)) for name in "ab")) == [None] * 2
    assert [(await attempt(lab.link("down", user))).code for _ in "12"] == [ErrorCode.NO_ROUTE] * 2
    assert ([question.host for question in user.questions], accepted(gate)) == (["gate"], 1)


async def test_a_jump_host_that_is_watched_too_is_asked_for_once_and_let_go(lab):
    gate, user = add_with_password(lab, "gate"), User()
    put_behind(gate, lab.add())
    configure(lab, "Host lab9\nProxyJump gate")
    user.present.clear()
    trying = asyncio.gather(*(attempt(lab.link(name, user)) for name in lab.servers))
    await until(lambda: gate.log().count("method none") == 2)
    await asyncio.sleep(0.5)
    user.present.set()
    assert (await trying, len(user.questions)) == ([None, None], 1)
    await until(lambda: not gate.listener.pids())


async def test_after_a_refusal_nobody_tries_again_until_the_user_asks(lab):
    gate, user = add_with_password(lab, "gate"), User(None, PASSWORD)
    for name in "ab":
        put_behind(gate, lab.add(name))
    configure(lab, "Host a b\nProxyJump gate")
    direct = lab.add(key=False)
    for link in (refused := lab.link(), refused, first := lab.link("a", user), lab.link("b", user)):
        error = await attempt(link)
    assert describe(error).startswith("At the jump host gate: The login as me was cancelled")
    assert (gate.listener.connections, direct.listener.connections) == (1, 1)
    first.forget_refusals()
    assert await attempt(first) is None


async def test_a_password_that_a_worker_had_refused_is_not_sent_again(lab, tmp_path):
    server = add_with_password(lab)
    write(server.home / "big", 17 << 20)
    server.listener.hold_next_download(until=lambda: not user.credentials.passwords)
    route = await (link := lab.link(prompter=(user := User()))).route()
    change_the_password(server)
    request = Request((Location("lab9", "big"),), Location(None, str(tmp_path)), connections=1)
    for _ in range(2):
        assert not (await Transfer(request, connector(lambda _: link), None, print).run()).failures
        assert not route.may_log_in(ignore_login_limit=True)
    await link.close()
    assert (failures(server), user.credentials.passwords) == (1, {})


async def test_a_link_that_drops_as_a_proven_password_is_sent_waits_for_the_user(lab, monkeypatch):
    server, user, answer = add_with_password(lab), User(), AuthChallenges.answer
    assert await attempt(lab.link(prompter=user)) is None

    async def cutting(*arguments):
        server.listener.cut()
        return await answer(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(AuthChallenges, "answer", cutting)
        error = await attempt(link := lab.link(prompter=user))
    assert (await attempt(link), server.listener.connections) == (error, 2)
    assert "It may have been refused" in describe(error)


@BOTH_METHODS
def test_with_no_terminal_nothing_is_tried_and_the_cause_is_named(lab, add):
    server = add(lab)
    assert "needs a password or a code" in only_complaint(run_here(lab, "status", "lab9"))
    assert (failures(server), "keyboard-interactive for" in server.log()) == (0, False)


@pytest.mark.parametrize("setting", ["BatchMode yes", "PasswordAuthentication no"])
async def test_the_config_can_forbid_asking(lab, setting):
    add_with_password(lab)
    configure(lab, setting)
    assert ((await attempt(lab.link(prompter=(user := User())))).needs_user) is True
    assert user.questions == []


def test_kerberos_is_named(lab):
    lab.add(sshd=["GSSAPIAuthentication yes", "PubkeyAuthentication no"])
    assert "needs Kerberos" in only_complaint(run_here(lab, "status", "lab9"))


@pytest.mark.parametrize("ssh", ["ssh", "ssh -q", "env ssh -qoBatchMode=yes"])
async def test_a_proxy_command_that_is_refused_is_not_run_again_unasked(lab, ssh):
    server, gate, lab.transport = lab.add(), add_with_password(lab, "gate"), "builtin"
    configure(lab, f"Host lab9\nProxyCommand {ssh} -F {lab.config} gate nc %h %p")
    error = await attempt(lab.link())
    assert (error.code, error.needs_user) == (ErrorCode.PROXY_REFUSED, True)
    assert (gate.listener.connections, failures(gate), server.listener.connections) == (1, 0, 0)


def test_a_host_certificate_is_trusted_through_its_authority_and_only_for_its_names(lab):
    server = lab.add(known=False, sshd=[f"HostCertificate {lab.folder}/none"])
    authority, (key,) = make_key(lab.folder / "authority"), server.host_keys
    parts.run("ssh-keygen", "-q", "-s", authority, "-h", "-I", "h", "-n", "lab9.lab", f"{key}.pub")
    settings = server.folder / "sshd_config"
    seen = next(line for line in settings.read_text().splitlines() if line.startswith("HostKey"))
    settings.write_text(
        settings.read_text().replace(f"{lab.folder}/none", f"{seen.split()[1]}-cert.pub")
    )
    lab.known_hosts.write_text(f"@cert-authority *.lab {public_key(authority)}\n")
    assert run_here(lab, "status", "lab9", "-o", "HostKeyAlias=lab9.lab").returncode == 0
    assert "host key" in only_complaint(
        run_here(lab, "status", "lab9", "-o", "HostKeyAlias=w5.lab")
    )


def test_a_new_host_key_is_saved_hashed_if_the_config_says_so(lab):
    lab.add(known=False)
    configure(lab, "HashKnownHosts yes")
    assert run_here(lab, "status", "lab9", "-oStrictHostKeyChecking=accept-new").returncode == 0
    assert lab.known_hosts.read_text().startswith("|1|")
    assert parts.run("ssh", "-F", lab.config, "-oBatchMode=yes", "lab9", "echo in") == "in\n"


async def test_a_dead_agent_does_not_hide_the_next(lab, agent, monkeypatch, tmp_path):
    agent(lab.key)
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(tmp_path / "d"))
    both = [str(tmp_path / "d"), *agents.addresses("")]
    monkeypatch.setattr(agents, "addresses", lambda configured: both)
    keyring = await keys.load_keyring(HostConfig("lab9", 22, "me"), None)
    keyring.close()
    assert [key.public_data for key in keyring.keys] == [keys.public_half(lab.key).public_data]


async def test_the_app_asks_one_host_at_a_time_while_the_others_carry_on(lab):
    add_with_password(lab, "one"), add_with_password(lab, "two"), lab.add("keyed")
    async with running(app := lab_app(lab, read_only_hosts=["one", "two"]), (80, 24)) as screen:
        first = "one" if "one" in await screen.shows("Log in to", "as me") else "two"
        second = "two" if first == "one" else "one"
        await until(lambda: app.fleet.states["keyed"].sample)
        app.focused.value = PASSWORD
        await screen.shows("Password", "•••")
        assert ("horse" in screen.text, screen.text.count("Log in to")) == (False, 1)
        await screen.press("enter")
        await screen.shows(f"Log in to {second}")
        await screen.press("escape")
        await screen.shows("was cancelled")
        await until(lambda: app.fleet.states[first].sample)
        assert app.fleet.states[second].retry_at is None


CRASHING = """import sys
from gputui.cli.main import main
from gputui.tui.dialogs.forms import FormDialog
def crash(dialog):
    typed = dialog.focused.value
    raise RuntimeError(f"fault_after_{len(typed)}_keys")
FormDialog.action_submit = crash
sys.exit(main())"""


def test_a_crash_report_shows_no_password(lab):
    add_with_password(lab)
    with Terminal("lab9", "-F", lab.config, program=(sys.executable, "-c", CRASHING)) as terminal:
        terminal.expect("Log in to lab9")
        terminal.type("qzqzqzqzq\r")
        assert terminal.finish() == 1
    assert ("fault_after_9_keys" in terminal.output, "qzq" in terminal.output) == (True, False)


def test_a_login_that_begins_before_the_app_is_shown_asks_and_tells_in_the_app(lab):
    server = add_with_password(lab)
    server.log_in_kernel(f"NVRM: Xid (PCI:{bus_id(0)[:-2]}): 119, Timeout")
    with Terminal("lab9", "-F", lab.config) as terminal:
        terminal.expect("never saved")
        terminal.type(f"{PASSWORD}\r")
        terminal.expect("34°C")
        terminal.expect("without the password")
        terminal.expect("critical finding")
    assert (accepted(server), failures(server), PASSWORD in terminal.output) == (1, 0, False)
