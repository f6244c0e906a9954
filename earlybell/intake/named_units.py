"""Finds the departments, programmes, years and groups that the operator names in a grant."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from sqlalchemy import Connection

from earlybell.errors import EarlybellError
from earlybell.producers.formats.tables.placing import as_one_name, year_in
from earlybell.store.people.other_ids import ids_of
from earlybell.units import WITHIN, Kind, Unit, compared

_MOST_SHOWN = 10


def find_units(
    connection: Connection,
    among: Collection[Unit],
    names: Mapping[Kind, Sequence[str]],
    courses: Sequence[str],
) -> list[Unit]:
    """Each as `among` has it or, failing that, as it was written.

    Groups are those of the `courses`. Years narrow any departments and programmes.
    """
    given = {kind: [*map(as_one_name, own)] for kind, own in names.items()}
    if any("" in own for own in given.values()):
        raise EarlybellError("A department, programme, year or group needs a name.")
    units = [Unit(kind, name) for kind, name, _, _ in set(among) if kind != "group"]
    years = [_one(Unit("year", year_in(name)), units) for name in given.get("year", ())]
    wide = [
        _one(Unit(kind, name), units)
        for kind in ("department", "programme")
        for name in given.get(kind, ())
    ]
    found = [unit._replace(year=year.name) for unit in wide for year in years] or wide or years
    for name in given.get("group", ()):
        found += _groups(connection, name, courses, among)
    return list(dict.fromkeys(found))


def is_among(unit: Unit, known: Collection[Unit]) -> bool:
    return unit._replace(year="") in known and (not unit.year or Unit("year", unit.year) in known)


def _one(wanted: Unit, units: Collection[Unit]) -> Unit:
    """A department may go by the end of its name: "Law" for "Arts / Law"."""
    name = compared(wanted.name)
    of_kind = [each for each in units if each.kind == wanted.kind]
    found = [each for each in of_kind if compared(each.name) == name]
    if not found and wanted.kind == "department":
        found = [each for each in of_kind if compared(each.name).endswith(WITHIN + name)]
    if len(found) > 1:
        raise EarlybellError(f"{wanted.name} could be {_some(e.name for e in found)}. Name one.")
    return found[0] if found else wanted


def _groups(
    connection: Connection, name: str, courses: Sequence[str], among: Collection[Unit]
) -> list[Unit]:
    named = [e for e in among if e.kind == "group" and compared(e.name) == compared(name)]
    if courses:
        found = []
        for course in courses:
            ids = set(connection.scalars(ids_of(course, "course")))
            found += [each for each in named if each.course in ids] or [Unit("group", name, course)]
        return found
    if named := [each for each in named if not each.course] or named:
        if len(named) > 1:
            raise EarlybellError(
                f"There is a group {name} in several courses. "
                f"Name its course: {_some(each.course for each in named)}."
            )
        return named
    return [Unit("group", name)]


def _some(names: Iterable[str]) -> str:
    return " or ".join(f'"{name}"' for name in sorted(names)[:_MOST_SHOWN])
