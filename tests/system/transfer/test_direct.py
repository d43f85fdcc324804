"""Copies with -R, in which the source's own ssh logs in to the target."""

import asyncio
import contextlib
import os
import shutil
import signal

from gputui.present import transfers
from gputui.ssh.transfer_route import connector
from gputui.transfer import host_copy
from gputui.transfer.direct import advice
from gputui.transfer.endpoints.protocol.session import SftpSession
from gputui.transfer.transfer import Transfer
from gputui.transfer.types.failure import FailureReason
from gputui.transfer.types.notice import NoticeKind
from gputui.transfer.types.request import Location, Request
from tests.rig import direct, logins, parts
from tests.rig.files import Trip, going, partial_bytes, tree, write
from tests.rig.lab import until, wait_for
from tests.rig.listener import send_signal
from tests.rig.server import make_key, public_key
from tests.rig.trees import MIB


def servers(trip):
    return trip.lab.servers["lab9"], trip.lab.servers["w5"]


async def refusal(trip, **options):
    """Why a direct copy of a folder fails. It must have changed nothing."""
    write(trip.source / "ds/f")
    (failure,) = (await trip.copy("ds", "ds", recursive=True, direct=True, **options)).failures
    assert not os.listdir(trip.target)
    return failure.reason, transfers.describe(failure)


async def is_copied(trip, name="f", **options):
    data = write(trip.source / name)
    summary = await trip.copy(name, name, direct=True, **options)
    assert not summary.failures, transfers.describe(summary.failures[0])
    return tree(trip.target)[name] == data


async def test_a_tree_arrives_with_the_rules_of_any_copy_and_not_through_the_client(
    lab, tmp_path, monkeypatch
):
    sftp = "Subsystem sftp internal-sftp -d /home/me -u 027"
    options = {"python": parts.python36(), "shell": "tcsh", "sshd": [sftp]}
    trip = Trip(lab, tmp_path, "direct", options)
    # The client reaches the target only through a jump host, and the source reaches it directly.
    servers(trip)[1].listener.stop()
    logins.configure(lab, "Host w5\n ProxyJump lab9")
    received, feed = [], SftpSession.feed
    monkeypatch.setattr(SftpSession, "feed", lambda s, d: (received.append(len(d)), feed(s, d)))
    for name in ("closed", "kept", "old", "z 数据\udcff", *(f"sub/{n}" for n in range(50))):
        write(trip.source / "ds" / name, 40_000)
    write(trip.source / "ds/large", 5 * MIB + 1)
    (trip.source / "ds/link").symlink_to("large")
    (trip.source / "ds/closed").chmod(0)
    trip.put("ds/old")
    kept = trip.put("ds/kept")
    (trip.target / "ds/kept").chmod(0o444)

    summary = await trip.copy("ds", ".", recursive=True, skip_existing=True)

    assert {(each.host, each.reason, each.path) for each in summary.failures} == {
        ("lab9", FailureReason.UNREADABLE, "ds/closed"),
        ("w5", FailureReason.UNWRITABLE, "./ds/kept"),
    }
    expected = tree(trip.source / "ds") | {"kept": kept}
    del expected["closed"]
    assert tree(trip.target / "ds") == expected
    assert os.readlink(trip.target / "ds/link") == "large"
    copy, original = (trip.target / "ds/sub/7").stat(), (trip.source / "ds/sub/7").stat()
    assert (copy.st_mode & 0o777, copy.st_mtime) == (0o640, int(original.st_mtime))
    assert (sum(received) < 200_000, servers(trip)[1].logins("OpenSSH")) == (True, 1)


