"""Moves events and cases between courses when their ids are joined, or parted again."""

from collections.abc import Collection, Iterable, Iterator
from itertools import groupby
from operator import itemgetter

from earlybell.events import AnyEvent, close
from earlybell.identities import Identities
from earlybell.log.messages import CLOCK_SOURCE, FILE_SOURCE, MOVED_FROM, UNNAMED_SOURCE
from earlybell.store.state.records import JOINED, Erasure, Parting
from earlybell.streams.core.alerts.opening import alert_id
from earlybell.streams.core.course import Course
from earlybell.streams.core.history.amending import erase, remove_under, retell
from earlybell.streams.core.loaded_courses import LoadedCourses

Moves = Iterator[tuple[str, list[AnyEvent]]]  # (source, events) for the course that takes them.
HandedCase = tuple[str, str, bool]  # As in `Close.cases`.


def must_move(name: str, other_ids: Collection[str], identities: Identities) -> bool:
    """Whether any of a course's events belong to another, by the aliases as they are now."""
    return any(identities.name_of("course", id_) != name for id_ in (name, *other_ids))


def follow_aliases(course: Course, loaded: LoadedCourses, now: float) -> Moves:
    identities = loaded.archive.identities
    listed = identities.name_of("course", course.name)
    homes = {id_: identities.name_of("course", id_) for id_ in course.history.other_ids}
    for heir in sorted({*homes.values()} - {listed}):
        yield from _part(course, heir, {id_ for id_ in homes if homes[id_] == heir}, loaded, now)
    if listed != course.name and course.name in loaded.courses:
        yield from _by_source(course, retell(course.history))
        yield from _hand_over(course, listed, _open_cases(course), now, course.name)
        loaded.remove(course.name, heir=listed)


def _part(course: Course, heir: str, ids: set[str], loaded: LoadedCourses, now: float) -> Moves:
    history, pending, names = course.history, loaded.pending, course.history.students.names
    yield from _by_source(course, (each for each in retell(history) if each[1].course in ids))
    rows = remove_under(history, ids)
    students = {names[row] for row in rows}
    # An alert's id comes from its course, so it tells which were raised before the join.
    cases = {
        case: student
        for case, student, day in _cases_of(course.name, loaded)
        if student in students or any(case == alert_id(id_, student, day) for id_ in {heir, *ids})
    }
    still_open = [row for row, case in course.head.caseload.cases.items() if case.id in cases]
    handed = [each for each in _open_cases(course) if each[0] in cases]
    handed += [(case, cases[case], True) for case in sorted(_take_closed_by_join(cases, loaded))]
    yield from _hand_over(course, heir, handed, now)
    pending.partings.append(Parting(course.name, heir, sorted(cases), sorted(students)))
    if not any(ledger_day.size for ledger_day in history.ledger.every_day()):
        loaded.remove(course.name, heir)
        return
    pending.erasures.append(Erasure(course.name, rows, sorted(students)))
    course.head.caseload.drop([*rows, *still_open])
    erase(history, rows)
    course.all_changed = True
    loaded.changed(course)


def _open_cases(course: Course) -> list[HandedCase]:
    names, cases = course.history.students.names, course.head.caseload.cases
    return [(case.id, names[row], case.announced) for row, case in cases.items()]


def _take_closed_by_join(cases: Collection[str], loaded: LoadedCourses) -> set[str]:
    """Those that were closed only because their student had a case in both courses."""
    pending = loaded.pending
    unsaved = {each.id for each in pending.closures if each.why == JOINED and each.id in cases}
    pending.closures = [each for each in pending.closures if each.id not in unsaved]
    return unsaved | loaded.archive.closed_by_join(cases)


def _cases_of(name: str, loaded: LoadedCourses) -> list[tuple[str, str, int]]:
    """The id, student and day of each, as they will be once all is stored."""
    pending, homes = loaded.pending, {name}
    for removal in reversed(pending.removals):
        if removal.heir in homes:
            homes.add(removal.course)
    cases = [case for home in homes for case in loaded.archive.cases_of(home)]
    cases += [(each.id, each.student, each.day) for each in pending.alerts if each.course == name]
    renamed = dict(pending.renamed)
    return [(id_, renamed.get(id_, student), day) for id_, student, day in cases]


def _by_source(course: Course, told: Iterable[tuple[str, AnyEvent]]) -> Moves:
    unknown = UNNAMED_SOURCE if course.head.live else FILE_SOURCE
    for source, own in groupby(sorted(told, key=itemgetter(0)), itemgetter(0)):
        yield MOVED_FROM + (source or unknown), [event for _, event in own]


def _hand_over(
    course: Course, heir: str, cases: list[HandedCase], now: float, follows: str | None = None
) -> Moves:
    """The heir takes the clock and these cases, so that it raises none of them again.

    Like the events, they go wherever the id that they follow leads by the time that they arrive.
    """
    if course.head.closed:
        record = close(heir, course.head.closed, now)
        record.cases, record.came_as = tuple(cases), follows
        yield CLOCK_SOURCE, [record]
