"""Runs ssh, `gputui status` and a copy in the same way, and counts what each login costs."""

import contextlib
import os
import re
import shlex
import subprocess
from dataclasses import dataclass, field
from typing import NamedTuple

from tests.rig import parts
from tests.rig.lab import ROOT, wait_for
from tests.rig.logins import CODES
from tests.rig.sudoers import PASSWORD
from tests.rig.terminal import Terminal
from tests.system.ssh.attempts import run_here
from tests.system.ssh.ways import PASSPHRASE

PIN = "246810"
_ASKPASS = f"""#!/bin/sh
echo asked >>"$0.log"
case "$1" in
*"yes/no"*) echo yes;;
*passphrase*) echo '{PASSPHRASE}';;
*PIN*) echo {PIN};;
*code*) sed -n 1p "$0.codes"; sed -i 1d "$0.codes";;
*) echo "$ANSWER";;
esac
"""
_FAILED = re.compile(r"Failed (?!none)\S+ for |Access denied for user|maximum authentication")


@dataclass
class Case:
    """What a set-up is expected to give, and how its user is asked."""

    gets_in: bool = True
    says: tuple[str, ...] = ()  # in the output of both commands
    copy_says: tuple[str, ...] = ()
    host: str = "lab9"
    asks_by: str = "askpass"  # or "sshpass", or "tty" with all three streams redirected
    environment: dict = field(default_factory=dict)
    ssh_options: tuple[str, ...] = ()
    only_ssh_gets_in: bool = False
    before_each: object = lambda: None


class Outcome(NamedTuple):
    got_in: bool
    prompts: int
    failed_logins: int
    connections: int
    output: str


class Clients:
    def __init__(self, lab, case, monkeypatch):
        self._lab, self._case = lab, case
        self._askpass = lab.folder / "askpass"
        self._askpass.write_text(_ASKPASS)
        self._askpass.chmod(0o755)
        self._askpass.with_suffix(".codes").write_text("\n".join(CODES) + "\n")
        self._known_hosts = lab.known_hosts.read_bytes()
        with lab.config.open("a") as config:  # ssh would find the real ~/.ssh, whatever $HOME is
            config.write("Host *\nIdentityFile /nonexistent\nUpdateHostKeys no\n")
        environment = {"ANSWER": PASSWORD, "SSHPASS": PASSWORD, "PYTHONPATH": str(ROOT)}
        if case.asks_by == "askpass":
            environment |= {"SSH_ASKPASS": str(self._askpass), "SSH_ASKPASS_REQUIRE": "force"}
        for name, value in (environment | case.environment).items():
            monkeypatch.setenv(name, value)

    def ssh(self):
        options = "-F", self._lab.config, *self._case.ssh_options
        return self._measure(lambda: self._run("ssh", *options, self._case.host, ":"))

    def gputui(self, *arguments):
        def here():  # a new process would cost three times as much
            result = run_here(self._lab, *arguments)
            return result.returncode, result.stdout + result.stderr

        def outside():
            return self._run(*self._lab.program, *arguments, *self._lab.flags)

        return self._measure(here if self._case.asks_by == "askpass" else outside)

    def _measure(self, run):
        self._lab.known_hosts.write_bytes(self._known_hosts)
        self._askpass.with_suffix(".log").write_text("")
        self._case.before_each()
        before = self._counts()
        status, output = run()
        if status:  # sshd may log a refusal after it has hung up
            wait_for(lambda: not any(each.listener.pids() for each in self._lab.servers.values()))
        failed, connections = (now - then for now, then in zip(self._counts(), before, strict=True))
        prompts = self._askpass.with_suffix(".log").read_text().count("asked")
        prompts += output.count("assword: ")
        return Outcome(status == 0, prompts, failed, connections, output)

    def _counts(self):
        servers = self._lab.servers.values()
        failed = sum(len(_FAILED.findall(server.log())) for server in servers)
        return failed, sum(server.listener.connections for server in servers)

    def _run(self, *command):
        if self._case.asks_by == "tty":
            return self._run_redirected(shlex.join(map(str, command)))
        wrapper = [parts.sshpass(), "-e"] if self._case.asks_by == "sshpass" else []
        result = subprocess.run(
            [*wrapper, *command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            timeout=60,
        )
        return result.returncode, os.fsdecode(result.stdout)

    def _run_redirected(self, line):
        log = self._lab.folder / "output"
        # Opening the terminal makes it the session's own.
        script = f'exec 3<>"$(tty)"; {line} </dev/null >{log} 2>&1'
        with Terminal("-c", script, program=["bash"]) as terminal:
            with contextlib.suppress(AssertionError):  # it has ended with no question
                terminal.expect("assword: ")
                terminal.type(f"{PASSWORD}\n")
            status = terminal.finish()
        assert PASSWORD not in terminal.output
        return status, terminal.output + log.read_text()
