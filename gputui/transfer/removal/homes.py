"""Refuses to delete or rename a home folder, or a folder that holds one."""

import os
from collections.abc import Collection

from gputui.transfer.endpoints.endpoint import Endpoint
from gputui.transfer.types.concurrency import gather_in_groups
from gputui.transfer.types.failure import FailureReason, unless_fatal

_USUAL_PLACES = ("/home", "/Users")
_PEOPLE = range(1000, 60_000)  # the other user ids belong to services
_MAX_PASSWD_BYTES = 4 << 20
_MAX_NAMES_LOOKED_UP = 256


async def refuse_homes(endpoint: Endpoint, folder: str, names: Collection[str]) -> None:
    """Raises if one of those entries of a folder is a home, or has one anywhere below it."""
    paths, real = endpoint.paths, await endpoint.real_path(folder)
    own = await _expanded(endpoint, "~")
    places = [*_USUAL_PLACES]
    if paths.basename(paths.dirname(own)) == "Users":  # as in C:\Users
        places.append(paths.dirname(own))
    places += [await unless_fatal(endpoint.real_path(place)) or place for place in places]
    homes = {"/root", own, await unless_fatal(endpoint.real_path(own)) or own, *places}
    homes |= await _listed_homes(endpoint)
    # Accounts from a directory service are not in /etc/passwd, but name their homes.
    accounts = (f"~{name}" for name in sorted(names)[:_MAX_NAMES_LOOKED_UP])
    found = await gather_in_groups(64, (_expanded(endpoint, each) for each in accounts))
    homes |= {home for home in found if not home.startswith("~")}
    guarded = {_key(endpoint, above) for home in homes for above in _and_above(endpoint, home)}
    holds_homes = _key(endpoint, real) in {_key(endpoint, place) for place in places}
    for name in names:
        path = paths.join(real, name)
        is_home = not guarded.isdisjoint(
            _key(endpoint, paths.join(f, name)) for f in (real, folder)
        )
        if is_home or (holds_homes and (entry := await endpoint.find(path)) and entry.is_folder):
            raise endpoint.error(FailureReason.HOME_FOLDER, path)


async def is_own_home(endpoint: Endpoint, real: str) -> bool:
    own = await endpoint.real_path(await _expanded(endpoint, "~"))
    return _key(endpoint, own) == _key(endpoint, real)


async def _expanded(endpoint: Endpoint, tilde: str) -> str:
    """Returns the home for `~` or `~name`. An unknown name is returned as it is."""
    if endpoint.host is None:
        return os.path.expanduser(tilde)
    path = await endpoint.resolve(tilde)
    return await endpoint.real_path(path) if path == "." else path


async def _listed_homes(endpoint: Endpoint) -> set[str]:
    entry = await endpoint.try_stat("/etc/passwd")
    if not (entry and entry.is_file):
        return set()
    whole = "/etc/passwd", 0, min(entry.size, _MAX_PASSWD_BYTES)
    text = (await unless_fatal(endpoint.read(whole)) or b"").decode("utf-8", "surrogateescape")
    rows = (line.split(":") for line in text.split("\n"))
    accounts = ((int(row[2]), row[5]) for row in rows if len(row) == 7 and row[2].isdecimal())
    return {home for uid, home in accounts if uid == 0 or uid in _PEOPLE}


def _and_above(endpoint: Endpoint, path: str) -> list[str]:
    chain = [endpoint.paths.normpath(path)]
    while (above := endpoint.paths.dirname(chain[-1])) != chain[-1]:
        chain.append(above)
    return chain


def _key(endpoint: Endpoint, path: str) -> str:
    return str(endpoint.paths.normcase(endpoint.paths.normpath(path))).removeprefix("\\\\?\\")
