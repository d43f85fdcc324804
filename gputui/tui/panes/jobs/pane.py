"""The Jobs pane: the jobs and runs of every host, sorted, filtered and grouped."""

import time
from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.timer import Timer

from gputui.i18n.text import N_, _, printable, sentences
from gputui.jobs.history.just_ended import JustEnded
from gputui.jobs.usage import Job, jobs_of
from gputui.jobs.watchlist import CannotWatch
from gputui.model.gpu import Process
from gputui.present.messages import say
from gputui.present.sweeps import Sweeps
from gputui.session.session import Session
from gputui.tui.base import keys
from gputui.tui.base.input_method import folded
from gputui.tui.base.keys import Key
from gputui.tui.base.line_input import LineInput
from gputui.tui.base.selection import Selection, Several, lost_row_sentence
from gputui.tui.base.theme import colours, dim
from gputui.tui.flows import changes, mps, shell
from gputui.tui.flows.launch.again import RUN_AGAIN
from gputui.tui.flows.launch.new import NEW_JOB
from gputui.tui.panes.jobs.log_screen import LogScreen
from gputui.tui.panes.jobs.preview import Preview
from gputui.tui.panes.jobs.report import JobReport
from gputui.tui.panes.jobs.rows import JobList
from gputui.tui.panes.jobs.selected import SelectedJobs
from gputui.tui.panes.pane import BROWSE, COPY_EXPORT, DETAILS, LOG, AppServices, Pane, Tab

_REBUILD_EVERY_S = 1.0
_SELECTING = (
    Key("mark", "space", "select", N_("Select this job; keys act on all selected"), N_("select")),
    Key("mark_all", "a", "select_all", N_("Select all listed jobs, or none"), is_guest=True),
    Key("unselect", "escape", "unselect", N_("Unselect all jobs, or else clear the filter")),
    Key("watch", "b", "watch", N_("Mark this job; notify when it ends"), N_("notify")),
)


