"""The screen "Ended runs", which also lists restarted hosts. The latest comes first."""

from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Static

from gputui.i18n.text import N_, _
from gputui.jobs.failure import main_log
from gputui.jobs.history.entries import Boot
from gputui.jobs.history.run_history import EndedRun, UncheckedRun
from gputui.present import away, errors, jobs
from gputui.present.hosts import known
from gputui.session.session import Session
from gputui.tui.away.notice import AwayNotice
from gputui.tui.away.rows import AwayList, Row
from gputui.tui.base import keys
from gputui.tui.base.footer import KeyFooter
from gputui.tui.base.keys import Key
from gputui.tui.base.overlay import Overlay
from gputui.tui.base.selection import Selection
from gputui.tui.base.table import simulated_badge, spread
from gputui.tui.base.theme import colours, dim
from gputui.tui.flows.launch.again import RUN_AGAIN
from gputui.tui.panes.jobs.report import JobReport

OPEN = Key(
    "away", "w", "app.away", N_("While you were away: my runs that have ended"), live_only=True
)
_PREVIEWED_LINES = 3


class AwayScreen(Overlay[None]):
    DEFAULT_CSS = """
    AwayScreen { background: $background; }
    AwayScreen #title { height: 1; padding: 0 1; background: $panel; }
    AwayScreen #preview {
        height: auto; min-height: 4; max-height: 55%; padding: 0 1; border: round $border-blurred;
    }
    """
    KEYS = (
        Key("report", "enter", "report", N_("Show how the run ended"), N_("report"), True),
        RUN_AGAIN,
        Key("close_away", "escape,w,backspace", "dismiss", N_("Close the list"), N_("back"), True),
    )

    def __init__(self, session: Session, notice: AwayNotice) -> None:
        super().__init__()
        keys.bind(self, keys.AWAY_SCREEN)
        self._session = session
        self._notice = notice
        self._new_keys = set(notice.news)
        self._title = Static(id="title")
        self._list = AwayList(self._new_keys)
        self._preview = Static(id="preview")
        self._previewed = Text()
        notice.clear()

    @property
    def selected_run(self) -> EndedRun | None:
        return row if isinstance(row := self._list.current, EndedRun) else None

    @property
    def selection(self) -> Selection | None:
        return Selection(run.host, ended=run) if (run := self.selected_run) else None

    def compose(self) -> ComposeResult:
        yield from (self._title, self._list, self._preview, KeyFooter())

    def on_mount(self) -> None:
        self.redraw()

    def on_resize(self) -> None:
        self.redraw()

    def redraw(self) -> None:
        session, history = self._session, self._session.run_history
        if self.is_active:
            self._new_keys.update(self._notice.take_news())
        title = Text(_("Ended runs"), f"bold {colours().bright}")
        badge = simulated_badge() if session.is_simulated else Text()
        self._title.update(spread(title, badge, self.app.size.width - 2), layout=False)
        past: list[EndedRun | Boot] = [*history.ended(), *history.restarts()]
        rows: list[Row] = [*sorted(past, key=_time_of, reverse=True), *history.unchecked()]
        self._list.show_rows(rows, session.fleet.clock())
        self._show_preview()

    def on_row_list_moved(self) -> None:
        self._show_preview()
        self.refresh_bindings()

    def on_row_list_opened(self) -> None:
        self.action_report()

    def action_report(self) -> None:
        if ended := self.selected_run:
            self.app.push_screen(JobReport(ended.exit))

    def _show_preview(self) -> None:
        lines = _preview_of(row) if (row := self._list.current) else []
        if error := self._session.run_history.write_error:
            lines.insert(0, Text(away.cannot_store(errors.describe(error)), colours().yellow))
        if (text := Text("\n").join(filter(None, lines))) != self._previewed:
            self._previewed = text
            self._preview.update(text)


def _time_of(row: EndedRun | Boot) -> float:
    return row.likely_at if isinstance(row, Boot) else row.exit.likely_end


def _preview_of(row: Row) -> list[Text]:
    if isinstance(row, Boot):
        return [Text(away.restart(row))]
    process = row.run.seen.process
    facts = dim(" · ".join([f"pid {process.pid}", *jobs.whereabouts(process)]))
    lines = [Text(known(process.command), colours().bright), facts]
    if isinstance(row, UncheckedRun):
        return [*lines, Text(away.unchecked(row))]
    job_exit = row.exit
    lines.append(Text(away.story(job_exit)))
    lines += [Text(cause, colours().red) for cause, _logged in jobs.causes(job_exit)]
    if log := main_log(job_exit):
        lines.append(dim(jobs.log_heading(log)))
        lines += [Text(f"| {line}") for line in log.lines[-_PREVIEWED_LINES:]]
    return lines
