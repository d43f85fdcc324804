"""The command line of `gputui export`."""

import argparse
import ipaddress
import re
from typing import NamedTuple, Protocol

from gputui.cli.options import Parser, WatchOptions, new_watch_parser
from gputui.i18n.text import _

_LOOPBACK = "127.0.0.1"
_DEFAULT = f"{_LOOPBACK}:9835"


class ListenAddress(NamedTuple):
    ip: ipaddress.IPv4Address | ipaddress.IPv6Address
    port: int

    def __str__(self) -> str:
        return f"[{self.ip}]:{self.port}" if self.ip.version == 6 else f"{self.ip}:{self.port}"


class Options(WatchOptions, Protocol):
    listen: ListenAddress


def _address(text: str) -> ListenAddress:
    # Not ":9835": other exporters take that for every interface, and a reader could think either.
    match = re.fullmatch(r"(?:\[([0-9A-Fa-f:.]+)\]:|([0-9.]+):|localhost:)?([0-9]{1,5})", text)
    try:
        if match and int(match[3]) < 1 << 16:
            return ListenAddress(
                ipaddress.ip_address(match[1] or match[2] or _LOOPBACK), int(match[3])
            )
    except ValueError:
        pass
    sentence = _("'{text}' is not an IP address and a port, as in 127.0.0.1:9835 or [::1]:9835")
    raise argparse.ArgumentTypeError(sentence.format(text=text[:60]))


def make_parser() -> Parser:
    parser = new_watch_parser("gputui export", _("Serve the hosts' data as Prometheus metrics."))
    parser.add_argument(
        "--listen",
        metavar="IP:PORT",
        type=_address,
        default=_DEFAULT,
        help=_("where to serve them (default: {address})").format(address=_DEFAULT),
    )
    parser.examples = {
        "gputui export": _("all saved hosts"),
        "gputui export lab9 --listen 127.0.0.1:9400": _("one host, on another port"),
    }
    return parser
