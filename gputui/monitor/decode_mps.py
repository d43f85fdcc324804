"""The MPS part of a probe's message."""

from dataclasses import replace

from gputui.model.mps import IdleStop, MpsDaemon, MpsLimits, MpsServer
from gputui.monitor.decode_process import described, user_name
from gputui.monitor.fields import MAX_ITEMS, Fields
from gputui.probe.jobs import MAX_PROCESSES


def daemons(root: Fields) -> tuple[MpsDaemon, ...] | None:
    found = root.part("mps").parts("daemons", MAX_ITEMS)
    return None if found is None else tuple(_daemon(daemon, root) for daemon in found)


def orphans(root: Fields) -> tuple[MpsServer, ...]:
    return tuple(_server(part, root) for part in root.part("mps").parts("orphans", MAX_ITEMS) or ())


def _limits(limits: Fields) -> MpsLimits | None:
    return MpsLimits(limits.number("threads_pct"), limits.whole("memory_bytes")) if limits else None


def _server(server: Fields, root: Fields) -> MpsServer:
    clients = server.parts("clients", MAX_PROCESSES)
    return MpsServer(
        pid=server.whole("pid") or 0,
        user=user_name(root, server.whole("uid")),
        clients=None if clients is None else tuple(described(part, root) for part in clients),
        uid=server.whole("uid"),
        start_ticks=server.whole("start_ticks"),
        limits=_limits(server.part("limits")),
    )


def _daemon(part: Fields, root: Fields) -> MpsDaemon:
    waiting, devices = part.parts("waiting", MAX_PROCESSES), part.text("devices")
    daemon = MpsDaemon(
        pid=part.whole("pid"),
        uid=part.whole("uid"),
        user=user_name(root, part.whole("uid")),
        pipe_dir=part.text("pipe_dir"),
        start_ticks=part.whole("start_ticks"),
        servers=tuple(_server(server, root) for server in part.parts("servers", MAX_ITEMS) or ()),
        waiting=None if waiting is None else tuple(described(job, root) for job in waiting),
        contact=part.text("contact", 16),
        limits=_limits(part.part("limits")),
        devices=None if devices is None else tuple(filter(None, devices.split(","))),
        failed_start=root.part("system").part("mps_server_starts").text(str(part.whole("pid"))),
    )
    return replace(daemon, idle_stops=_idle_stops(daemon, root))


def _idle_stops(daemon: MpsDaemon, root: Fields) -> tuple[IdleStop, ...]:
    # Anyone can give a process that name, and an older daemon's may not have ended yet.
    return tuple(
        IdleStop(
            described(part, root),
            part.whole("after_s") or 0,
            tuple((part.text("restores") or "").split()),
        )
        for part in root.parts("idle_stops", MAX_ITEMS) or ()
        if part.text("pipe_dir") == daemon.pipe_dir
        and part.whole("uid") in (0, daemon.uid)
        and (part.whole("start_ticks") or 0) >= (daemon.start_ticks or 0)
    )
