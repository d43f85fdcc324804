"""What is wrong with each host, and under the list a full description of the selected finding."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from rich.console import Group, RenderableType
from rich.table import Table as Grid
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.widgets import Static

from gputui.doctor.finding import Finding, NotChecked
from gputui.doctor.rules.disks import full_disk_of
from gputui.i18n.text import N_, _, printable
from gputui.model.errors import GputuiError
from gputui.present import errors, findings, hosts, report
from gputui.present.messages import say
from gputui.session.session import Session
from gputui.tui.base import keys
from gputui.tui.base.keys import Key
from gputui.tui.base.selection import Selection
from gputui.tui.base.table import Column, fit, styled
from gputui.tui.base.theme import colours, dim
from gputui.tui.base.workers import start_worker
from gputui.tui.flows import changes, shell
from gputui.tui.panes.lines import alarm_style
from gputui.tui.panes.pane import LOG, REFRESH, AppServices, Tab
from gputui.tui.panes.table_pane import Row, TablePane

_FOLD = "not checked"  # the key of the row that stands for several hosts


def _fix_hint() -> Text:
    return Text.assemble((f"{keys.by_name['fix'].label} ", colours().green), dim(_("fix")))


class DoctorPane(TablePane):
    DEFAULT_CSS = """
    DoctorPane > TableList { min-height: 5; }
    DoctorPane > VerticalScroll {
        height: 50%; max-height: 14; padding: 0 1; border: round $border-blurred;
        scrollbar-size-vertical: 1;
    }
    DoctorPane > VerticalScroll:focus { border: round $primary; }
    """
    TAB = Tab("doctor", "3", N_("Doctor"), N_("Doctor: what is wrong"))
    WHAT_TO_SELECT = N_("Select a finding, and then press {key}.")
    KEYS = (
        Key("details", "enter", "details", N_("Show the GPU or the host")),
        changes.FIX,
        Key(
            "acknowledge", "a", "acknowledge", N_("Acknowledge it, or undo that"), N_("acknowledge")
        ),
        Key("copy_report", "y", "copy_report", N_("Copy a message or report to send"), N_("copy")),
        LOG,
        shell.SHELL,
        REFRESH,
    )

    def __init__(self, session: Session, services: AppServices) -> None:
        super().__init__(session, services)
        self._host_width = 5
        self._had_findings = False
        self._is_unfolded = False
        self._description = Static()
        self._scroller = VerticalScroll(self._description)

    def compose(self) -> ComposeResult:
        yield from (self.rows, self._scroller)

    def on_mount(self) -> None:
        # A new text's height is known only some time after the redraw.
        self.watch(self._scroller, "show_vertical_scrollbar", self._show_scroll_hint)

    def columns(self, width: int) -> list[Column | bool]:
        return [
            Column("level", _("LEVEL"), 9, gap=0),
            Column("host", _("HOST"), self._host_width),
            width >= 104 and Column("id", _("ID"), 23, gap=2),
            Column("text", _("FINDING"), 0, gap=2),
            Column("key", "", _fix_hint().cell_len),
        ]

    def badge(self) -> Text:
        diagnoses = self.session.doctor.diagnoses.values()
        urgent = [f for diagnosis in diagnoses for f in diagnosis.findings if f.needs_attention]
        return Text(f"({len(urgent)}) " if urgent else "", alarm_style(urgent))

    def redraw(self) -> None:
        doctor = self.session.doctor
        self._host_width = min(max([5, *map(cell_len, self.fleet.states)]), 20)
        found = [(host, f) for host in self.fleet.states for f in doctor.findings(host)]
        found.sort(key=lambda pair: pair[1].order)
        rows = [self._finding_row(host, finding) for host, finding in found]
        # The hosts' own rows are there before any finding, so move the cursor to the first one.
        first = rows[0].key if rows and not self._had_findings else None
        self._had_findings = bool(rows)
        self.rows.show(rows + self._host_rows(), first)
        if at := self.selection:
            title = f"{printable(at.host)} · {at.finding.id if at.finding else _('not checked')}"
            self._scroller.border_title = dim(title)
            self._description.update(Group(*self._describe(at)))
        elif self._is_on_the_fold:
            self._scroller.border_title = dim(_("not checked"))
            self._description.update(Group(*self._describe_unchecked()))

    @property
    def _unchecked(self) -> dict[str, Sequence[NotChecked]]:
        """The hosts on which some checks could not run, each with those checks."""
        diagnoses = ((host, self.session.doctor.diagnoses.get(host)) for host in self.fleet.states)
        return {host: each.not_checked for host, each in diagnoses if each and each.not_checked}

    @property
    def _is_on_the_fold(self) -> bool:
        return bool(self.rows.current and self.rows.current.key == _FOLD)

    def _host_rows(self) -> list[Row]:
        """Several hosts with checks that could not run share one row, until it is unfolded."""
        if len(unchecked := self._unchecked) < 2:
            return list(map(self._host_row, self.fleet.states))
        sentence = _("checks could not run on {count} hosts").format(count=len(unchecked))
        how = _("{key} hides them") if self._is_unfolded else _("{key} lists them")
        fold: dict[str, Text | str] = {
            "level": self._level_of(*unchecked),
            "host": "▾" if self._is_unfolded else "▸",
            "text": dim(f"{sentence} · {how.format(key=keys.shown('details'))}"),
        }
        return [
            *(self._host_row(host) for host in self.fleet.states if host not in unchecked),
            Row(_FOLD, None, fold),
            *(map(self._host_row, unchecked) if self._is_unfolded else ()),
        ]

    def _describe_unchecked(self) -> Iterator[Text]:
        """A whole lab often has the same blind spot, so each is named once."""
        hosts_by_line = defaultdict(list)
        for host, checks in self._unchecked.items():
            for line in findings.not_checked_lines(checks):
                hosts_by_line[line].append(printable(host))
        for (ids, reason), names in hosts_by_line.items():
            yield Text.assemble((", ".join(names), "bold"), dim(f"  {ids}: "), reason)

    def action_details(self) -> None:
        if self._is_on_the_fold:
            self._is_unfolded = not self._is_unfolded
            self.redraw()
        else:
            super().action_details()

    def _show_scroll_hint(self, overflows: bool) -> None:
        hint = _("tab, ↓: there is more") if overflows else ""
        self._scroller.border_subtitle = Text(hint, colours().yellow)

    def on_row_list_moved(self) -> None:
        self._scroller.scroll_home(animate=False)

    def action_copy_report(self) -> None:
        at = self.selection
        if at and (diagnosis := self.session.doctor.diagnoses.get(at.host)):
            context = self.session.executor.context(at.host, diagnosis.sample)
            whom, text = report.to_send(context, diagnosis, at.finding)
            start_worker(self, self.services.prompter.show_copied, printable(at.host), whom, text)

    def action_acknowledge(self) -> None:
        if (at := self.selection) and at.finding:
            acknowledged = not at.finding.acknowledged
            try:
                self.session.doctor.acknowledge(at.host, at.finding, acknowledged=acknowledged)
            except GputuiError as error:
                self.notify(errors.describe(error), severity="error")
            self.redraw()

    def _row(self, host: str, finding: Finding | None, **cells: Text | str) -> Row:
        # The name is padded, so that the row is drawn again when the column's width changes.
        cells["host"] = fit(Text(printable(host), "bold"), self._host_width)
        index = finding.gpu.index if finding and finding.gpu else None
        selection = Selection(host, index, finding=finding, checks=finding is None)
        return Row((host, finding and finding.key), selection, cells)

    def _finding_row(self, host: str, finding: Finding) -> Row:
        level = styled(findings.severity(finding))
        text = Text(findings.headline(finding), colours().dim if finding.acknowledged else "")
        leads_to_files = full_disk_of(finding) and not self.session.is_replay
        has_remedy = finding.remedy and self.session.can_change(host)
        key = _fix_hint() if has_remedy or leads_to_files else ""
        return self._row(host, finding, level=level, id=dim(finding.id), text=text, key=key)

    def _host_row(self, host: str) -> Row:
        """The host's own row, which says what could not be checked."""
        if not (diagnosis := self.session.doctor.diagnoses.get(host)):
            connection = hosts.connection(self.fleet.states[host], self.fleet.clock())
            return self._row(host, None, level="?", text=styled(connection) if connection else "")
        checks = diagnosis.not_checked
        text = findings.not_checked_count(checks) if checks else _("every check ran")
        key = _fix_hint() if diagnosis.unblocking_remedy and self.session.can_change(host) else ""
        return self._row(host, None, level=self._level_of(host), text=dim(text), key=key)

    def _level_of(self, *names: str) -> Text:
        has_findings = any(map(self.session.doctor.findings, names))
        return Text() if has_findings else Text(_("no fault"), colours().green)

    def _describe(self, at: Selection) -> Iterator[RenderableType]:
        state = self.fleet.states[at.host]
        if not (diagnosis := self.session.doctor.diagnoses.get(at.host)):
            yield Text(errors.describe(state.error) if state.error else "", colours().yellow)
        elif finding := at.finding:
            evidence = Grid.grid()
            evidence.add_column(style=colours().dim)
            evidence.add_column(style=colours().blue, overflow="fold")
            for line in finding.evidence:
                evidence.add_row("│ ", Text(say(line)))
            yield from (evidence, Text(findings.explanation(finding)))
            yield Text(say(finding.advice), colours().green)
            reboot = findings.reboot_lines(finding, diagnosis.sample)
            yield from (Text(line, colours().yellow) for line in reboot)
        else:
            for ids, reason in findings.not_checked_lines(diagnosis.not_checked):
                yield Text.assemble(dim(f"{ids}: "), reason)
