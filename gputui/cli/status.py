"""`gputui status [HOST...] [--json]`"""

import asyncio
from argparse import Namespace

from gputui.cli import hosts, status_json, status_text, terminal
from gputui.model.host import HostState
from gputui.text import _, printable
from gputui.wording import problems


async def run(options: Namespace) -> int:
    fleet = hosts.make_fleet(options.hosts, options, terminal.TerminalPrompter())
    if not fleet.hosts:
        raise hosts.no_hosts_error(options)

    async def look(name: str) -> HostState:
        state = await fleet.first_look(name)
        await fleet.stop_watching(name)  # or it would reconnect while a slower host is awaited
        return state

    async with fleet:
        states = await asyncio.gather(*map(look, fleet.hosts))
    if options.json:
        print(status_json.render(states, simulated=options.demo))
    else:
        if options.demo:
            print(_("SIMULATED: these hosts are not real.") + "\n")
        print("\n\n".join("\n".join(status_text.host_lines(state)) for state in states), flush=True)
    failed = False
    for state in states:
        if problem := state.problem or (state.sample and state.sample.driver.problem):
            terminal.complain(f"{printable(state.name)}: {problems.describe(problem)}")
            failed = True
    return int(failed)
