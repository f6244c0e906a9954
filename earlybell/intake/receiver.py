"""Makes what was read from requests durable. One thread at a time may use it."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence

from earlybell.errors import EarlybellError
from earlybell.events import AnyEvent
from earlybell.intake.stored import StoredMemory, keep_rejections
from earlybell.producers.directory import Directory
from earlybell.producers.publisher import publish
from earlybell.producers.reading import Chunk, Sighting
from earlybell.store.remembered import edition
from earlybell.store.sources import count_skips
from earlybell.workspace import Workspace

_MOST_SIGHTINGS = 500_000
_STALE_AFTER_SECONDS = 1.0


class Receiver:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._database = workspace, workspace.database
        self._skipped: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._sighted: set[Sighting] = set()  # These would teach nothing new.
        self._edition: str | None = None
        self._checked = 0.0
        self._start_afresh()

    def receive(self, chunks: Sequence[tuple[str, Chunk]]) -> None:
        """Each chunk comes with its source's name. If this raises, any may be sent again."""
        self._refuse_if_full()
        try:
            self._write(chunks)
        except BaseException:
            self._start_afresh()  # It may remember aliases that never reached the log.
            raise
        for source, chunk in chunks:
            self._skipped[source].update(chunk.skipped)

    def save_counts(self) -> None:
        """Counts of what was skipped can wait, so they cost a request no write."""
        if any(self._skipped.values()):
            with self._database.writing() as connection:
                for source, counts in self._skipped.items():
                    count_skips(connection, source, counts, time.time())
            self._skipped.clear()

    def _write(self, chunks: Sequence[tuple[str, Chunk]]) -> None:
        now, sighted = time.time(), set()
        for _, chunk in chunks:
            chunk.sightings -= self._sighted
            sighted |= chunk.sightings
        needs_memory = any(chunk.courseless or chunk.sections for _, chunk in chunks)
        if sighted or needs_memory or now - self._checked > _STALE_AFTER_SECONDS:
            self._checked = now
            with self._database.reading() as connection:
                current = edition(connection)
            if current != self._edition:
                self._edition = current
                self._start_afresh()
        self._directory.now = now
        events: defaultdict[str, list[AnyEvent]] = defaultdict(list)
        for source, chunk in chunks:
            self._directory.settle(chunk)
            events[source] += chunk.events
        for source, own in events.items():
            publish(self._workspace.log, source, own)
        rejections = [each for _, chunk in chunks for each in chunk.rejections]
        if rejections or self._memory.has_unsaved:
            with self._database.writing() as connection:
                is_current = edition(connection) == self._edition
                keep_rejections(connection, rejections, now)
                self._memory.save(connection)
                self._edition = edition(connection) if is_current else None
        if len(self._sighted) > _MOST_SIGHTINGS:
            self._sighted.clear()
        self._sighted |= sighted

    def _start_afresh(self) -> None:
        self._memory = StoredMemory(self._database, self._workspace.days)
        self._directory = Directory(self._memory, time.time())

    def _refuse_if_full(self) -> None:
        settings = self._workspace.settings
        if settings.kafka is None:
            size = (settings.data / "journal.db").stat().st_size
            if size > settings.gateway_backlog_mb << 20:
                raise EarlybellError("The journal is full: its events are not being processed.")
