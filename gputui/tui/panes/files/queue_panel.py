"""The list of transfers, and under it the figures and the rate graph of the selected one."""

from collections.abc import Callable
from itertools import zip_longest

from rich.text import Text
from textual.containers import Vertical
from textual.widget import Widget

from gputui.i18n import units
from gputui.i18n.text import _, ngettext
from gputui.present import transfers
from gputui.session.queued_transfer import RATE_EVERY_S, QueuedTransfer, TransferState
from gputui.session.session import Session
from gputui.tui.base import bars, keys, theme, transfer_lines
from gputui.tui.base.row_list import RowList
from gputui.tui.base.table import Column, Table, fit, shortened, spread
from gputui.tui.base.theme import colours, dim
from gputui.tui.panes.files import direct_copy

_TALL = 34  # in a pane of this height or more, the queue gets more lines
_WIDE = 110


class TransferList(RowList[QueuedTransfer]):
    def __init__(self, clock: Callable[[], float]) -> None:
        super().__init__()
        self._clock = clock

    def table(self, width: int) -> Table:
        columns = (
            Column("sign", "", 1, gap=0),
            Column("what", _("WHAT"), width // 4 + 3),
            Column("to", _("TO"), 0),
            Column("bar", _("PROGRESS"), width // 5 if width >= _WIDE else 8),
            Column("percent", "", 4, right=True),
            Column("state", _("STATE"), 21, gap=2),
        )
        return Table(columns, width)

    def key_of(self, item: QueuedTransfer) -> QueuedTransfer:
        return item

    def draw(self, item: QueuedTransfer, width: int) -> Text:
        table, progress = self.table(width), item.progress
        has_total = progress.total_bytes or progress.total_files
        known = has_total and item.state is not TransferState.CANCELLED
        fraction = 1.0 if item.state is TransferState.DONE else progress.fraction if known else None
        target = transfer_lines.location_name(item.request.target)
        return table.line(
            sign=Text(item.direction.value, colours().blue),
            what=Text(shortened(transfer_lines.what(item), table.width_of("what")), "bold"),
            to=dim(shortened(target, table.width_of("to"))),
            bar=bars.bar(fraction, table.width_of("bar"), theme.ACTIVITY),
            percent=units.percent(fraction),
            state=transfer_lines.state(item, self._clock()),
        )


def _connection_lines(rates: tuple[float, ...], width: int, height: int) -> list[Text]:
    """The rate of each connection: as bars if they fit, and otherwise as figures."""
    if not rates:
        return []
    if len(rates) > height:
        words = ngettext("{count} connection, MB/s:", "{count} connections, MB/s:", len(rates))
        figures = " ".join(f"{rate / 1e6:.{1 if rate < 9.95e6 else 0}f}" for rate in rates)
        return [Text.assemble(dim(words.format(count=len(rates))), " ", figures)]
    lines = []
    for number, rate in enumerate(rates, 1):
        label = dim(_("connection {number}").format(number=number) + " ")
        bar = bars.bar(rate / (max(rates) or 1), min(width - label.cell_len - 10, 30), theme.LOAD)
        lines.append(Text.assemble(label, bar, units.rate(rate).rjust(10)))
    return lines


def _rate_graph(transfer: QueuedTransfer, width: int, height: int) -> list[Text]:
    rates = list(transfer.rates)[-width:]
    top = max(filter(None, rates), default=None)
    padded = [None] * (width - len(rates)) + rates
    span = dim(f"-{units.duration(width * RATE_EVERY_S)}")
    peak = dim(_("peak {rate}").format(rate=units.rate(top)))
    lines = bars.graph(bars.scaled(padded, top), height - 1, theme.ACTIVITY)
    return [*lines, spread(span, peak, width)]


class TransferDetails(Widget):
    """The figures and the rate graph of the selected transfer."""

    DEFAULT_CSS = "TransferDetails { padding: 0 1; background: $panel; }"
    ALLOW_SELECT = False

    transfer: QueuedTransfer | None = None

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session

    def render(self) -> Text:
        if not (transfer := self.transfer):
            return Text()
        width, height = self.size
        graph_width = width * 2 // 5 if any(transfer.rates) and not transfer.failures else 0
        space = max(width - graph_width - 2, 1)
        lines = [
            line
            for text in self._texts(transfer, space, height)
            for line in text.wrap(self.app.console, space, overflow="fold")
        ]
        if remarks := transfer_lines.remarks(transfer):
            pointer = _("{remarks}: see the details").format(remarks=", ".join(remarks))
            lines[height - 1 :] = [Text(pointer, colours().yellow)]
        graph = _rate_graph(transfer, graph_width, height) if graph_width else []
        rows = zip_longest(lines[:height], graph, fillvalue=Text())
        return Text("\n").join(Text.assemble(fit(left, space + 2), right) for left, right in rows)

    def _texts(self, transfer: QueuedTransfer, width: int, height: int) -> list[Text]:
        texts = [Text(amounts)] if (amounts := transfer_lines.amounts(transfer)) else []
        if offer := direct_copy.offer(transfer, self._session):
            texts.append(dim(offer))
        space = height - len(texts) - bool(transfer.notices)
        texts += _connection_lines(transfer.progress.connection_rates, width, space)
        if transfer.failures:
            texts.append(Text(transfer_lines.describe(transfer.failures[-1]), colours().red))
        elif transfer.progress.reconnecting:
            texts.append(Text(_("The connection was lost. Trying again…"), colours().yellow))
        elif transfer.state in (TransferState.PAUSED, TransferState.UNFINISHED):
            advice = _("{resume} resumes it; {discard} discards its partial files.")
            advice = advice.format(resume=keys.shown("pause"), discard=keys.shown("cancel"))
            texts.append(dim(advice))
        elif transfer.notices and transfer.state is TransferState.DONE:
            texts.append(dim(transfers.notice(next(reversed(transfer.notices)))))
        return texts


class QueuePanel(Vertical):
    DEFAULT_CSS = """
    QueuePanel { height: auto; border: round $border-blurred; }
    QueuePanel.active { border: round $accent; }
    """

    def __init__(self, session: Session) -> None:
        self.list, self._details = TransferList(session.fleet.clock), TransferDetails(session)
        super().__init__(self.list, self._details)
        self._queue = session.transfers
        self._newest: QueuedTransfer | None = None
        self.display = False
        self.border_title = Text(_("Transfers"), f"bold {colours().text}")

    def redraw(self, pane_height: int) -> None:
        queued, tall = list(self._queue.items), pane_height >= _TALL
        self.display = bool(queued)
        self.list.styles.height = 1 + min(len(queued), pane_height // 6 if tall else 3)
        self._details.styles.height = 6 if tall else 4
        newest = queued[-1] if queued else None
        # While this list does not have the focus, its cursor follows the running or new transfer.
        follow = self._queue.running or (newest if newest is not self._newest else None)
        self._newest = newest
        stay = self.list.is_active or follow is self.list.current
        self.list.show(queued, None if stay else follow)
        self._details.transfer = self.list.current
        self._details.refresh()
        left = len(self._queue.pending)
        count = _("{left} of {count} left").format(left=left, count=len(queued))
        self.border_subtitle = dim(count if len(queued) > 1 and left else "")

    def on_click(self) -> None:
        self.screen.set_focus(self.list)

    async def on_row_list_opened(self) -> None:
        await self.app.run_action("transfer('report')", self.parent)