class JobsPane(Pane):
    TAB = Tab("jobs", "2", N_("Jobs"), N_("Jobs: every process"))
    KEYS = (
        DETAILS,
        Key("filter", "slash", "filter", N_("Filter the jobs"), N_("filter")),
        Key("sort", "o", "sort", N_("Sort by the next column"), N_("sort")),
        Key("reverse", "O", "reverse", N_("Reverse the order")),
        Key("by_user", "g", "by_user", N_("Group the jobs by user, or not"), N_("by user")),
        Key("mine", "u", "mine", N_("Show only my jobs, or all"), N_("mine")),
        Key("ranks", "e", "ranks", N_("List the jobs of this run, or hide them")),
        LOG._replace(action="follow_log", is_guest=False),
        *(key._replace(live_only=True) for key in _SELECTING),
        NEW_JOB._replace(hint=""),
        RUN_AGAIN,
        mps.TOGGLE,
        changes.END_JOB,
        COPY_EXPORT,
        BROWSE,
        shell.SHELL,
    )
    WHAT_TO_SELECT = N_("Select a job, and then press {key}.")
    KEPT_HINTS = (changes.END_JOB.textual_action,)

    def __init__(self, session: Session, services: AppServices) -> None:
        super().__init__(session, services)
        self._watchlist = services.notifications.watchlist if services.notifications else None
        self._just_ended = JustEnded(session.run_history, session.fleet.clock())
        hint = _("filter by user, host, pid or command")
        self._filter = LineInput(Text("/", colours().green), hint)
        self._selected = SelectedJobs()
        session.executor.listeners.append(
            lambda plan, _result: self._selected.forget_ended(plan.host, plan.ends)
        )
        self._list = JobList(self._selected, on_sorted=self.rebuild)
        self._preview = Preview()
        self._sweeps = Sweeps()
        self._only_mine = False
        self._built_at = 0.0
        self._built_for: list[str] = []
        self._rebuilding: Timer | None = None

    def compose(self) -> ComposeResult:
        yield from (self._filter, self._list, self._preview)

    @property
    def selection(self) -> Selection | None:
        return _selection_of(job) if (job := self._list.job) else None

    @property
    def several(self) -> Several | None:
        if not self._selected:
            return None
        listed, hidden, gone = self._selected.census(self._list.jobs)
        return Several(list(map(_selection_of, listed)), hidden, gone)

    def lacks_for(self, key: Key) -> str | None:
        needs_no_row = key.name == "mark_all" or (key.name == "watch" and self._selected)
        return None if needs_no_row else super().lacks_for(key)

    def tell_of_left_out(self) -> None:
        if (several := self.several) and (remarks := several.left_out()):
            self.notify(sentences(*remarks))
            self._selected.forget_gone()
            self.rebuild()

    def visit(self, host: str) -> None:
        self.rebuild()

    def redraw(self) -> None:
        """Rebuilds the list at most once a second. With many hosts, some Sample is always new."""
        wait_s = self._built_at + _REBUILD_EVERY_S - time.monotonic()
        if wait_s <= 0 or self._built_for != list(self.fleet.states):
            self.rebuild()
        elif not self._rebuilding:
            self._rebuilding = self.set_timer(wait_s, self.rebuild)

    def rebuild(self, *, reveal: bool = False) -> None:
        """Makes the rows again. `reveal` is for a change of view that the user asked for."""
        if self._rebuilding:
            self._rebuilding.stop()
        self._built_at, self._built_for = time.monotonic(), list(self.fleet.states)
        self._rebuilding = None
        now, words = self.fleet.clock(), folded(self._filter.field.value).split()
        found: list[Job] = []
        unread = []
        for host, state in self.fleet.states.items():
            if not state.sample or state.sample.gpus is None or state.sample.lacks_a_process_list:
                unread.append(printable(host))
            marked = self._watchlist.on(host) if self._watchlist else {}
            found += jobs_of(state, now, self._just_ended.beside(host, marked))
        self._selected.existing = found
        shown = [job for job in found if job.is_mine] if self._only_mine else found
        empty = _("You have no job.") if found and not shown else _("No jobs to show.")
        self._list.when_empty = dim(_("No job matches.") if shown else empty)
        shown = [job for job in shown if _matches(job, words)] if words else shown
        self._sweeps.update(self.fleet.states.values())
        self._list.sweeps = self._sweeps.labels
        self._list.has_runs = has_runs = any(job.run or job.launch for job in found)
        self._list.show_sorted(shown, partial(self._is_sought, words=words), reveal=reveal)
        self._preview.make_room(self.full_size.height, has_runs=has_runs)
        counts = {"shown": _processes(shown), "total": _processes(found)}
        count = _("{shown} of {total} processes").format(**counts)
        mine = ("  " + _("mine only"), f"bold {colours().green}") if self._only_mine else ""
        self._preview.border_title = Text.assemble(dim(count), mine, self._selected_note())
        missing = _("not read: {hosts}").format(hosts=", ".join(unread)) if unread else ""
        self._preview.border_subtitle = Text(missing, colours().yellow)
        self._show_preview()

    def _is_sought(self, rank: Job, run: Job, words: list[str]) -> bool:
        """A job is listed under its run if it is selected or marked, or is why the run matches."""
        if rank in self._selected or (rank.watched and rank.watched is not run.watched):
            return True
        return any(w in _searched_text(rank) and w not in _searched_text(run) for w in words)

    def _selected_note(self) -> Text:
        if not (several := self.several):
            return Text()
        counts = {
            N_("{count} selected"): len(several.rows),
            N_("{count} hidden"): several.hidden,
            N_("{count} gone"): several.gone,
        }
        note = ", ".join(_(text).format(count=count) for text, count in counts.items() if count)
        how = _("{key} unselects").format(key=keys.shown("unselect"))
        return Text.assemble("  ", (note, f"bold {colours().green}"), dim(f" · {how}"))

    def on_resize(self) -> None:
        self.rebuild()

    def selection_moved(self) -> None:
        self._show_preview()
        self.refresh_bindings()

    def _show_preview(self) -> None:
        self._preview.show(self._list.job, self.full_size.width - 4)

    def on_input_changed(self) -> None:
        self.rebuild(reveal=True)

    def on_line_input_cancelled(self) -> None:
        self._filter.field.clear()

    def action_filter(self) -> None:
        self.screen.set_focus(self._filter.field)

    def action_sort(self) -> None:
        self._list.sort_by_the_next()

    def action_reverse(self) -> None:
        self._list.sort_by(self._list.sorting.column)

    def action_by_user(self) -> None:
        self._list.is_grouped = not self._list.is_grouped
        self.rebuild(reveal=True)

    def action_mine(self) -> None:
        self._only_mine = not self._only_mine
        self.rebuild(reveal=True)

    def action_ranks(self) -> None:
        if self._list.toggle_ranks():
            self.rebuild(reveal=True)

    def action_select(self) -> None:
        if self.has_lost_selection and self._list.job:
            self.notify(lost_row_sentence())
        elif job := self._list.job:
            self._selected.toggle([job])
            self._list.action_move(1)
            self.rebuild()

    def action_select_all(self) -> None:
        self._selected.toggle(self._list.jobs)
        self._selection_changed()

    def action_unselect(self) -> None:
        if self._selected:
            self._selected.clear()
        else:
            self._filter.field.clear()
        self._selection_changed()

    def _selection_changed(self) -> None:
        self.rebuild()
        self.refresh_bindings()

    def action_watch(self) -> None:
        """Marks the selected jobs, or else the one under the cursor."""
        jobs = [self._list.job] if self._list.job else []
        if self._selected:
            jobs = self._selected.census(self._list.jobs).listed
            self.tell_of_left_out()
            self._selected.toggle(jobs)
        self._toggle_marks(jobs)
        self._selection_changed()

    def _toggle_marks(self, jobs: list[Job]) -> None:
        if not self._watchlist:
            return
        unmarks = all(job.watched for job in jobs)
        try:
            for job in jobs:
                if job.watched and unmarks:
                    self._just_ended.remove(job.watched)
                    self._watchlist.remove(job.host, _as_read(job))
                elif not job.watched:
                    self._watchlist.add(job.host, _as_read(job))
        except CannotWatch as error:
            self.notify(say(error.reason), severity="warning")

    def action_details(self) -> None:
        if (job := self._list.job) and job.watched and job.watched.exit:
            self.app.push_screen(JobReport(job.watched.exit))
        else:
            super().action_details()

    def action_follow_log(self) -> None:
        if (job := self._list.job) and job.watched and job.watched.exit:
            self.action_details()
        elif job:
            self.app.push_screen(LogScreen(self.session, job.host, _as_read(job)))


def _selection_of(job: Job) -> Selection:
    return Selection(job.host, job.gpu_index, _as_read(job), is_rank=job.is_rank)


def _as_read(job: Job) -> Process:
    """The row's process, without the sums that a run's row shows."""
    return job.run.process if job.run and job.ranks else job.process


def _processes(rows: list[Job]) -> int:
    return sum(len(job.ranks) or 1 for job in rows)


def _searched_text(job: Job) -> str:
    process = job.process
    fields = (job.host, str(process.pid), process.user, process.kind, process.cwd, process.command)
    return folded(" ".join(filter(None, (*fields, process.container, process.slurm_job))))


def _matches(job: Job, words: list[str]) -> bool:
    """A run also matches by the words of its jobs."""
    text = " ".join(map(_searched_text, (job, *job.ranks)))
    return all(map(text.__contains__, words))
