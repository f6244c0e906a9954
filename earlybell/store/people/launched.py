"""The accounts that LTI launches sign in to.

Each is one person's in one course, and only a launch from that course opens it. So a launch never
gains what an administrator, or an account with the same e-mail address, may see.
"""

import json
from collections.abc import Collection
from hashlib import sha256

from sqlalchemy import Connection, delete, select, union

from earlybell.store.people.grants import Grant, add_grants, read_grants, remove_grants
from earlybell.store.people.other_ids import ids_of
from earlybell.store.people.units import (
    UnitGrant,
    add_unit_grants,
    read_unit_grants,
    remove_unit_grants,
)
from earlybell.store.schema.people import course_tutors
from earlybell.store.schema.site import credentials
from earlybell.store.schema.structure import unit_tutors
from earlybell.store.state.editions import mark_ended
from earlybell.units import Unit

LAUNCHED = "lti:"


def launched_login(platform: str, *identity: str) -> str:
    return f"{LAUNCHED}{platform}:{sha256(json.dumps(identity).encode()).hexdigest()[:20]}"


def is_launched(login: str) -> bool:
    return login.startswith(LAUNCHED)


def give_sight(
    connection: Connection, login: str, course: str, whole: bool, groups: Collection[str] = ()
) -> None:
    """In place of what they had in that course."""
    grants = {Grant(course, "", login)} if whole else set()
    held = {each for each in read_grants(connection, login) if each.course == course}
    remove_grants(connection, held - grants)
    add_grants(connection, grants)
    ids = connection.scalars(ids_of(course, "course")).all()  # A group is under any one of them.
    units = {UnitGrant(login, Unit("group", name, id_)) for name in groups for id_ in ids}
    held_units = {own for own in read_unit_grants(connection, login) if own.unit.course}
    remove_unit_grants(connection, held_units - units)
    add_unit_grants(connection, units)


def launched_into(connection: Connection, platform: str, course: str) -> set[str]:
    """The logins from this platform that see some of the course."""
    each = (
        select(table.c.tutor).where(
            table.c.course == course, table.c.tutor.startswith(f"{LAUNCHED}{platform}:")
        )
        for table in (course_tutors, unit_tutors)
    )
    return set(connection.scalars(union(*each)))


def end_launches(connection: Connection, platform: str) -> None:
    """Their sessions and their sight. What they wrote keeps their names."""
    for table in credentials, course_tutors, unit_tutors:
        connection.execute(delete(table).where(table.c.tutor.startswith(f"{LAUNCHED}{platform}:")))
    for what in "sight", "sessions":
        mark_ended(connection, what)
