"""`gputui status [HOST...] [--json]`"""

from typing import Protocol

from gputui.cli.options import Parser, WatchOptions, add_json, new_watch_parser
from gputui.i18n.text import _

LABELS_SIMULATION = True


class Options(WatchOptions, Protocol):
    json: bool


def make_parser() -> Parser:
    parser = new_watch_parser("gputui status", _("Show the current state of every host."))
    add_json(parser)
    parser.examples = {
        "gputui status": _("all saved hosts"),
        "gputui status lab9 w5 --json": _("two hosts, for a script"),
    }
    return parser


async def run(options: Options) -> int:
    import asyncio

    from gputui.cli import hosts, terminal
    from gputui.contracts import status_json
    from gputui.model.host import HostState
    from gputui.present import status

    session = hosts.open_session(options, hosts.to_watch(options))
    session.ignore_runs()
    fleet, doctor = session.fleet, session.doctor

    async def first_state(name: str) -> HostState:
        state = await fleet.first_state(name)
        await fleet.stop_watching(name)  # or it would reconnect while a slower host is awaited
        return state

    async with fleet:
        states = await asyncio.gather(*map(first_state, fleet.hosts))
    if options.json:
        print(status_json.render(states, doctor.diagnoses, session.is_simulated))
    else:
        if session.is_simulated:
            print(_("SIMULATED: these hosts are not real.") + "\n")
        blocks = (status.host_lines(state, doctor.findings(state.name)) for state in states)
        print("\n\n".join(map("\n".join, blocks)), flush=True)
    failed = False
    for state in states:
        if error := state.error or (state.sample and state.sample.driver.error):
            terminal.complain_of(state.name, error)
            failed = True
    return int(failed)
