"""The app: holds the panes, and routes keys to them and to the flows that change a host."""

import asyncio
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, suppress
from typing import Any

from textual.app import ComposeResult
from textual.binding import Binding
from textual.filter import LineFilter
from textual.widgets import ContentSwitcher

from gputui.i18n.text import _, ngettext, printable
from gputui.model.host import HostState
from gputui.monitor.history import SPANS_S
from gputui.present import prompts, settings
from gputui.session import quit_warnings
from gputui.session.notifications import Notifications
from gputui.session.session import Session
from gputui.storage.settings.errors import SettingError
from gputui.tui import palette_entries, registry
from gputui.tui.away.notice import AwayNotice
from gputui.tui.away.screen import AwayScreen
from gputui.tui.base import keymap, keys, theme
from gputui.tui.base.ascii_filter import AsciiFilter
from gputui.tui.base.footer import KeyFooter
from gputui.tui.base.selection import Selection, Several, lost_row_sentence
from gputui.tui.base.workers import start_worker
from gputui.tui.dialogs.confirm import DialogPrompter
from gputui.tui.dialogs.help import HelpScreen
from gputui.tui.dialogs.host_picker import HostPicker
from gputui.tui.dialogs.modal import Paragraph
from gputui.tui.dialogs.palette import Palette
from gputui.tui.flows.shell import ShellFlow
from gputui.tui.flows.starter import FlowStarter
from gputui.tui.keyboard import KeyboardApp
from gputui.tui.panes.files.pane import FilesPane
from gputui.tui.panes.fleet.detail import DetailScreen
from gputui.tui.panes.jobs.follow import follow_log
from gputui.tui.panes.jobs.log_screen import LogScreen
from gputui.tui.panes.pane import AppServices, Pane
from gputui.tui.toasts import Toasts
from gputui.tui.top_bar import TopBar

_POLL_S = 0.25
_KEY_PRIORITY_S = 0.08


def _print(text: str) -> None:
    with suppress(OSError):  # the terminal may have closed
        print(text, file=sys.stderr, flush=True)


class _Switcher(ContentSwitcher):
    DEFAULT_CSS = "_Switcher { height: 1fr; }"
    BLANK = True