@going("direct", slow=True)
async def test_a_killed_client_leaves_nothing_running_and_either_way_resumes(trip, monkeypatch):
    data = write(trip.source / "f", size := 36 * MIB)
    with trip.start("--connections", "1", "f", "f") as process:
        wait_for(lambda: len(trip.between.sessions()) == 2 and partial_bytes(trip.target) > 4 * MIB)
        send_signal(trip.between.wires(), signal.SIGSTOP)  # so the senders are waiting for ssh
        process.kill()
    wait_for(lambda: not {"ssh", "python3"} & {*servers(trip)[0].process_names()}, 10)
    send_signal(trip.between.wires(), signal.SIGCONT)
    wait_for(lambda: "python3" not in servers(trip)[1].process_names())

    monkeypatch.setattr(advice, "_WORTH_S", 0.01)
    monkeypatch.setattr(host_copy, "_NOTE_PROGRESS_S", 0.1)
    relayed = asyncio.create_task(trip.copy("f", "f", direct=False))
    await until(
        lambda: partial_bytes(trip.target) > size // 2 and NoticeKind.SLOW_RELAY in trip.events
    )
    relayed.cancel()
    await asyncio.wait([relayed])
    summary = await trip.copy("f", "f", verify=True)
    assert (tree(trip.target), summary.failures) == ({"f": data}, ())
    assert (summary.bytes < size * 3 // 4, trip.events.count(NoticeKind.SLOW_RELAY)) == (True, 1)


@going("relay")
async def test_each_thing_that_the_source_lacks_is_named_until_it_can_log_in(trip):
    source, target = servers(trip)
    assert (await refusal(trip))[0] is FailureReason.DIRECT_NO_SSH
    direct.give_ssh(source)
    direct.give_key(source, "id_rsa", passphrase="locked")
    reason, sentence = await refusal(trip)
    assert (reason, "connect to host 127.0.0.1" in sentence) == (
        FailureReason.DIRECT_UNREACHABLE,
        True,
    )
    between = direct.open_port(source, target)
    assert (await refusal(trip))[0] is FailureReason.DIRECT_NO_KEY
    key = direct.give_key(source)
    sentence = (await refusal(trip))[1]
    assert sentence.endswith(f"~/.ssh/authorized_keys on w5: {public_key(key)}")
    assert between.connections == 2  # one for each refusal
    target.authorize(key)
    assert await is_copied(trip)
    (trip.target / "f").unlink()
    (config := source.folder / "sshd_config").write_text(f"MaxSessions 2\n{config.read_text()}")
    assert (await refusal(trip))[0] is FailureReason.DIRECT_NO_SESSION
    (target.folder / "bin/python3").unlink()
    reason, sentence = await refusal(trip)
    assert (reason, "SFTP on w5" in sentence) == (FailureReason.DIRECT_NO_HELPER, True)


@going("relay")
async def test_a_login_whose_answer_is_lost_is_not_repeated(trip):
    source, target = servers(trip)
    between = direct.open_port(source, target)
    source.install("ssh", f'{shutil.which("ssh")} "$@" || kill -9 $PPID')
    assert ((await refusal(trip))[0], between.connections) == (FailureReason.CONNECTION_LOST, 1)


async def test_a_target_that_takes_only_passwords_gets_none_from_the_source(lab, agent):
    source = lab.add()
    target = logins.add_with_password(lab, "w5", sshd=["PubkeyAuthentication no"])
    between, _ = direct.join(source, target), agent(lab.key)
    write(source.home / "f")
    links = {name: lab.link(name, logins.User()) for name in lab.servers}
    wish = Request((Location("lab9", "f"),), Location("w5", "f"), direct=True, forward_agent=True)
    (failure,) = (await Transfer(wish, connector(links.__getitem__), None, print).run()).failures
    for link in links.values():
        await link.close()
    assert failure.reason is FailureReason.DIRECT_NEEDS_PASSWORD
    assert (between.connections, logins.failures(target), logins.accepted(target)) == (1, 0, 1)


@going("relay", sshd=["PasswordAuthentication yes"])
async def test_the_agent_serves_only_with_a_and_only_for_the_login(trip, request):
    source, target = servers(trip)
    direct.give_ssh(source)
    direct.open_port(source, target)
    direct.put_in_ssh_folder(source, "config", "IdentitiesOnly yes\nForwardAgent yes\n")
    assert (await refusal(trip, forward_agent=True))[0] is FailureReason.DIRECT_NO_AGENT
    add_to_agent = request.getfixturevalue("agent")
    add_to_agent(make_key(trip.lab.folder / "other_key"))
    assert (await refusal(trip, forward_agent=True))[0] is FailureReason.DIRECT_AGENT_REFUSED
    add_to_agent(trip.lab.key)
    logins.configure(trip.lab, "ForwardAgent yes")
    assert (await refusal(trip))[0] is FailureReason.DIRECT_NO_KEY
    assert logins.failures(target) == 0  # no password was tried

    data = write(trip.source / "f")
    async with trip.connector() as connect:
        wish = trip.request("f", "f", direct=True, forward_agent=True)
        assert not (await Transfer(wish, connect, None, trip.notices.append).run()).failures
        # The connection lasts, as in the app, and sshd still has the agent's socket.
        listing = f"SSH_AUTH_SOCK=$(ls /tmp/ssh-*/agent.*) {shutil.which('ssh-add')} -l 2>&1; true"
        answer = await asyncio.to_thread(source.run, f"trap '' PIPE; {listing}")
        assert "communication with agent failed" in answer
    assert tree(trip.target) == {"f": data}
    assert "auth-agent-req" not in target.log()


@going("relay")
async def test_only_the_target_itself_gets_data_whatever_the_source_trusts(trip):
    source, target = servers(trip)
    impostor = trip.lab.add("impostor")
    direct.give_ssh(source)
    impostor.authorize(direct.give_key(source))
    direct.open_port(source, impostor, target.listener.port)
    trusted = f"* {public_key(impostor.host_keys[0])}"
    known_hosts = direct.put_in_ssh_folder(source, "known_hosts", f"{trusted}\n")
    lax = [
        *("StrictHostKeyChecking no", "NoHostAuthenticationForLocalhost yes"),
        *(
            "GlobalKnownHostsFile /run/rig/.ssh/known_hosts",
            f"KnownHostsCommand /bin/echo {trusted}",
        ),
    ]
    direct.put_in_ssh_folder(source, "config", "\n".join(lax))
    assert (await refusal(trip))[0] is FailureReason.DIRECT_OTHER_HOST
    assert (impostor.logins(), known_hosts.read_text()) == (0, f"{trusted}\n")

    shutil.copy(target.host_keys[0], impostor.host_keys[0])  # now it is a clone
    shutil.copy(f"{target.host_keys[0]}.pub", f"{impostor.host_keys[0]}.pub")
    assert (await refusal(trip))[0] is FailureReason.DIRECT_OTHER_HOST
    assert (impostor.logins(), os.listdir(impostor.home)) == (1, [])


@going("relay", host_keys=("ecdsa", "ed25519"))
async def test_the_sources_own_entry_gives_the_address_and_the_key(trip):
    source, target = servers(trip)
    direct.give_ssh(source)
    target.authorize(direct.give_key(source, "for_w5"))
    port = direct.open_port(source, target, 2200).port
    entry = "Host w5\nIdentityFile /run/rig/.ssh/for_w5\nUser other\nRemoteCommand false\n"
    entry += "LocalForward 2201 127.0.0.1:22\nHostKeyAlgorithms ssh-ed25519\n"
    direct.put_in_ssh_folder(source, "config", f"{entry}HostName 127.0.0.1\nPort {port}\n")
    assert await is_copied(trip)
    # An address that is out of date there gives way to ours.
    direct.put_in_ssh_folder(source, "config", f"{entry}HostName 127.0.0.1\nPort 2202\n")
    direct.open_port(source, target)
    assert await is_copied(trip, "g")


@going("direct")
async def test_a_target_that_we_know_by_a_forwarded_port_is_reached_at_its_own(trip):
    async def forward(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", trip.between.port)
        await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer))

    async def pump(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError):
            while data := await reader.read(1 << 16):
                writer.write(data)

    async with await asyncio.start_server(forward, "127.0.0.1", 0) as tunnel:
        port, alias = tunnel.sockets[0].getsockname()[1], f"[127.0.0.1]:{trip.between.port}"
        logins.configure(trip.lab, f"Host w5\n Port {port}\n HostKeyAlias {alias}")
        assert await is_copied(trip)


async def test_one_account_needs_no_login_and_another_account_of_the_host_does(lab, tmp_path):
    trip = Trip(lab, tmp_path, "download", {"sshd": ["Subsystem sftp internal-sftp"]})
    server, data = lab.servers["lab9"], write(trip.source / "f")
    links = {name: lab.link(name) for name in ("lab9", "me@lab9", "other@lab9")}

    async def copy_to(host, path):
        wish = Request((Location("lab9", "/home/me/f"),), Location(host, path), direct=True)
        summary = await Transfer(wish, connector(links.__getitem__), None, print).run()
        return [failure.reason for failure in summary.failures]

    assert await copy_to("me@lab9", "/home/me/g") == []
    assert await copy_to("lab9", "/home/me/f") == [FailureReason.SAME_FILE]
    assert await copy_to("other@lab9", "/home/other/g") == [FailureReason.DIRECT_NO_SSH]
    direct.join(server, server)
    assert await copy_to("other@lab9", "/home/other/g") == []
    for link in links.values():
        await link.close()
    theirs = server.folder / "home/other"
    assert (tree(trip.source), tree(theirs)) == ({"f": data, "g": data}, {"g": data})
    assert (theirs / "g").stat().st_uid == theirs.stat().st_uid
