"""Makes what was read from requests durable. One thread at a time may use it."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence

from earlybell.errors import EarlybellError
from earlybell.events import Activity, AnyEvent
from earlybell.intake.rights import hold_to_rights
from earlybell.intake.stored import StoredMemory, keep_rejections
from earlybell.producers.chunks import Chunk, Sighting
from earlybell.producers.identity.directory import Directory
from earlybell.producers.publisher import publish
from earlybell.store.intake.remembered import edition
from earlybell.store.intake.sources import Source, count_skips, note_feed
from earlybell.workspace import Workspace

_MOST_SIGHTINGS = 500_000
_STALE_AFTER_SECONDS = 1.0


class Receiver:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._database = workspace, workspace.database
        self._skipped: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._newest: dict[str, tuple[float, float]] = {}  # A source's newest click, and when.
        self._sighted: set[Sighting] = set()  # These would teach nothing new.
        self._edition: str | None = None
        self._checked = 0.0
        self._start_afresh()

    def receive(self, chunks: Sequence[tuple[Source, Chunk]]) -> list[int]:
        """Returns how many events of each chunk it accepted. If it raises, send any again."""
        self._refuse_if_full()
        try:
            accepted = self._write(chunks)
        except BaseException:
            self._start_afresh()  # It may remember aliases that never reached the log.
            raise
        now = time.time()
        for source, chunk in chunks:
            self._skipped[source.name].update(chunk.skipped)
            if clicks := [each.time for each in chunk.events if type(each) is Activity]:
                before, _ = self._newest.get(source.name, (0.0, 0.0))
                self._newest[source.name] = max(before, min(max(clicks).timestamp(), now)), now
        return accepted

    def save_counts(self) -> None:
        """What only `status` shows can wait, so it costs a request no write."""
        if self._newest or any(self._skipped.values()):
            with self._database.writing(durable=False) as connection:
                for source, counts in self._skipped.items():
                    count_skips(connection, source, counts, time.time())
                for source, (newest, received) in self._newest.items():
                    note_feed(connection, source, newest, received)
            self._skipped.clear()
            self._newest.clear()

    def _write(self, chunks: Sequence[tuple[Source, Chunk]]) -> list[int]:
        now, sighted, accepted = time.time(), set(), []
        for _, chunk in chunks:
            chunk.sightings -= self._sighted
        needs_memory = any(each.sightings or each.courseless or each.sections for _, each in chunks)
        if needs_memory or now - self._checked > _STALE_AFTER_SECONDS:
            self._checked = now
            with self._database.reading() as connection:
                current = edition(connection)
            if current != self._edition:
                self._edition = current
                self._start_afresh()
        self._directory.now = now
        events: defaultdict[str, list[AnyEvent]] = defaultdict(list)
        for source, chunk in chunks:
            hold_to_rights(chunk, source, self._directory)
            accepted.append(len(chunk.events) + len(chunk.courseless))
            sighted |= chunk.sightings
            self._directory.settle(chunk, source.prefix)
            events[source.name] += chunk.events
        for name, own in events.items():
            publish(self._workspace.log, name, own)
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
        return accepted

    def _start_afresh(self) -> None:
        self._memory = StoredMemory(self._database, self._workspace.days)
        self._directory = Directory(self._memory, time.time())

    def _refuse_if_full(self) -> None:
        settings = self._workspace.settings
        if settings.kafka is None:
            size = (settings.data / "journal.db").stat().st_size
            if size > settings.gateway_backlog_mb << 20:
                raise EarlybellError("The journal is full: its events are not being processed.")
