"""Suggests a direct copy when a relayed one is slow."""

from gputui.transfer.context import CopyContext
from gputui.transfer.types.notice import Notice, NoticeKind
from gputui.transfer.types.progress import Progress

_WORTH_S = 5.0
# Servers seldom have less than 1 Gbit/s between them, which is about twice this.
_SLOW_BYTES_PER_S = 60e6


def suggest_direct(ctx: CopyContext, progress: Progress) -> None:
    """Does so once for a transfer. The app has an offer of its own."""
    request, stats = ctx.request, ctx.stats
    could_help = ctx.is_between_servers and ctx.is_exact and not request.limit_bytes_per_s
    is_news = not (request.direct or ctx.in_app or stats.has_suggested_direct)
    if could_help and is_news and is_slow(progress):
        stats.has_suggested_direct = True
        ctx.notify(Notice(NoticeKind.SLOW_RELAY))


def is_slow(progress: Progress) -> bool:
    if not (rate := progress.bytes_per_s) or rate >= _SLOW_BYTES_PER_S:
        return False
    return (progress.total_bytes - progress.done_bytes) / rate >= _WORTH_S
