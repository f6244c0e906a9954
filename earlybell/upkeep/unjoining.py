"""Undoes a join of two courses."""

import time
import uuid

from sqlalchemy import delete

from earlybell.errors import EarlybellError
from earlybell.events import Alias
from earlybell.intake.stored import StoredMemory
from earlybell.log.messages import CLOCK_SOURCE
from earlybell.privacy.erasure import wait_until
from earlybell.producers.directory import TICK
from earlybell.producers.memory import Topic
from earlybell.producers.publisher import publish
from earlybell.store.blobs import unpack
from earlybell.store.editions import mark_ended
from earlybell.store.identities import alias_names
from earlybell.store.portable import among
from earlybell.store.remembered import mark_changed, remember
from earlybell.store.schema.intake import remembered
from earlybell.streams.course import Head
from earlybell.streams.history.course import stored_students
from earlybell.streams.joining import must_move
from earlybell.workspace import Workspace


def unjoin(workspace: Workspace, id_: str) -> tuple[str, bool]:
    """Returns the course that it was joined to, and whether any events were known to be its own."""
    checkpoints, database = workspace.checkpoints, workspace.database
    identities = checkpoints.refresh_identities()
    if (joined_to := identities.name_of("course", id_)) == id_:
        raise EarlybellError(
            f"{id_} is joined to no other course. `earlybell courses` lists joins."
        )
    if joined_to in checkpoints.set_aside_courses():
        raise EarlybellError(f"Course {joined_to} is set aside. Resume it first.")

    def other_ids() -> list[str]:
        stored = checkpoints.course(joined_to, with_clicks=False)
        return unpack(stored.head, Head).other_ids if stored else []

    def students() -> set[str]:
        stored = checkpoints.course(joined_to, with_clicks=False)
        return set(stored_students(stored.facts) if stored else ())

    def is_parted() -> bool:
        with database.reading() as connection:
            is_stored = id_ not in alias_names(connection, "course")
        return is_stored and not must_move(joined_to, other_ids(), checkpoints.refresh_identities())

    ids_before, students_before = other_ids(), students()
    _, since = StoredMemory(database, workspace.days).shelf(Topic.COURSE_ID)["", id_]
    when = max(time.time(), since + TICK)
    moment = workspace.days.moment(when)
    record = Alias(id=uuid.uuid4().hex, time=moment, of="course", name=id_, ids=())
    publish(workspace.log, CLOCK_SOURCE, [record])
    with database.writing() as connection:
        remember(connection, {(Topic.COURSE_ID.value, "", "", id_): (id_, when)})
    workspace.process_journal()
    wait_until(is_parted, "The request is in the log, but no worker has carried it out. Start one.")
    with database.writing() as connection:
        # Or the next full roster would withdraw them from a course that they were never on.
        gone = among(remembered.c.student, students_before - students())
        connection.execute(delete(remembered).where(remembered.c.course == joined_to, gone))
        mark_changed(connection)
        mark_ended(connection, "sight")
    return joined_to, bool({*ids_before} - {*other_ids()})
