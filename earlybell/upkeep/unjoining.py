"""Undoes a join of two courses."""

import time
import uuid
from typing import NamedTuple

from sqlalchemy import Connection, delete

from earlybell.errors import EarlybellError
from earlybell.events import Alias
from earlybell.intake.access_changes import Change, record_changes
from earlybell.intake.stored import StoredMemory
from earlybell.log.messages import CLOCK_SOURCE
from earlybell.privacy.erasure import wait_until
from earlybell.producers.identity.directory import TICK
from earlybell.producers.memory import Topic
from earlybell.producers.publisher import publish
from earlybell.store.engine.portable import among
from earlybell.store.intake.remembered import mark_changed, remember
from earlybell.store.people.scope import with_whole_course
from earlybell.store.schema.intake import remembered
from earlybell.store.state.blobs import unpack
from earlybell.store.state.editions import mark_ended
from earlybell.store.state.identities import alias_names
from earlybell.streams.core.course import Head
from earlybell.streams.core.history.history import stored_students
from earlybell.streams.core.joining import must_move
from earlybell.workspace import Workspace


class Parted(NamedTuple):
    joined_to: str
    has_moved: bool  # Whether any events were known to be the parted id's own.
    access_changes: list[str]


def unjoin(workspace: Workspace, id_: str) -> Parted:
    checkpoints, database = workspace.checkpoints, workspace.database
    identities = checkpoints.refresh_identities()
    if (joined_to := identities.name_of("course", id_)) == id_:
        joined = identities.other_ids("course")
        if others := sorted(each for each in joined if identities.name_of("course", each) == id_):
            raise EarlybellError(
                f"{id_} is the course's own id. Give the one to part from it: {', '.join(others)}."
            )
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
        remember(connection, {(Topic.COURSE_ID, ""): {("", id_): (id_, when)}})
    workspace.process_journal()
    wait_until(is_parted, "The request is queued, but no worker has carried it out. Start one.")
    with database.writing() as connection:
        # Or the next full roster would withdraw them from a course that they were never on.
        gone = among(remembered.c.student, students_before - students())
        connection.execute(delete(remembered).where(remembered.c.course == joined_to, gone))
        mark_changed(connection)
        mark_ended(connection, "sight")
        losses = _losses_of_sight(connection, id_, joined_to)
        changes = record_changes(connection, losses, ["courses unjoin"], when)
    return Parted(joined_to, bool({*ids_before} - {*other_ids()}), changes)


def _losses_of_sight(connection: Connection, one: str, other: str) -> list[Change]:
    return [
        Change(tutor, f"loses course {lost}, which is no longer joined to {kept}")
        for kept, lost in ((one, other), (other, one))
        for tutor in with_whole_course(connection, kept) - with_whole_course(connection, lost)
    ]
