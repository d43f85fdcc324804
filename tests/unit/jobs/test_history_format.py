"""Format 1 of the history. Its keys come from Python names, so a rename must fail here."""

import json
import shutil
from pathlib import Path

from gputui.jobs.history.files import HistoryFiles

STORED = Path(__file__).with_name("history-1")


def leaves(value, path=()):
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {leaf for key, item in items for leaf in leaves(item, (*path, key))}
    return {(path, value)}


def test_every_value_of_format_1_is_read_and_written_again(tmp_path):
    entries = HistoryFiles(shutil.copytree(STORED, tmp_path / "old")).changed()
    assert len(entries) == 2
    for entry in entries:
        HistoryFiles(tmp_path / "new").put(entry)
    for path in STORED.iterdir():
        old, new = (json.loads(each.read_text()) for each in (path, tmp_path / "new" / path.name))
        assert leaves(old) - leaves(new) == set()
