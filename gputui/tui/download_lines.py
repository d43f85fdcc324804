"""How a download is shown in the Files pane."""

from rich.text import Text

from gputui.text import _, printable
from gputui.tui import gauges, look
from gputui.tui.cells import as_many_as_fit, fit
from gputui.tui.downloads import Order
from gputui.wording import transfers, units
from transfer.progress import Progress

_ERRORS_SHOWN = 3


def label(order: Order) -> str:
    more = f" +{len(order.sources) - 1}" if len(order.sources) > 1 else ""
    return printable(f"{order.host.name}:{order.names[0]}{more}")


def order_lines(order: Order, width: int) -> list[Text]:
    name = fit(Text(label(order), "bold"), min(width // 4, 36))
    if order.download:
        return _running(name, order.download.progress(), width)
    if not order.finished:
        return [Text.assemble(("· ", look.DIM), name, (" " + _("waiting"), look.DIM))]
    if order.cancelled:
        return [Text.assemble(("× ", look.DIM), name, (" " + _("cancelled"), look.DIM))]
    sign = ("! ", look.RED) if order.errors else ("✓ ", look.GREEN)
    outcome = transfers.summary_line(order.summary) if order.summary else _("failed")
    lines = [fit(Text.assemble(sign, name, " ", outcome), width)]
    lines += [Text(transfers.describe(error), look.RED) for error in order.errors[:_ERRORS_SHOWN]]
    if (more := len(order.errors) - _ERRORS_SHOWN) > 0:
        lines.append(
            Text(_("{count} more failed; `gputui cp` lists them all.").format(count=more), look.RED)
        )
    return lines


def _running(name: Text, progress: Progress, width: int) -> list[Text]:
    bar = gauges.bar(progress.fraction, width - name.cell_len - 8, look.ACTIVITY)
    rate, *rest = transfers.progress_parts(progress)
    figures = [Text(rate, f"bold {look.BLUE}"), *(Text(part, look.DIM) for part in rest)]
    return [
        Text.assemble(("↓ ", look.BLUE), name, " ", bar, units.percent(progress.fraction).rjust(5)),
        Text.assemble("  ", as_many_as_fit(figures, width - 2)),
    ]
