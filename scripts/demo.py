"""Installs gputui into .venv and starts it on the simulated lab."""

import sys

import environment

environment.install()
# Without a terminal there can be no live view, so show one look at the lab instead.
command = [] if sys.stdin.isatty() and sys.stdout.isatty() else ["status"]
environment.run("gputui", *command, "--demo", *sys.argv[1:])
