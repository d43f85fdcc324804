"""The line under the top bar that announces ended runs and restarted hosts."""

import time

from rich.text import Text
from textual import events
from textual.widget import Widget

from gputui.i18n.text import _, ngettext, printable, space_after
from gputui.jobs.history.entries import Boot
from gputui.jobs.history.run_history import EndedRun
from gputui.jobs.watchlist import Watchlist
from gputui.present import away
from gputui.present.hosts import Tone, short_command
from gputui.session.session import Session
from gputui.tui.base import keys
from gputui.tui.base.table import fit, styled
from gputui.tui.base.theme import colours

HIDE_AFTER_S = 30.0  # from the first key, so that it waits for a user who is away


class AwayNotice(Widget):
    """It is no toast, because that could cover a dialog, or be gone before the user is back."""

    DEFAULT_CSS = "AwayNotice { height: 1; padding: 0 1; background: $panel; display: none; }"
    ALLOW_SELECT = False

    def __init__(self, session: Session, watchlist: Watchlist) -> None:
        super().__init__()
        self.news: dict[str, EndedRun | Boot] = {}  # what it shows, by key
        self._session = session
        self._watchlist = watchlist
        self._revision: object = None
        self._hide_at: float | None = None

    def redraw(self) -> None:
        """Takes in what is new, unless another screen would hide it from the user."""
        if self._hide_at and time.monotonic() > self._hide_at:
            self.clear()
        history, hosts = self._session.run_history, list(self._session.fleet.hosts)
        if self._revision == (history.revision, hosts):
            return
        if not self.screen.is_active or self._session.executor.is_busy:
            return
        if news := self.take_news():
            self.news |= news
            self.display, self._hide_at = True, None
            self.refresh()
        self._revision = history.revision, hosts

    def take_news(self) -> dict[str, EndedRun | Boot]:
        """What has not been announced yet. From now on it has been."""
        if self._session.executor.is_busy:  # the user's own Plan may be what ends a run
            return {}
        history = self._session.run_history
        runs = [each for each in history.ended() if not each.run.is_announced]
        boots = [boot for boot in history.restarts() if not boot.is_announced]
        history.mark_announced([*(each.run for each in runs), *boots])
        news: dict[str, EndedRun | Boot] = {boot.key: boot for boot in boots}
        return news | {each.run.key: each for each in runs if not self._is_marked(each)}

    def key_pressed(self) -> None:
        if self.news and not self._hide_at and self.screen.is_active:
            self._hide_at = time.monotonic() + HIDE_AFTER_S

    def clear(self) -> None:
        self.news, self.display, self._hide_at = {}, False, None

    async def on_click(self, event: events.Click) -> None:
        await self.app.run_action("away")

    def render(self) -> Text:
        hint = Text.assemble("  ", (keys.shown("away"), colours().green), " ", _("see more"))
        summary = self._summary()
        summary.truncate(max(self.content_size.width - hint.cell_len, 1), overflow="ellipsis")
        return fit(summary + hint, self.content_size.width)

    def _is_marked(self, ended: EndedRun) -> bool:
        """The end of a marked job has a notification of its own."""
        return ended.includes_any(self._watchlist.on(ended.host))

    def _summary(self) -> Text:
        runs = [each for each in self.news.values() if isinstance(each, EndedRun)]
        hosts = [each.host for each in self.news.values() if isinstance(each, Boot)]
        restarted = _("{hosts} restarted").format(hosts=printable(", ".join(hosts)))
        parts = [Text(restarted, colours().yellow)] if hosts else []
        if len(runs) == 1 and not hosts:
            parts += _one_run(runs[0], self._session.fleet.clock())
        elif runs:
            parts = [*_many_runs(runs), *parts]
        was_away = hosts or not any(each.exit.was_seen_to_end for each in runs)
        if not was_away and len(runs) > 1:  # the count says that they ended
            return Text(" · ").join(parts)
        if not was_away and parts and parts[0].plain == _("ended"):  # so does the lead
            del parts[0]
        lead = _("While you were away:") if was_away else _("Ended:")
        return Text.assemble(
            (lead, f"bold {colours().bright}"), space_after(lead), Text(" · ").join(parts)
        )


def _one_run(ended: EndedRun, now: float) -> list[Text]:
    job_exit = ended.exit
    name = f"{printable(ended.host)}: {short_command(job_exit.job)}"
    return [styled(away.outcome(job_exit)), Text(away.when(job_exit, now)), Text(name)]


def _many_runs(runs: list[EndedRun]) -> list[Text]:
    ended = ngettext("{count} run ended", "{count} runs ended", len(runs))
    parts = [Text(ended.format(count=len(runs)))]
    if failed := sum(away.outcome(each.exit).tone is Tone.BAD for each in runs):
        parts.append(Text(_("{count} failed").format(count=failed), colours().red))
    return parts
