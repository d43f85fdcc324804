"""The flow behind each key that changes a host."""

from gputui.tui import host_flows, mps_flows

FLOWS = {
    "fix": host_flows.fix,
    "persistence": host_flows.switch_persistence,
    "mode": host_flows.switch_mode,
    "reset": host_flows.reset,
    "end_job": host_flows.end_job,
    "install_key": host_flows.install_my_key,
    "toggle_mps": mps_flows.toggle,
    "start_mps": mps_flows.start,
    "stop_mps": mps_flows.stop,
    "limit_mps": mps_flows.limit,
    "idle_stop": mps_flows.set_idle_stop,
}
