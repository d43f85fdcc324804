"""The app: holds the panes, and routes keys to them and to the flows that change a host."""

import asyncio
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, suppress
from typing import Any

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.filter import LineFilter
from textual.widgets import Button, ContentSwitcher, Input

from gputui.doctor.rules.disks import full_disk_of
from gputui.doctor.selection import most_pressing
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
from gputui.tui.base import input_method, keymap, keys, theme
from gputui.tui.base.ascii_filter import AsciiFilter
from gputui.tui.base.footer import KeyFooter
from gputui.tui.base.row_list import RowList
from gputui.tui.base.selection import Selection, Several, lost_row_sentence
from gputui.tui.base.textual_internals import CrashSafeApp, retype
from gputui.tui.dialogs.confirm import DialogPrompter
from gputui.tui.dialogs.forms import Choice
from gputui.tui.dialogs.help import HelpScreen
from gputui.tui.dialogs.host_picker import HostPicker
from gputui.tui.dialogs.modal import Modal, Paragraph
from gputui.tui.dialogs.palette import Palette
from gputui.tui.dialogs.plan import PlanDialogs
from gputui.tui.flows.shell import ShellFlow
from gputui.tui.panes.files.pane import FilesPane
from gputui.tui.panes.fleet.detail import DetailScreen
from gputui.tui.panes.jobs.follow import follow_log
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


class GputuiApp(CrashSafeApp):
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
        self._marked_hosts: set[str] = set()
        self._changing_hosts: set[str] = set()
        self._plan_dialogs = PlanDialogs(session, prompter)
        self._shell = ShellFlow(session, prompter)
        self.notifications = None if session.is_replay else Notifications(session, Toasts(self))
        self._away = self.notifications and AwayNotice(session, self.notifications.watchlist)
        services = AppServices(
            prompter,
            self.notifications,
            self._marked_hosts,
            download_folder or os.curdir,
            self._redraw,
            self._show_details,
        )
        self._panes = [pane(session, services) for pane in registry.PANES]
        self._top_bar = TopBar(session, self._panes, self._marked_hosts)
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
            self.run_worker(self._offer_unfinished())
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
            for text in self._plan_dialogs.interruptions:
                _print(text)

    async def on_event(self, event: events.Event) -> None:
        is_input = isinstance(event, events.InputEvent | events.Paste)
        if is_input and not await self.is_ready_for(event):
            return
        # Textual sends all keys that arrive together to the pane that had the focus at first.
        # The x of "4 x" would then end a job instead of stopping MPS.
        if isinstance(event, events.Key) and not event.is_forwarded:
            self.fleet.input_priority.delay_samples(_KEY_PRIORITY_S)
            self._undo_input_method(event)
            if self._away:
                self._away.key_pressed()
            in_order = isinstance(self.focused, RowList | Button | Choice)
            # Likewise, what is typed after a tab must not land in the field before it.
            in_order |= isinstance(self.screen, Modal) and event.key in ("tab", "shift+tab")
            bound = in_order and self.screen.active_bindings.get(event.key)
            if bound and await self.run_action(bound.binding.action, bound.node):
                return
        await super().on_event(event)

    def _undo_input_method(self, event: events.Key) -> None:
        """Outside a text field, a full-width character acts as its key."""
        if isinstance(self.focused, Input) or len(character := event.character or "") != 1:
            return
        if plain := input_method.ascii_for(character):
            retype(event, plain)
        elif input_method.is_composed(character):
            self.notify(_("Your input method takes the letter keys. Switch it to English."))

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
        self._marked_hosts.intersection_update(self.fleet.hosts)
        for pane in self._panes:
            pane.hosts_changed()
        self.refresh_bindings()
        self.run_worker(self._offer_unfinished())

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
        if cover := self._cover:
            cover.dismiss()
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
        picker = HostPicker(self.session, self._changing_hosts)
        self.push_screen(picker, lambda saved: self._hosts_changed() if saved else on_cancel())

    def action_shell(self) -> None:
        if selection := self._selection:
            self.run_worker(self._shell.open(selection))

    def action_follow_log(self) -> None:
        if selection := self._selection:
            self.run_worker(follow_log(self.session, self._prompter, selection))

    def action_retry(self) -> None:
        if selection := self._selection:
            for host in self._hosts_to_change(selection):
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

    def action_mark_host(self) -> None:
        if selection := self._selection:
            self._marked_hosts ^= {selection.host}
            self.refresh_bindings()
            self._redraw()

    def action_unmark_hosts(self) -> None:
        self._marked_hosts.clear()
        self.refresh_bindings()
        self._redraw()

    def _hosts_to_change(self, selection: Selection) -> list[str]:
        return [host for host in self.fleet.hosts if host in self._marked_hosts] or [selection.host]

    @property
    def _full_disk(self) -> str | None:
        """The path of the full disk that `fix` would be about. Looking at it changes nothing."""
        if not (at := self._selection) or self.session.is_replay or at.checks:
            return None
        finding = at.finding or most_pressing(self.session.doctor.findings(at.host), at.gpu_index)
        is_alone = self._hosts_to_change(at) == [at.host]
        return full_disk_of(finding) if finding and is_alone else None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        """Hides the keys that change a host, if every host that they would act on is read-only."""
        if action != "change" or (parameters == ("fix",) and self._full_disk):
            return True
        if (several := self._several_for(str(parameters[0]))) and several.rows:
            return any(map(self.session.can_change, several.hosts))
        if selection := self._selection:
            return any(map(self.session.can_change, self._hosts_to_change(selection)))
        return not self.session.read_only.everywhere

    def action_change(self, name: str) -> None:
        """Runs the flow of the Key with that name."""
        if several := self._several_for(name):
            if several.rows:
                self._start_change(name, several.rows[0]._replace(several=several), several.hosts)
            else:
                self._pane.tell_of_left_out()
        elif not (selection := self._selection):
            return
        elif name == "fix" and (disk := self._full_disk):
            self._show_files(selection.host, disk, sizes_its_disk=True)
        elif self._pane.has_lost_selection and not self._cover:
            self.notify(lost_row_sentence())
        else:
            self._start_change(name, selection, self._hosts_to_change(selection))

    def _start_change(self, name: str, selection: Selection, hosts: list[str]) -> None:
        if self._changing_hosts.isdisjoint(hosts):
            self._changing_hosts.update(hosts)
            self.run_worker(self._change(keys.by_name[name], selection, hosts))
        else:
            self.notify(_("An earlier action on that host has not finished."))

    async def _change(self, key: keys.Key, selection: Selection, hosts: list[str]) -> None:
        assert callable(key.action)
        try:
            await key.action(self._plan_dialogs, selection, hosts)
        finally:
            self._changing_hosts.difference_update(hosts)

    def action_copy_export(self) -> None:
        if not (selection := self._selection):
            return
        sample, host = self.fleet.states[selection.host].sample, printable(selection.host)
        if sample and (line := sample.my_export_line):
            title, advice = _("MPS on {host}").format(host=host), prompts.export_advice()
            self.run_worker(self._prompter.show_copied(title, advice, printable(line)))
        else:
            self.notify(_("You have no MPS daemon on {host}.").format(host=host))

    async def action_quit(self) -> None:
        if warnings := list(quit_warnings.find(self.session, self.notifications)):
            self.run_worker(self._confirm_quit(warnings))
        else:
            self.exit()

    async def _confirm_quit(self, warnings: list[str]) -> None:
        if await self._prompter.ask(_("Quit?"), list(map(Paragraph, warnings)), _("Quit")):
            self.exit()
