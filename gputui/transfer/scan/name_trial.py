"""Finds out which names the target's disk can hold, and which it takes for the same."""

import asyncio
import unicodedata

from gputui.transfer.context import CopyContext
from gputui.transfer.types.failure import unless_fatal
from gputui.transfer.types.names import NameRules


async def may_ignore_case(ctx: CopyContext, real: str) -> bool:
    """Whether a folder on a server needs a trial. For most, a look at another spelling says no."""
    dst = ctx.target
    above, name = dst.paths.split(real)
    if name.swapcase() == name:
        return True
    twin, kinds = await asyncio.gather(
        dst.try_stat(dst.paths.join(above, name.swapcase())),
        unless_fatal(dst.boundaries(above, [name])),
    )
    return bool(twin) or kinds != [""]  # the name of a mount point is on another disk


async def name_rules(ctx: CopyContext, folder: str) -> NameRules:
    """Tests a folder with a trial file, except in a dry run."""
    dst = ctx.target
    if ctx.request.dry_run:
        return await dst.name_rules(folder, None)
    with ctx.trial_paths(folder) as new_path:
        name = dst.paths.basename(trial := new_path())
        if dst.host is None:
            return await dst.name_rules(folder, name)
        if not await _is_found_as(ctx, trial, dst.paths.join(folder, name.upper())):
            return NameRules()
        composed, decomposed = (
            dst.paths.join(folder, unicodedata.normalize(form, f"é{name}"))
            for form in ("NFC", "NFD")
        )
        merges_forms = await _is_found_as(ctx, composed, decomposed)
    return NameRules(folds_case=True, only_unicode=merges_forms)


async def _is_found_as(ctx: CopyContext, trial: str, other: str) -> bool:
    async with ctx.trial_file(trial):
        return bool(await ctx.target.try_stat(other))
