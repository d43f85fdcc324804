"""Slow servers and proxies. Our own limits are shortened, so that no test need outwait them."""

import sys
import threading

import pytest

from gputui.ssh.auth import timeouts
from tests.rig.logins import add_with_pam, configure, set_pam
from tests.system.ssh.like_ssh.clients import Case
from tests.system.ssh.ways import RELAY


def _pam_sleeps(lab, stage, seconds, **options):
    server = add_with_pam(lab, [], key=True, **options)
    set_pam(server, f"{stage} required pam_exec.so /bin/sleep {seconds}")
    return server


def _slow_proxy(lab, first):
    lab.add()
    (script := lab.folder / "relay.py").write_text(f"import sys, time\n{first}\n{RELAY}")
    configure(lab, f"ProxyCommand {sys.executable} -S {script} %h %p")


def approval_that_outlasts_connect_timeout(lab):
    server = _pam_sleeps(lab, "account", 2.2, sshd=["Banner /run/rig/banner"])
    (server.folder / "banner").write_text("Approve at https://login.example/a/1\n")
    configure(lab, "ConnectTimeout 2")
    return Case(says=("The login is waiting: Approve at https://login.example/a/1",))


def slow_pam_session(lab, monkeypatch):
    monkeypatch.setattr(timeouts, "KEEPALIVE_S", 0.5)
    _pam_sleeps(lab, "session", 2.5)


def proxy_that_waits_for_a_sign_in(lab, monkeypatch):
    monkeypatch.setattr(timeouts, "TCP_CONNECT_S", 1)
    monkeypatch.setattr(timeouts, "HANDSHAKE_S", 1)
    _slow_proxy(lab, "print('Open https://sso.example/1', file=sys.stderr); time.sleep(1.5)")
    says = ("The login is waiting: Open https://sso.example/1",)
    return Case(says=says, copy_says=("only one connection, because the ProxyCommand",))


def proxy_that_outlasts_connect_timeout(lab):
    _slow_proxy(lab, "time.sleep(20)")
    configure(lab, "ConnectTimeout 1")
    return Case(gets_in=False, says=("did not answer in time",))


def port_that_opens_at_a_later_attempt(lab):
    listener = lab.add().listener
    configure(lab, "ConnectionAttempts 5")

    def close_for_a_moment():
        listener.stop()
        threading.Timer(0.5, listener.start).start()

    return Case(before_each=close_for_a_moment)


@pytest.mark.thorough
@pytest.mark.timeout(240)  # without a master, a copy waits for two shells in turn
def startup_files_that_take_over_half_a_minute(lab):
    server = lab.add(sshd=["Subsystem sftp {sftp_server}"])
    (server.home / ".bashrc").write_text("sleep 32\n")
