"""Gives and takes away the access that the operator or an administrator names."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from earlybell.errors import EarlybellError
from earlybell.intake.granted import Grantable
from earlybell.intake.named_units import find_units, is_among
from earlybell.store.people.accounts import grant, withdraw
from earlybell.store.people.scope import Viewer
from earlybell.store.people.units import known_units, read_unit_grants
from earlybell.units import Kind


class Asked(NamedTuple):
    """As it was typed."""

    courses: Sequence[str] = ()  # With a group, these only say which courses' it is.
    tutees: Sequence[str] = ()
    units: Mapping[Kind, Sequence[str]] = {}


class UnknownError(EarlybellError):
    pass


def grant_asked(connection: Connection, tutor: str, asked: Asked, ahead: bool = False) -> list[str]:
    """Returns what to tell whoever asked. Only with `ahead` may the store lack what is named."""
    known, present = Grantable(connection), set(known_units(connection))
    (courses, tutees), unknown = known.find(asked.courses, asked.tutees)
    units = find_units(connection, present, asked.units, courses)
    unknown += [str(unit) for unit in units if not is_among(unit, present)]
    if unknown and not (ahead or known.is_empty):
        raise UnknownError(f"Unknown: {', '.join(unknown)}. Nothing was saved.")
    grant(connection, tutor, () if asked.units.get("group") else courses, tutees, units)
    viewer = Viewer(tutor, tutor, admin=False)
    notes = [
        f"{tutor} still has the whole of {course}. Withdraw it, and then give the group again."
        for course in sorted({unit.course for unit in units if unit.course})
        if viewer.has_whole(connection, course)
    ]
    if unknown:
        notes.append(f"Unknown so far, and granted once ingested: {', '.join(unknown)}.")
    return notes


def withdraw_asked(connection: Connection, tutor: str, asked: Asked) -> int:
    """Returns how many were named. If the tutor lacks one, it raises, and the caller rolls back."""
    (courses, tutees), _ = Grantable(connection).find(asked.courses, asked.tutees)
    held = [own.unit for own in read_unit_grants(connection, tutor)]
    units = find_units(connection, held, asked.units, courses)
    courses = [] if asked.units.get("group") else courses
    taken = withdraw(connection, tutor, courses, tutees, units)
    if not taken or taken < len(courses) + len(tutees) + len(units):
        raise EarlybellError(f"Name only a course, tutee or unit that {tutor} has.")
    return taken
