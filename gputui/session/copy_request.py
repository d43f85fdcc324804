"""Builds the Request that copies entries from one folder to another, and finds its conflicts."""

import os
import sys
from collections.abc import Collection, Iterable
from dataclasses import replace

from gputui.session.queued_transfer import name_of, paths_of
from gputui.transfer.types.names import NameRules
from gputui.transfer.types.request import Location, Request


def build(source: Location, names: Collection[str], target: Location) -> Request:
    """The Request that copies those entries of the folder `source` into the folder `target`."""
    join = paths_of(source.host).join
    sources = tuple(Location(source.host, join(source.path, name)) for name in sorted(names))
    # The final slash keeps a file from taking the place of a folder that has since been removed.
    folder = Location(target.host, paths_of(target.host).join(target.path, ""))
    return Request(sources, folder, recursive=True)


def variants(request: Request) -> list[Request]:
    """The Requests that the app's questions can make of one."""
    return [
        replace(request, gitignore=gitignore, skip_existing=skips, delete=deletes)
        for gitignore in (False, True)
        for skips, deletes in ((False, False), (True, False), (True, True))
    ]


def conflicts(request: Request, existing: Iterable[str], queued: Iterable[Request]) -> list[str]:
    """The names that `request` would replace: they exist, or a queued transfer will create them."""
    target, here = request.target, NameRules.of_platform(sys.platform, sys.getfilesystemencoding())
    listed = set(existing)
    # Only the disk knows whether it tells `a` from `A`. For files still to come, assume not.
    coming = {
        name_of(source).casefold()
        for other in queued
        if other.target.host == target.host
        and other.target.path.rstrip("/" + os.sep) == target.path.rstrip("/" + os.sep)
        for source in other.sources
    }
    return [
        name
        for name in map(name_of, request.sources)
        if name in listed
        or name.casefold() in coming
        or (target.host is None and os.path.lexists(os.path.join(target.path, here.escape(name))))
    ]
