"""The state folder, and what is kept in it."""

import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import platformdirs

from gputui.storage.audit import AuditLog
from gputui.storage.records import Records

if TYPE_CHECKING:
    from gputui.storage.known_gpus import KnownGpus
    from gputui.storage.run_rates import RunRates


class Store:
    """The state that outlasts one run of gputui. With no folder, as in the demo, none is saved."""

    def __init__(self, folder: Path | None = None) -> None:
        self.audit = AuditLog(folder and folder / "audit.jsonl")
        self.acknowledged = Records(folder and folder / "acknowledged")
        self.started_daemons = Records(folder and folder / "mps")
        self.xids = Records(folder and folder / "xids")
        self.journals = folder and folder / "transfers"
        self.run_history = folder and folder / "history"
        self._folder = folder

    @cached_property
    def known_gpus(self) -> "KnownGpus":
        from gputui.storage.known_gpus import KnownGpus  # late: a copy needs no model of a host

        return KnownGpus(self._folder and self._folder / "gpus")

    @cached_property
    def run_rates(self) -> "RunRates":
        from gputui.storage.run_rates import RunRates

        return RunRates(self._folder and self._folder / "rates")

    @classmethod
    def of_this_user(cls) -> Self:
        """The store in GPUTUI_STATE_DIR, or else in the system's usual folder for state."""
        chosen = os.environ.get("GPUTUI_STATE_DIR")
        return cls(Path(chosen or platformdirs.user_state_dir("gputui", appauthor=False)))