class GputuiApp(KeyboardApp):
    """The live view of a Session."""

    TITLE = "gputui"
    AUTO_FOCUS = "RowList, VerticalScroll, Input"
    ENABLE_COMMAND_PALETTE = False  # or Textual would bind ctrl+p, whatever the settings say

    def __init__(
        self,
        session: Session,
        prompter: DialogPrompter,
        *,
        ascii_only: bool = False,
        download_folder: str | None = None,
    ) -> None:
        """`download_folder` is the first local folder of the Files pane.

        Raises a SettingsFileError if the settings choose keys that cannot work.
        """
        self._own_filters = [AsciiFilter()] if ascii_only else []
        super().__init__()
        prompter.app = self
        self.session = session
        self.fleet = session.fleet
        self._apply_settings()
        self._prompter = prompter
        self._resources = AsyncExitStack()
        self._drawn_revision: object = None
        self._has_had_a_sample = False
        self._flows = FlowStarter(session, prompter)
        self._shell = ShellFlow(session, prompter)
        self.notifications = None if session.is_replay else Notifications(session, Toasts(self))
        self._away = self.notifications and AwayNotice(session, self.notifications.watchlist)
        services = AppServices(
            prompter,
            self.notifications,
            self._flows.selected_hosts,
            download_folder or os.curdir,
            self._redraw,
            self._show_details,
        )
        self._panes = [pane(session, services) for pane in registry.PANES]
        self._top_bar = TopBar(session, self._panes, self._flows.selected_hosts)
        self._switcher = _Switcher(*self._panes, initial=self._pane.id)

    def _apply_settings(self) -> None:
        file, is_replay = self.session.settings, self.session.is_replay
        try:
            groups = keymap.apply(registry.declared_keys(), file.current.keys, is_replay=is_replay)
        except SettingError as error:
            raise file.with_line(error) from None
        keys.use(groups, is_replay=is_replay)
        keys.bind(self, keys.ANYWHERE, keys.REPLAY)
        self.register_theme(chosen := theme.use_theme(file.current.theme))
        self.theme = chosen.name
        self.fleet.sample_every(file.current.interval)

    def compose(self) -> ComposeResult:
        yield self._top_bar
        if self._away:
            yield self._away
        yield from (self._switcher, KeyFooter())

    async def on_mount(self) -> None:
        await self._resources.enter_async_context(self.fleet)
        if self.notifications:
            self._resources.push_async_callback(self.notifications.close)
            await self._resources.enter_async_context(self.session.run_history)
        self._resources.push_async_callback(self.session.transfers.close)
        self.set_interval(_POLL_S, self._poll)
        self.fleet.listeners.append(self._show_first_sample_at_once)
        for warning in self.session.settings.warnings():
            self.notify(settings.describe(warning), severity="warning", timeout=15)
        if self.fleet.hosts:
            start_worker(self, self._offer_unfinished)
        else:
            self.action_edit_hosts(on_cancel=self.exit)

    async def on_unmount(self) -> None:
        async with self._resources:
            # Textual has cancelled the workers and left the screen. An undo still needs its host.
            if (executor := self.session.executor).is_busy:
                _print(_("Stopping the change, and undoing what can be undone."))
                with suppress(asyncio.CancelledError):  # it ends the undo too, which then reports
                    await executor.wait_until_idle()
                await executor.wait_until_idle()
            for text in self._flows.dialogs.interruptions:
                _print(text)

    def key_arrived(self) -> None:
        self.fleet.input_priority.delay_samples(_KEY_PRIORITY_S)
        if self._away:
            self._away.key_pressed()

    def notify(self, message: str, **options: Any) -> None:
        """Shows a toast. It is never markup, because it may hold text from a server."""
        options["markup"] = False
        super().notify(message, **options)

    def get_key_display(self, binding: Binding) -> str:
        return keys.display(binding.key)

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *self._own_filters]

    @property
    def _pane(self) -> Pane:
        return self._top_bar.active

    @property
    def _cover(self) -> DetailScreen | AwayScreen | None:
        """The screen that has taken the panes' place, and has a Selection of its own."""
        return self.screen if isinstance(self.screen, DetailScreen | AwayScreen) else None

    @property
    def _selection(self) -> Selection | None:
        return (self._cover or self._pane).selection

    def _several_for(self, name: str) -> Several | None:
        """The selected jobs, if the Key with that name acts on them."""
        return self._pane.several if keys.by_name[name].takes_several and not self._cover else None

    def _hosts_changed(self) -> None:
        self._flows.selected_hosts.intersection_update(self.fleet.hosts)
        for pane in self._panes:
            pane.hosts_changed()
        self.refresh_bindings()
        start_worker(self, self._offer_unfinished)

    def _show_first_sample_at_once(self, state: HostState) -> None:
        if state.sample and not self._has_had_a_sample:
            self._has_had_a_sample = True
            self.call_later(self._redraw_if_changed)

    def _poll(self) -> None:
        if not self.fleet.input_priority.left_s:
            self._redraw_if_changed()

    def _redraw_if_changed(self) -> None:
        revision = self.fleet.revision, self.session.transfers.revision, int(self.fleet.clock())
        if revision != self._drawn_revision:
            self._drawn_revision = revision
            self._redraw()

    def _redraw(self) -> None:
        if not self.is_running:  # a timer may still fire while the panes are being removed
            return
        self._top_bar.redraw()
        if self._away:
            self._away.redraw()
        self._pane.redraw()
        for screen in self.screen_stack:
            if isinstance(screen, DetailScreen | AwayScreen):
                screen.redraw()

    async def _offer_unfinished(self) -> None:
        if count := await self.session.transfers.load_unfinished():
            sentence = ngettext(
                "{count} transfer is unfinished. Resume or discard it in Files ({key}).",
                "{count} transfers are unfinished. Resume or discard them in Files ({key}).",
                count,
            )
            self.notify(sentence.format(count=count, key=keys.shown("files")))

    def _show_details(self, selection: Selection) -> None:
        self.push_screen(DetailScreen(self.session, selection))

    def action_show_pane(self, name: str) -> None:
        pane = self._switcher.get_child_by_id(name, Pane)
        if pane.TAB.live_only and self.session.is_replay:
            return
        selection = self._selection or self._panes[0].selection
        for screen in reversed(self.screen_stack):  # each closes only if it is on top
            if isinstance(screen, DetailScreen | AwayScreen | LogScreen):
                screen.dismiss()
        self._switcher.current, self._top_bar.active = name, pane
        if host := (selection.host if selection else next(iter(self.fleet.hosts), None)):
            pane.visit(host)
        pane.focus_list()
        self._redraw()

    def action_browse(self) -> None:
        if not (selection := self._selection):
            return
        job = selection.process
        if job and not job.cwd:
            sentence = _(
                "This job's working directory is unknown. "
                "Linux shows it only to the job's owner and to root."
            )
            self.notify(sentence)
            return
        self._show_files(selection.host, job.cwd if job else None)

    def _show_files(self, host: str, folder: str | None, *, sizes_its_disk: bool = False) -> None:
        self.action_show_pane(FilesPane.TAB.name)
        self._switcher.get_child_by_type(FilesPane).browse(
            host, folder, sizes_its_disk=sizes_its_disk
        )

    def action_edit_hosts(self, on_cancel: Callable[[], None] = lambda: None) -> None:
        picker = HostPicker(self.session, self._flows.busy_hosts)
        self.push_screen(picker, lambda saved: self._hosts_changed() if saved else on_cancel())

    def action_shell(self) -> None:
        if selection := self._selection:
            start_worker(self, self._shell.open, selection)

    def action_follow_log(self) -> None:
        if selection := self._selection:
            start_worker(self, follow_log, self.session, self._prompter, selection)

    def action_retry(self) -> None:
        if selection := self._selection:
            for host in self._flows.hosts_for("refresh", selection):
                self.fleet.retry(host)

    def action_command_palette(self) -> None:
        if not isinstance(self.screen, Palette):
            panes = [p for p in self._panes if not (p.TAB.live_only and self.session.is_replay)]
            shown = None if self._cover else self._pane
            self.push_screen(Palette(palette_entries.entries(self, panes, shown)))

    def action_away(self) -> None:
        if self._away and not any(isinstance(each, AwayScreen) for each in self.screen_stack):
            self.push_screen(AwayScreen(self.session, self._away))

    def action_help(self) -> None:
        is_away = isinstance(self.screen, AwayScreen)
        self.push_screen(HelpScreen([keys.AWAY_SCREEN] if is_away else [*self._pane.key_groups()]))

    def action_next_span(self) -> None:
        """Makes every graph show the next longer period. After the longest comes the shortest."""
        history = self.fleet.history
        history.span_s = SPANS_S[(SPANS_S.index(history.span_s) + 1) % len(SPANS_S)]
        self._redraw()

    def action_select_host(self) -> None:
        if selection := self._selection:
            self._flows.selected_hosts ^= {selection.host}
            self.refresh_bindings()
            self._redraw()

    def action_unselect_hosts(self) -> None:
        self._flows.selected_hosts.clear()
        self.refresh_bindings()
        self._redraw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        """Hides the keys that change a host, if every host that they would act on is read-only."""
        if action != "change":
            return True
        name, selection = str(parameters[0]), self._selection
        if (several := self._several_for(name)) and several.rows:
            selection = several.selection
        is_only_a_look = name == "fix" and self._flows.full_disk(selection)
        return bool(is_only_a_look) or self._flows.can_change(name, selection)

    def action_change(self, name: str) -> None:
        """Runs the flow of the Key with that name."""
        if several := self._several_for(name):
            if several.rows:
                self._flows.start(name, several.selection)
            else:
                self._pane.tell_of_left_out()
        elif not (selection := self._selection):
            return
        elif name == "fix" and (disk := self._flows.full_disk(selection)):
            self._show_files(selection.host, disk, sizes_its_disk=True)
        elif self._pane.has_lost_selection and not self._cover:
            self.notify(lost_row_sentence())
        else:
            self._flows.start(name, selection)

    def action_copy_export(self) -> None:
        if not (selection := self._selection):
            return
        sample, host = self.fleet.states[selection.host].sample, printable(selection.host)
        if sample and (line := sample.my_export_line):
            title, advice = _("MPS on {host}").format(host=host), prompts.export_advice()
            start_worker(self, self._prompter.show_copied, title, advice, printable(line))
        else:
            self.notify(_("You have no MPS daemon on {host}.").format(host=host))

    async def action_quit(self) -> None:
        if warnings := list(quit_warnings.find(self.session, self.notifications)):
            start_worker(self, self._confirm_quit, warnings)
        else:
            self.exit()

    async def _confirm_quit(self, warnings: list[str]) -> None:
        if await self._prompter.ask(_("Quit?"), list(map(Paragraph, warnings)), _("Quit")):
            self.exit()
