"""The JSON of `gputui run --json`. See docs/reference/json.md."""

from gputui.actions.launch.script import Started
from gputui.contracts import status_json


def render(host: str, started: Started, simulated: bool) -> str:
    return status_json.document(
        simulated, host=host, pid=started.pid, devices=started.devices, log=started.log
    )
