"""In which courses a student's name and address may be shown.

Any source can enrol any id on its own course. That must not open what the rosters of other courses
say of the person. The topics are those of producers/memory.py.
"""

from collections.abc import Callable

from sqlalchemy import ColumnElement

from earlybell.store.engine.portable import has_row
from earlybell.store.schema.core import aliases
from earlybell.store.schema.intake import remembered

_ENROLMENT, _NAME, _BY_ROSTER = "enrolment", "name", "roster"
Id = ColumnElement[str]
Condition = ColumnElement[bool]


def is_named_in(course: Id, student: Id) -> Condition:
    """A roster has them on this course, or on none; or the course has their name already."""
    said, by_roster = remembered.alias(), remembered.alias()

    def is_said(topic: str, *conditions: Condition) -> Condition:
        of_topic = said.c.topic == topic, *conditions
        return _for_any_id(
            student, "student", lambda id_: has_row(said, said.c.student == id_, *of_topic)
        )

    here = _for_any_id(course, "course", lambda id_: said.c.course == id_)
    is_another_name = has_row(
        by_roster,
        *(by_roster.c.topic == _NAME, by_roster.c.item == _BY_ROSTER),
        *(by_roster.c.student == student, by_roster.c.value != said.c.value),
    )
    return is_said(_ENROLMENT, here) | is_said(_NAME, here, ~is_another_name) | ~is_said(_ENROLMENT)


def _for_any_id(name: Id, of: str, holds: Callable[[Id], Condition]) -> Condition:
    """Nested, as with a join or IN, SQLite searches every student's rows."""
    other = aliases.alias()
    return holds(name) | has_row(other, other.c.of == of, other.c.name == name, holds(other.c.id))
