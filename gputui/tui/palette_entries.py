"""Which commands the palette offers, and how one of another pane is run."""

from collections.abc import Iterator, Sequence
from functools import partial

from textual.actions import parse
from textual.app import App

from gputui.i18n.text import _
from gputui.tui.base import keys
from gputui.tui.base.keys import Key
from gputui.tui.dialogs.palette import Entry
from gputui.tui.panes.pane import Pane

# These change only what a pane shows. Its other commands act on a row, some without a question,
# so from elsewhere the palette runs them only on a row that the user has picked.
_VIEWS = frozenset(
    {
        *("free", "compact", "span", "group", "filter", "sort", "reverse", "by_user", "mine"),
        *("path", "other_path", "choose_host", "next_host", "refresh", "unselect"),
    }
)


def entries(app: App[None], panes: Sequence[Pane], shown: Pane | None) -> list[Entry]:
    """The commands that apply here, and then the other panes'. `shown` is None in the details."""
    titles = keys.REPLAY, *(shown.key_groups() if shown else ()), keys.ANYWHERE
    found = [
        Entry(key, "", partial(app.run_action, key.textual_action, shown or app))
        for key in _keys_of(titles)
        if _applies(key, app, shown or app)
    ]
    for pane in (pane for pane in panes if pane is not shown):
        found += [
            Entry(key, pane.TAB.title, partial(_run_from_elsewhere, app, pane, key))
            for key in _keys_of(list(pane.key_groups()))
            if not (_is_the_apps(key) or key.name in _VIEWS) or _applies(key, app, pane)
        ]
    unique: dict[tuple[str, str], Entry] = {}
    for entry in found:
        unique.setdefault((entry.key.help, "" if _is_the_apps(entry.key) else entry.pane), entry)
    return list(unique.values())


def _keys_of(titles: Sequence[str]) -> Iterator[Key]:
    return (key for title in titles for key in keys.in_use[title] if key.in_palette)


def _is_the_apps(key: Key) -> bool:
    """Whether it works on any pane's Selection."""
    return key.textual_action.startswith("app.")


def _applies(key: Key, app: App[None], pane: Pane | App[None]) -> bool:
    _namespace, action, parameters = parse(key.textual_action)
    return bool((app if _is_the_apps(key) else pane).check_action(action, parameters))


async def _run_from_elsewhere(app: App[None], pane: Pane, key: Key) -> None:
    is_view = key.name in _VIEWS or not key.name
    if not _is_the_apps(key) or key.name == "span":  # the graphs are in the Fleet pane
        await app.run_action(f"show_pane('{pane.TAB.name}')")
    if is_view or _is_the_apps(key) or not (advice := pane.lacks_for(key)):
        await app.run_action(key.textual_action, pane)
    else:
        app.notify(_(advice).format(key=key.label or keys.shown("palette")), title=_(key.help))
