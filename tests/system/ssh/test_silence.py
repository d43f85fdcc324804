"""A link that stalls, and a server that ends a connection before any login."""

import asyncio
import signal
import socket
import threading

import pytest

from gputui.ssh.auth import timeouts
from gputui.ssh.command import Command
from tests.rig.lab import only_complaint, until
from tests.rig.listener import send_signal
from tests.rig.logins import CODES, User, add_with_pam, configure
from tests.system.ssh.attempts import run_here


@pytest.mark.parametrize(
    ("setting", "asks", "survives"),
    [
        ("", [], False),
        ("BatchMode yes", [], False),
        ("ServerAliveInterval 60", [], True),
        ("", ["code"], True),
        ("ServerAliveInterval 1\nServerAliveCountMax 1", ["code"], False),
    ],
)
async def test_a_stall_is_sat_out_if_the_config_says_so_or_a_login_costs_a_code(
    lab, monkeypatch, setting, asks, survives
):
    monkeypatch.setattr(timeouts, "KEEPALIVE_S", 0.4)
    server = add_with_pam(lab, asks, key=not asks)
    configure(lab, setting)
    await (link := lab.link(prompter=User(CODES[0]))).warm_up()
    server.listener.freeze()
    if survives:
        await asyncio.sleep(2.5)
        send_signal(server.listener.pids(), signal.SIGCONT)
        assert (await link.run(Command(("true",)))).exit_status == 0
    else:
        await until(link.login.connection.is_closed, 10)
    await link.close()
    assert server.listener.connections == 1


def disconnect(code, reason):
    payload = b"\x01" + code.to_bytes(4) + len(reason).to_bytes(4) + reason + bytes(4)
    padding = 4 + -(len(payload) + 9) % 8
    length = (1 + len(payload) + padding).to_bytes(4)
    return b"SSH-2.0-gateway\r\n" + length + bytes([padding]) + payload + bytes(padding)


@pytest.mark.parametrize(
    ("sent", "words", "status"),
    [
        (b"Not allowed at this time\r\n", "Not allowed at this time", "unreachable"),
        (disconnect(12, "连接数已满".encode()), "连接数已满", "unreachable"),
        (disconnect(1, "请先连接校园网".encode("gbk")), "请先连接校园网", "login-failed"),
    ],
)
def test_what_a_gateway_says_as_it_hangs_up_is_shown(lab, sent, words, status):
    def serve():
        with listener.accept()[0] as client:
            client.sendall(sent)
            client.shutdown(socket.SHUT_WR)
            while client.recv(4096):
                continue

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        result = run_here(lab, "status", f"127.0.0.1:{listener.getsockname()[1]}", "--json")
    assert only_complaint(result).endswith(f"The server said: {words}")
    assert f'"{status}"' in result.stdout
