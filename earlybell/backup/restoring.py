"""Restores a backup: unpacks it aside, brings it up to date, and swaps it in at one commit."""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from sqlalchemy import Connection, delete, func, select, update

from earlybell.backup.carrying import assume_sent, carry_deliveries, end_sessions, rewind_connectors
from earlybell.backup.erasures import forget_again
from earlybell.backup.revocations import (
    access_in,
    carry_proofs,
    hold_everything,
    reader_of,
    revoke_again,
)
from earlybell.backup.saving import TABLES, batches
from earlybell.backup.unpacking import Erasures, unpack_backup
from earlybell.errors import EarlybellError
from earlybell.identities import Forgotten
from earlybell.log.journal import Journal
from earlybell.settings import Settings
from earlybell.store.engine.database import Database, NoStoreError, put, read_meta, write_meta
from earlybell.store.engine.portable import continue_numbering
from earlybell.store.people.unconfirmed import waiting_for_confirmation
from earlybell.store.schema.core import courses, outbox, partitions
from earlybell.store.state.identities import read_forgotten, read_in_flight, restore_in_flight
from earlybell.streams.transport.kafka_jobs import ALERTS_TOPIC
from earlybell.workspace import Workspace

# A process that merely starts writes to these.
_NOT_DATA = "meta", "partitions", "credentials", "couriers", "trainings"


@dataclass(frozen=True)
class Choices:
    replace: bool = False
    erasures: Erasures | None = None  # From a later file than the backup.
    is_latest: bool = False  # Nothing has been erased, sent or revoked since the backup.


@dataclass
class Restored:
    taken: float
    courses: int = 0
    forgotten_ids: int = 0
    foreign_erasures: bool = False  # Some came from another store, so only known ids are covered.
    unsent: int | None = None  # Set if alerts up to now are taken as sent: how many were waiting.
    unconfirmed: tuple[Sequence[str], Sequence[str]] = ((), ())  # Logins and sources that are off.
    left_in_kafka: bool = False  # It followed a topic that this store will not read.


def restore(settings: Settings, file: BinaryIO, name: str, choices: Choices) -> Restored:
    present = _present_erasures(settings, choices)
    with TemporaryDirectory(prefix="earlybell-restore-") as scratch:
        aside = settings.embedded().model_copy(update={"data": Path(scratch)})
        outcome = Restored(unpack_backup(file, name, aside.data).taken)
        with closing(Database(aside.data)) as unpacked, unpacked.reading() as connection:
            zone, log = (read_meta(connection, key) for key in ("timezone", "log"))
            key = read_forgotten(connection).key
            offsets = connection.execute(
                select(partitions.c.number, partitions.c.next_offset)
            ).all()
            in_flight = read_in_flight(connection)
        if zone not in (None, settings.timezone):
            raise EarlybellError(f"The days in {name} are cut in {zone}. Set timezone to that.")
        is_same_store = present is not None and present.key == key
        if not (is_same_store or choices.erasures or choices.is_latest):
            raise EarlybellError(
                "The store here does not know who was forgotten after this backup. Add --erasures "
                "with the newest backup or list of erasures that you have, even if that is this "
                "one; or --latest, if the old store stopped before the backup was taken."
            )
        if choices.erasures and choices.erasures.forgotten.key != key:
            raise EarlybellError(f"The erasures are from another store than {name}.")
        outcome.foreign_erasures = bool(present and present.hashes and not is_same_store)
        with Workspace(aside, adopt_log=True) as source:
            assert isinstance(source.log, Journal)
            if source.log.end():
                source.process_journal()
            lists = [
                each for each in (present, choices.erasures and choices.erasures.forgotten) if each
            ]
            outcome.forgotten_ids = forget_again(source, lists)
            with Workspace(settings, bind=False) as target:
                with target.database.reading() as old, source.database.writing() as new:
                    end_sessions(new)
                    rewind_connectors(new)
                    if is_same_store:
                        carry_deliveries(old, new, time.time())
                    elif not choices.is_latest:
                        outcome.unsent = assume_sent(new, time.time())
                    _narrow_access(old if is_same_store else None, new, choices, outcome.taken)
                    outcome.unconfirmed = waiting_for_confirmation(new)
                    kept = offsets if log == target.log_name else []
                    _follow(target, old, new, dict(kept))
                    if kept:  # Each partition goes on from its offset, with what it knew there.
                        restore_in_flight(new, in_flight)
                    outcome.courses = new.scalar(select(func.count()).select_from(courses)) or 0
                _refuse_if_in_use(target.database)
                _swap(source.database, target.database)
                outcome.left_in_kafka = log != target.log_name and (log or "").startswith("topic")
    return outcome


def _narrow_access(old: Connection | None, new: Connection, choices: Choices, taken: float) -> None:
    """`old` is the store that is being wound back, if it is the backup's own."""
    now, erasures = time.time(), choices.erasures
    if old:
        carry_proofs(old, new)
        revoke_again(new, access_in(read_forgotten(old).key, reader_of(old)), now)
    if erasures and erasures.access and erasures.taken > taken:
        revoke_again(new, erasures.access, now)
    if not (old or choices.is_latest):
        hold_everything(new)  # Nothing says what was revoked after the list was written.


def _present_erasures(settings: Settings, choices: Choices) -> Forgotten | None:
    """Also refuses, before the long work, a store that may not be replaced. None if it is empty."""
    try:
        database = Database(settings.store, create=False)
    except NoStoreError:
        return None
    with closing(database):
        _refuse_if_in_use(database)
        with database.reading() as connection:
            tables = (table for table in TABLES if table.name not in _NOT_DATA)
            if not any(connection.scalar(select(select(table).exists())) for table in tables):
                return None
            if not choices.replace:
                raise EarlybellError(f"{database.name} holds data. Add --replace to overwrite it.")
            return read_forgotten(connection)


def _refuse_if_in_use(database: Database) -> None:
    if database.has_other_users():
        raise EarlybellError(f"Another earlybell is using {database.name}. Stop every one first.")


def _follow(target: Workspace, old: Connection, new: Connection, offsets: dict[int, int]) -> None:
    """Ties the restored store to the target's log, which it reads from these offsets or from 0."""
    write_meta(new, "log", target.log_name)
    # A worker that was cut off, and is still out there, must find its lease gone.
    epoch = 1 + (old.scalar(select(func.max(partitions.c.epoch))) or 0)
    new.execute(delete(partitions))
    if isinstance(target.log, Journal):  # It has dropped whatever the replaced store processed.
        end, left = target.log.end(), [*target.log.read(0).messages]
        offsets = {0: left[0].offset if left else end}
        new.execute(delete(outbox).where(outbox.c.destination == ALERTS_TOPIC))
    put(new, partitions, [(n, epoch, offsets.get(n, 0)) for n in range(target.log.partitions)])
    new.execute(update(outbox).values(partition=outbox.c.partition % target.log.partitions))


def _swap(source: Database, target: Database) -> None:
    with source.reading() as new, target.writing() as connection:
        for table in TABLES:
            connection.execute(delete(table))
            with closing(batches(new, table)) as batched:
                for rows in batched:
                    put(connection, table, rows, replace=False)
            continue_numbering(connection, table)
    target.scrub()
