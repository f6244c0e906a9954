"""A person's request for a copy or for erasure, as the command and the page both take it."""

import time
from typing import Any, NamedTuple

from earlybell.errors import EarlybellError
from earlybell.privacy.export import export_person
from earlybell.privacy.person import Person, find_person
from earlybell.store.engine.database import Database
from earlybell.store.people.other_ids import listed_id
from earlybell.store.people.viewings import record_viewing
from earlybell.store.state.identities import read_forgotten
from earlybell.workspace import Workspace

STAYS_IN_KAFKA = "Their events and alerts stay in Kafka's topics until its own retention ends."


class Erasure(NamedTuple):
    """What forgetting someone would take away."""

    person: Person
    courses: list[str]


def export_on_record(database: Database, student: str, viewer: str) -> dict[str, Any]:
    """All that is held on them. The access log says who took it."""
    held = export_person(database, student)
    if list(held) == ["ids"]:
        raise EarlybellError(f"Nothing is held on {student}.")
    with database.writing() as connection:
        # Under their id, not the address that was typed.
        id_ = held["people"][0]["student"] if "@" in student and "people" in held else student
        listed = listed_id(connection, id_)
        record_viewing(connection, time.time(), viewer, "export-student", None, [listed])
    return held


def plan_erasure(workspace: Workspace, student: str) -> Erasure:
    if not student.strip():
        raise EarlybellError("Give the student's id.")
    workspace.process_journal()  # It may hold another id of theirs.
    with workspace.database.reading() as connection:
        person = find_person(connection, student)
        is_under_way = student in read_forgotten(connection)
    courses = person.courses(workspace.checkpoints)
    if not (courses or is_under_way or export_person(workspace.database, student).keys() - {"ids"}):
        raise EarlybellError(f"Nothing is held on {student}. Check the spelling.")
    return Erasure(person, courses)


def unfinished_in(damaged: list[str]) -> str:
    return (
        f"They are forgotten, but for the damaged state of {', '.join(damaged)}, which may "
        "still hold them. `earlybell courses resume` finishes the erasure."
    )
