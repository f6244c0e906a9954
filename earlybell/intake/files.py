"""Puts files into a workspace's log, and what they say of people into its store."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from earlybell.errors import EarlybellError, printable
from earlybell.intake.access_changes import record_changes
from earlybell.intake.granting import apply_rosters
from earlybell.intake.joins import Joins
from earlybell.intake.stored import StoredMemory, keep_rejections
from earlybell.log.messages import FILE_SOURCE
from earlybell.producers.chunks import Chunk, ReadOptions
from earlybell.producers.files import read_paths
from earlybell.producers.memory import Listing
from earlybell.producers.publisher import Backfill
from earlybell.settings import Settings
from earlybell.store.engine.database import Database, NoStoreError
from earlybell.store.intake.sources import count_skips
from earlybell.workspace import Workspace


@dataclass
class Receipt:
    """What reading made of the files."""

    events: int = 0
    rejected: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    has_rosters: bool = False
    access: list[str] = field(default_factory=list)  # Whose access they changed, a line each.

    def add(self, chunk: Chunk) -> None:
        self.events += len(chunk.events)
        self.rejected += len(chunk.rejections)
        self.skipped += chunk.skipped
        self.notes += chunk.notes
        self.failures += chunk.failures

    def fail_if_unread(self) -> None:
        if self.failures:
            raise EarlybellError(printable(" ".join(self.failures)))
        if self.rejected and not (self.events or self.skipped):
            raise EarlybellError("Nothing in the files could be used.")


def ingest_paths(
    workspace: Workspace,
    paths: Sequence[Path],
    options: ReadOptions,
    watch: Callable[[Chunk], None] = lambda chunk: None,
    other_rosters: Callable[[], Listing] = Listing,
    origin: str = "",
    on_published: Callable[[], None] = lambda: None,
) -> Receipt:
    """Returns once all is durable, but not processed. After a failure, the same call is safe.

    `other_rosters` gives whom the rest of a full roster lists, if these files are only a part.
    `origin` is named for changes of access, where the files' own names would mean nothing.
    `on_published` is called once the log is complete, and no worker can change the store before
    this returns.
    """
    database, receipt = workspace.database, Receipt()
    memory = StoredMemory(database, workspace.days)
    memory.other_rosters, joins = cache(other_rosters), Joins(database)
    backfill = Backfill(workspace.log, FILE_SOURCE, workspace.days)
    for chunk in read_paths(paths, options, memory):
        joins.note(chunk.events)
        backfill.publish(chunk.events)
        if chunk.rejections:
            with database.writing() as connection:
                keep_rejections(connection, chunk.rejections, time.time())
        watch(chunk)
        receipt.add(chunk)
    receipt.has_rosters = bool(memory.listing.present)
    backfill.close(time.time(), workspace.settings.grace_minutes * 60, memory.last_click)
    with database.writing() as connection:
        on_published()
        memory.save(connection)
        places_any = bool(memory.places)
        granted, joined = apply_rosters(connection, memory), joins.changes(connection)
        # Nearly any file can join ids or name units, but only a roster grants.
        files = sorted(memory.listing.files)
        files += [path.name for path in paths if joined or (places_any and not files)]
        changers = [origin] if origin else files
        receipt.access = record_changes(connection, granted + joined, changers, time.time())
        count_skips(connection, FILE_SOURCE, receipt.skipped, time.time())
    return receipt


def preview_paths(
    settings: Settings, paths: Sequence[Path], options: ReadOptions
) -> Iterator[Chunk]:
    """What `ingest_paths` would publish. It reads the store, if there is one, and no more."""
    try:
        database = Database(settings.store, create=False)
    except NoStoreError:
        return read_paths(paths, options)
    return read_paths(paths, options, StoredMemory(database, options.days))
