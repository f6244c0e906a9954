"""Courses that have been asked for, on their way into the log together."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

from earlybell.events import Activity, Close, close
from earlybell.intake.files import Receipt, ingest_paths
from earlybell.intake.stored import StoredMemory
from earlybell.log.messages import CLOCK_SOURCE
from earlybell.producers.chunks import ReadOptions
from earlybell.producers.connectors.recall import Recall
from earlybell.producers.connectors.tables import Tables, write_files
from earlybell.producers.publisher import publish
from earlybell.store.intake.connectors import Connector, Cursor, connector_named, save_cursors
from earlybell.workspace import Workspace

MOST_ROWS, MOST_SECONDS = 100_000, 30.0  # A failure costs at most so much work again.


class Batch:
    def __init__(self, workspace: Workspace, connector: Connector, now: float) -> None:
        self._workspace, self._name, self._began = workspace, connector.name, time.monotonic()
        self._memory = StoredMemory(workspace.database, workspace.days)
        self.recall = Recall(self._memory, connector.prefix, workspace.days, now)
        self.visits: list[Activity] = []
        self.cursors: dict[str, Cursor] = {}
        self._tables: Tables = {}
        self._closes: list[Close] = []

    @property
    def is_full(self) -> bool:
        rows = sum(map(len, self._tables.values())) + len(self.visits)
        return rows > MOST_ROWS or time.monotonic() - self._began > MOST_SECONDS

    def add(self, course: str, tables: Tables) -> None:
        for name, rows in tables.items():
            self._tables.setdefault(name, []).extend((course, *row) for row in rows)

    def close_days(self, course: str, through: int, now: float) -> None:
        """Only a whole reading moves a course's clock, so an outage blames no student."""
        self._closes.append(close(course, through, now))

    def ingest(self, now: float) -> Receipt:
        """The cursors move last: after a failure the courses are read again, and count once."""
        workspace, receipt = self._workspace, Receipt()
        if self._tables or self.visits:
            with TemporaryDirectory(prefix="earlybell-sync-") as folder:
                paths = write_files(Path(folder), self._tables, self.visits)
                options = ReadOptions(workspace.days, now, decimal=".")
                receipt = ingest_paths(workspace, paths, options, origin=f"connector {self._name}")
        publish(workspace.log, CLOCK_SOURCE, self._closes)
        with workspace.database.writing() as connection:
            connector_named(connection, self._name)  # Raises if it has just been removed.
            self._memory.save(connection)
            save_cursors(connection, self._name, self.cursors)
        return receipt
