"""Who is in which department, programme, year and group, and who has access to each."""

from collections.abc import Collection, Iterable, Mapping
from functools import cache
from typing import NamedTuple

from sqlalchemy import Connection, Table, bindparam, delete, select

from earlybell.store.engine.database import put
from earlybell.store.engine.portable import among, fits_a_key
from earlybell.store.people.grants import Grant
from earlybell.store.people.reach import is_in_unit, is_of_year
from earlybell.store.schema.structure import placements, unit_tutors
from earlybell.store.state.editions import mark_ended
from earlybell.store.state.identities import alias_names
from earlybell.units import Kind, Place, Unit, compared, with_parents


class UnitGrant(NamedTuple):
    tutor: str
    unit: Unit


class Moves(NamedTuple):
    """Rows of `placements`."""

    added: set[tuple[str, ...]]
    removed: set[tuple[str, ...]]


def place(connection: Connection, places: Mapping[Place, Collection[str]]) -> Moves:
    """Each place is from now on in these units of its kind, and in no others."""
    if not places:
        return Moves(set(), set())
    spelling = Spelling(connection)

    @cache
    def spelt(kind: Kind, given: str, course: str) -> list[str]:
        names = with_parents(given) if kind == "department" else [given]
        return [spelling.of(Unit(kind, name, course)).name for name in names]

    wanted: set[tuple[str, ...]] = {
        (kind, name, course, student)
        for (kind, course, student), names in places.items()
        for given in sorted(names)
        for name in spelt(kind, given, course if kind == "group" else "")
    }
    held = _rows_of(connection, places)
    moves = Moves(set(filter(fits_a_key, wanted - held)), held - wanted)
    put(connection, placements, sorted(moves.added), replace=False)
    delete_rows(connection, placements, moves.removed)
    return moves


class Spelling:
    """Letter case does not count in a unit's name. The first spelling stays."""

    def __init__(self, connection: Connection) -> None:
        units = *known_units(connection), *(each.unit for each in read_unit_grants(connection))
        self._names = {self._key(unit): unit.name for unit in units}

    def of(self, unit: Unit) -> Unit:
        return unit._replace(name=self._names.setdefault(self._key(unit), unit.name))

    def _key(self, unit: Unit) -> tuple[str, ...]:
        return unit.kind, compared(unit.name), unit.course


def read_unit_grants(
    connection: Connection, tutor: str | None = None, by_roster: bool | None = None
) -> set[UnitGrant]:
    query = select(*unit_tutors.primary_key)
    if tutor:
        query = query.where(unit_tutors.c.tutor == tutor)
    if by_roster is not None:
        query = query.where(unit_tutors.c.by_roster == by_roster)
    return {UnitGrant(login, Unit(*unit)) for login, *unit in connection.execute(query)}


def add_unit_grants(
    connection: Connection, grants: Iterable[UnitGrant], by_roster: bool = False
) -> None:
    """One that is given by hand stays so when a roster gives it too."""
    rows = [(tutor, *unit, by_roster) for tutor, unit in grants]
    put(connection, unit_tutors, rows, replace=not by_roster)


def remove_unit_grants(connection: Connection, grants: Iterable[UnitGrant]) -> None:
    delete_rows(connection, unit_tutors, {(tutor, *unit) for tutor, unit in grants})


def given_by_units(connection: Connection) -> set[Grant]:
    """What the grants of units come to now, as grants of courses and students."""
    own = placements.c
    query = select(own.course, own.student, unit_tutors.c.tutor).where(
        is_in_unit(unit_tutors), is_of_year(unit_tutors.c.year, own.student)
    )
    return set(map(Grant._make, connection.execute(query)))


def known_units(connection: Connection) -> list[Unit]:
    """Each unit that has something in it."""
    own = placements.c
    named = select(own.kind, own.name).where(own.kind != "group").distinct()
    groups = select(own.kind, own.name, own.course).where(own.kind == "group").distinct()
    return sorted(Unit(*row) for query in (named, groups) for row in connection.execute(query))


def _rows_of(connection: Connection, places: Collection[Place]) -> set[tuple[str, ...]]:
    """Those that are about these places, under any of their ids."""
    courses, students = (_last_names(alias_names(connection, of)) for of in ("course", "student"))

    def listed(kind: str, course: str, student: str) -> tuple[str, str, str]:
        return kind, courses.get(course, course), students.get(student, student)

    wanted = {listed(*each) for each in places}
    ids = {student for _, _, student in wanted}
    ids |= {id_ for id_, name in students.items() if name in ids}
    rows = connection.execute(select(placements).where(among(placements.c.student, ids))).all()
    return {
        (kind, name, course, student)
        for kind, name, course, student in rows
        if listed(kind, course, student) in wanted
    }


def _last_names(names: Mapping[str, str]) -> dict[str, str]:
    """An id may stand for one that has since been renamed."""
    found = {}
    for id_, name in names.items():
        passed, last = {id_}, name
        while last in names and last not in passed:
            passed.add(last)
            last = names[last]
        found[id_] = last
    return found


def delete_rows(connection: Connection, table: Table, keys: Collection[tuple[str, ...]]) -> None:
    if keys:
        names = [column.name for column in table.primary_key]
        one = delete(table).where(*(table.c[name] == bindparam(name) for name in names))
        connection.execute(one, [dict(zip(names, key, strict=True)) for key in keys])
        mark_ended(connection, "sight")
