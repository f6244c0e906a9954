"""Brings units, and the grants of groups, into line with what files say."""

from collections import Counter, defaultdict
from functools import cache

from sqlalchemy import Connection

from earlybell.intake.access_changes import Change
from earlybell.producers.identity.directory import Directory
from earlybell.producers.memory import Memory
from earlybell.store.people.units import Moves, UnitGrant, place, read_unit_grants
from earlybell.store.state.identities import read_forgotten
from earlybell.units import Unit
from earlybell.words import plural


def apply_places(connection: Connection, memory: Memory) -> list[Change]:
    """Returns what those who have a unit gain and lose by it."""
    if not memory.places:
        return []
    gone, listed = read_forgotten(connection), cache(Directory(memory, 0).student)
    is_gone = cache(lambda id_: bool(id_) and (id_ in gone or listed(id_) in gone))
    places = {at: names for at, names in memory.places.items() if not is_gone(at.student)}
    moves, memory.places = place(connection, places), {}
    return _changes_by(moves, read_unit_grants(connection))


def _changes_by(moves: Moves, grants: set[UnitGrant]) -> list[Change]:
    holders = defaultdict(set)
    for tutor, unit in grants:
        holders[unit._replace(year="")].add(tutor)
        if unit.year:
            holders[Unit("year", unit.year)].add(tutor)
    changes = []
    for verb, rows in ("leave", moves.removed), ("join", moves.added):
        counts = Counter(
            ((kind, name, course if kind == "group" else ""), _noun(course, student))
            for kind, name, course, student in rows
        )
        for unit, tutors in sorted(holders.items()):
            for noun in "course", "student", "enrolment":
                if count := counts[unit[:3], noun]:
                    words = f"has {unit}, which {plural(count, noun)} {verb}{'s' * (count == 1)}"
                    changes += [Change(tutor, words) for tutor in sorted(tutors)]
    return changes


def _noun(course: str, student: str) -> str:
    return "enrolment" if course and student else "course" if course else "student"
