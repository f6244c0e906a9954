"""Forgets a person. Each step may be done again, so a run that was cut short can be repeated."""

import time
import uuid
from collections.abc import Callable
from datetime import UTC, datetime

from sqlalchemy import Connection, delete, select, update

from earlybell.errors import EarlybellError
from earlybell.events import Forget
from earlybell.log.journal import Journal
from earlybell.log.messages import CLOCK_SOURCE
from earlybell.privacy.person import BY_ALERT, BY_STUDENT, Person
from earlybell.producers.publisher import publish
from earlybell.store.intake import privacy as intake_privacy
from earlybell.store.intake.rejections import discard
from earlybell.store.intake.uploads import discard_uploads
from earlybell.store.schema.core import cases, fact_chunks, outbox, standings, withheld
from earlybell.store.schema.site import steps
from earlybell.store.state.damage import damaged_blobs
from earlybell.store.state.identities import (
    announce_forgotten,
    is_forgotten_everywhere,
    read_forgotten,
)
from earlybell.store.state.set_aside import set_aside_courses
from earlybell.workspace import Workspace

PATIENCE_SECONDS = 60
_TO_A_RECORD = 1000


def forget_person(workspace: Workspace, person: Person) -> list[str]:
    """Returns the courses whose damaged state may still hold them, until those are resumed."""
    with workspace.database.writing() as connection:
        hashes = tuple(map(read_forgotten(connection).hash, sorted(person.ids)))
        announce_forgotten(connection, hashes)
        # Now, while the aliases that tie these ids together are still there.
        _erase_rows(connection, person)
    records = [
        Forget(id=uuid.uuid4().hex, time=datetime.now(UTC), hashes=hashes[at : at + _TO_A_RECORD])
        for at in range(0, len(hashes), _TO_A_RECORD)
    ]
    publish(workspace.log, CLOCK_SOURCE, records)
    workspace.process_journal()

    def is_erased() -> bool:
        with workspace.database.reading() as connection:
            if not is_forgotten_everywhere(connection, hashes):
                return False
        return {*person.courses(workspace.checkpoints)} <= _damaged(workspace).keys()

    wait_until(
        is_erased,
        "The request is queued, but no worker has carried it out yet. Start one, and then "
        "run this again to finish.",
    )
    with workspace.database.writing() as connection:
        _erase_rows(connection, person)  # Again, for what was written meanwhile.
        for table in cases, standings:  # The worker has seen to those of every sound course.
            connection.execute(delete(table).where(person.rows_in(table)))
    scrub(workspace)
    unreadable = (name for name, hides_ids in _damaged(workspace).items() if hides_ids)
    return sorted({*person.courses(workspace.checkpoints), *unreadable})


def _damaged(workspace: Workspace) -> dict[str, bool]:
    """The courses that are set aside and damaged, and whether that hides who is on them."""
    with workspace.database.reading() as connection:
        return {
            name: any(each.column is fact_chunks.c.facts for each in damaged)
            for name in set_aside_courses(connection)
            if (damaged := damaged_blobs(connection, name))
        }


def scrub(workspace: Workspace) -> None:
    """Drop the rows of cases that are gone, and empty the logs in which deleted bytes linger."""
    with workspace.database.writing() as connection:
        for table in BY_ALERT:
            connection.execute(delete(table).where(table.c.alert.not_in(select(cases.c.id))))
    busy = "A long read of the store keeps deleted bytes in its log. Run this again."
    if isinstance(workspace.log, Journal):
        workspace.log.trim(workspace.checkpoints.offset(0))
        wait_until(workspace.log.scrub, busy)
    wait_until(workspace.database.scrub, busy)


def wait_until(is_done: Callable[[], bool], otherwise: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not is_done():
        if time.monotonic() > deadline:
            raise EarlybellError(otherwise)
        time.sleep(0.5)


def _erase_rows(connection: Connection, person: Person) -> None:
    discard(connection, [kept.id for kept in person.rejected_input(connection)])
    for table in outbox, withheld, *BY_ALERT, *BY_STUDENT:
        connection.execute(delete(table).where(person.rows_in(table)))
    discard_uploads(connection)  # Any that waits may name them, in a file that we cannot edit.
    intake_privacy.erase(connection, person.ids)
    named = person.plain_mention()
    for id_, note in connection.execute(select(steps.c.id, steps.c.note)).all():
        if named.search(note):
            redacted = named.sub("[erased]", note)
            connection.execute(update(steps).where(steps.c.id == id_).values(note=redacted))
