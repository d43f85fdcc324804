"""Puts $QUESTION to gputui as an ssh would, and prints askpass's exit status and answer as JSON.

The argument is the program that gputui is to believe it was started as.
"""

import asyncio
import json
import os
import subprocess
import sys

from gputui.ssh.command import Secret
from gputui.ssh.system import askpass


async def answer(prompt, hint):
    return Secret(f"口令 for {prompt!r}")


async def main():
    async with askpass.serving(answer) as variables:
        command = variables["SSH_ASKPASS"], os.environ["QUESTION"]
        options = {"env": os.environ | variables, "stdout": subprocess.PIPE}
        result = await asyncio.to_thread(subprocess.run, command, **options)
    print(json.dumps([result.returncode, result.stdout.decode()]))


del sys.argv[0]
asyncio.run(main())
