"""The app, playing a recording: the same panes, and nothing that needs a live host."""

import time

from textual.app import ComposeResult

from gputui.i18n.text import _
from gputui.present import recordings, timeline
from gputui.present.messages import say
from gputui.recording import times
from gputui.recording.errors import RecordingError
from gputui.session.replay import ReplaySession
from gputui.tui.app import GputuiApp
from gputui.tui.base import keys
from gputui.tui.base.selection import Selection
from gputui.tui.base.workers import start_worker
from gputui.tui.dialogs.confirm import DialogPrompter
from gputui.tui.dialogs.forms import Form, FormField
from gputui.tui.dialogs.modal import Paragraph
from gputui.tui.panes.fleet.detail import DetailScreen
from gputui.tui.replay.bar import ReplayBar

_TICK_S = 0.25
_SKIP_S = 10  # the seconds of playing that one key skips, at the present speed
_MAX_EVENTS_SHOWN = 5


class ReplayDetails(DetailScreen):
    """The detail screen, with the replay's bar and keys."""

    def __init__(self, session: ReplaySession, selection: Selection, bar: ReplayBar) -> None:
        super().__init__(session, selection)
        keys.bind(self, keys.REPLAY)
        self._bar = bar

    def compose(self) -> ComposeResult:
        yield self._bar
        yield from super().compose()

    def redraw(self) -> None:
        self._bar.refresh()
        super().redraw()


class ReplayApp(GputuiApp):
    session: ReplaySession

    def __init__(self, session: ReplaySession, *, ascii_only: bool = False) -> None:
        super().__init__(session, DialogPrompter(), ascii_only=ascii_only)
        self.player = session.player
        self._bar = ReplayBar(self.player, self._show_time)
        self._ticked_at = time.monotonic()
        self._damage_shown = 0

    def compose(self) -> ComposeResult:
        yield self._bar
        yield from super().compose()

    def on_ready(self) -> None:
        self._ticked_at = time.monotonic()
        self._tick()

    def _tick(self) -> None:
        began_at, hosts = time.monotonic(), list(self.player.hosts)
        if self.player.is_playing:
            self.player.play_for(began_at - self._ticked_at)
            self._moved(hosts)
        self._warn_of_damage()
        self._ticked_at = began_at
        # With many hosts at a high speed, the keyboard still gets half of the time.
        self.set_timer(max(_TICK_S, time.monotonic() - began_at), self._tick)

    def _moved(self, hosts_before: list[str]) -> None:
        if hosts_before != list(self.player.hosts):
            self._hosts_changed()
        self._redraw_if_changed()
        self._bar.refresh()

    def _warn_of_damage(self) -> None:
        if (count := len(self.player.recording.damage)) > self._damage_shown:
            self._damage_shown = count
            sentence = recordings.damage(self.player.recording)
            self.notify(sentence, severity="warning", timeout=15)

    def _seek(self, at: float) -> None:
        hosts = list(self.player.hosts)
        self.player.seek(at)
        self._moved(hosts)

    def action_play(self) -> None:
        player = self.player
        player.is_playing = not player.is_playing
        again = player.is_playing and player.is_at_the_end
        self._seek(player.recording.start if again else player.position)

    def action_skip(self, direction: int) -> None:
        self._seek(self.player.position + direction * _SKIP_S * self.player.speed)

    def action_speed(self, steps: int) -> None:
        self.player.change_speed(steps)
        self._seek(self.player.position)

    def action_event(self, direction: int) -> None:
        if (at := self.player.next_event(direction)) is not None:
            self._show_time(at)
        else:
            self.clear_notifications()
            self.notify(_("There is no other finding or outage in that direction."))

    def _show_time(self, at: float) -> None:
        """Pauses at that time, and says what happened just then."""
        self.player.is_playing = False
        self._seek(at)
        self.clear_notifications()
        if lines := [timeline.with_host(m) for m in self.player.recording.events if m.at == at]:
            self.notify("\n".join(lines[:_MAX_EVENTS_SHOWN]))

    def action_go_to(self) -> None:
        start_worker(self, self._ask_for_a_time)

    async def _ask_for_a_time(self) -> None:
        recording = self.player.recording
        span = Paragraph(recordings.span(recording))
        field = FormField(_("Time"), "03:10", is_amount=True)
        form = Form(_("Go to a time"), [span], [field], _("Go"), str)
        if text := await self._prompter.fill(form):
            try:
                self._show_time(times.parse(text, recording.start, recording.end))
            except RecordingError as error:
                self.notify(say(error.message), severity="warning")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        # The left and right keys seek here, so a list must not use them to change columns.
        return action != "sideways" and super().check_action(action, parameters)

    def _show_details(self, selection: Selection) -> None:
        bar = ReplayBar(self.player, self._show_time)
        self.push_screen(ReplayDetails(self.session, selection, bar))
