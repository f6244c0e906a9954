"""Course dates, breaks, assessments and each student's own due dates."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date, datetime
from typing import NamedTuple

from earlybell.events import Assessment, Break, CourseDates
from earlybell.producers.chunks import Chunk
from earlybell.producers.formats.tables.columns import OTHER_COURSE_IDS, OTHER_IDS
from earlybell.producers.formats.tables.marking import Marking
from earlybell.producers.formats.tables.placing import DEPARTMENT_FIELDS, place_course
from earlybell.producers.formats.tables.table import Row, Table, flag, several
from earlybell.producers.identity.directory import OUTSET
from earlybell.producers.memory import Memory, Topic
from earlybell.producers.parsing.ids import LONGEST_ID, course_id
from earlybell.producers.snapshots import Snapshots

_MOST_BREAKS = 200
_OF_ONE_RUN = (
    *(Topic.ENROLMENT, Topic.MARK, Topic.TOTAL, Topic.DUE, Topic.OUTCOME, Topic.NAME),
    *(Topic.SUSPENDED, Topic.FORMER_STAFF, Topic.GROUPED),
)


class _Plan(NamedTuple):
    """A row of a table of assessments or extensions."""

    line: int
    due: datetime | None
    weight: float | None
    out_of: float | None
    optional: bool
    offline: bool
    exempt: bool
    is_of_group: bool


def course_dates(snapshots: Snapshots, course: str, start: date, end: date | None) -> CourseDates:
    """With the campus's breaks and its own."""
    memory = snapshots.memory
    checked = CourseDates(id=course, time=OUTSET, course=course, start=start, end=end)
    known, ended = snapshots.dates(course)
    if ended and start > ended:  # A new run, whose students and marks are all new.
        snapshots.renewed.add(course)
        for topic in _OF_ONE_RUN:
            for student, item in list(memory.shelf(topic, course)):
                memory.drop(topic, course, student, item)
    spans = sorted(
        (first, last)
        for owner in ("", course)
        for (_, first), (last, _) in memory.shelf(Topic.BREAKS, owner).items()
        if last >= str(start) and first <= str(end or date.max)
    )[:_MOST_BREAKS]
    value = f"{checked.start}/{checked.end or ''}/{spans}"
    head = snapshots.state(Topic.DATES, course, "", "", value, None if known else OUTSET)
    breaks = tuple(Break(date.fromisoformat(a), date.fromisoformat(b)) for a, b in spans)
    return CourseDates(**head, start=start, end=end, breaks=breaks)


def read_courses(table: Table) -> Chunk:
    names, taken = table.sheet.names, table.fields.values()
    ids = [
        at
        for at, name in enumerate(names)
        if at not in taken and (OTHER_IDS.fullmatch(name) or OTHER_COURSE_IDS.fullmatch(name))
    ]

    def read(row: Row) -> None:
        course = course_id(row["course"]) if "course" in table.fields else table.only_course
        start, end = table.first_day(row["start"]), table.day(row["end"])
        if others := [course_id(id_) for at in ids for id_ in several(row[at])]:
            table.directory.enlist_course(course, others)
        if row is latest[row["course"]]:
            place_course(table, row, course, DEPARTMENT_FIELDS)
        course = table.directory.course(course)
        if title := row["title"] or row["name"]:
            table.directory.memory.contacts.titles[course] = title
        if start:
            known, _ = table.snapshots.dates(course)
            if row is latest[row["course"]] or not known or start >= known:
                table.add(course_dates(table.snapshots, course, start, end))
        elif not (others or title or table.fields.keys() & DEPARTMENT_FIELDS):
            raise ValueError("it has no start date")

    # A course may be listed for several terms. Those before the one that we know are history.
    table.rows = sorted(table.rows, key=lambda row: _start_of(table, row))
    latest = {row["course"]: row for row in table.rows}
    table.each(read)
    return table.out.take()


def _start_of(table: Table, row: Row) -> date:
    try:
        return table.first_day(row["start"]) or date.min
    except ValueError:
        return date.min


def replace_breaks(memory: Memory, owner: str, breaks: list[Break]) -> None:
    """A calendar replaces the breaks in the span of time that it covers. No owner is the campus."""
    first, last = min(str(each.start) for each in breaks), max(str(each.end) for each in breaks)
    for (_, began), (ended, _) in list(memory.shelf(Topic.BREAKS, owner).items()):
        if ended >= first and began <= last:
            memory.drop(Topic.BREAKS, owner, "", began)
    for pause in sorted(breaks, key=lambda each: each.end):
        memory.put(Topic.BREAKS, owner, "", str(pause.start), str(pause.end))


def dates_again(snapshots: Snapshots, courses: Iterable[str]) -> list[CourseDates]:
    """With the breaks as they are now."""
    dated = ((course, *snapshots.dates(course)) for course in sorted(courses))
    return [course_dates(snapshots, course, start, end) for course, start, end in dated if start]


def read_breaks(table: Table) -> Chunk:
    snapshots, memory = table.snapshots, table.directory.memory
    spans: defaultdict[str, list[Break]] = defaultdict(list)

    def read(row: Row) -> None:
        if not (start := table.first_day(row["start"])):
            raise ValueError("it has no start date")
        pause = Break(start, table.day(row["end"]) or start)
        spans[table.course(row) if row["course"] else ""].append(pause)

    table.each(read)
    for owner, breaks in spans.items():
        replace_breaks(memory, owner, breaks)
    for dates in dates_again(snapshots, memory.courses_with(Topic.DATES) if "" in spans else spans):
        table.add(dates)
    count = sum(map(len, spans.values()))
    table.note(f"read as {count:,} breaks, which hold for courses whose dates a table gives.")
    return table.out.take()


def assessment_of(table: Table, row: Row, course: str) -> str:
    name, title = row["assessment"][:LONGEST_ID], row["title"][:LONGEST_ID]
    if not name:
        raise ValueError("it names no assessment")
    return table.snapshots.titles.of_table(course, name, title)


def read_assessments(table: Table) -> Chunk:
    """A row with a student gives their own due date, or exempts them."""
    snapshots, has = table.snapshots, table.fields.keys()
    is_of_extensions = bool(has & {"student", "email"}) and "weight" not in has
    plans: dict[tuple[str, str | None, str], _Plan] = {}
    keys: dict[int, tuple[str, str | None, str]] = {}  # By line.

    def gather(row: Row) -> None:
        course = table.course(row)
        name = assessment_of(table, row, course)
        # In a table of extensions, a row that has lost its student must not move the class's date.
        is_own = row["student"] or row["email"] or is_of_extensions
        key, plan = (course, table.student(row) if is_own else None, name), _plan_in(table, row)
        keys[row.line] = key
        plans[key] = max(plan, plans.get(key, plan), key=_precedence)

    def read(row: Row) -> None:
        course, student, name = key = keys[row.line]
        line, due, weight, out_of, optional, offline, exempt, _ = plans[key]
        if line != row.line:
            if student is None and table.deadline(row["due"]) != due:
                raise ValueError(
                    f'line {line} gives "{row["assessment"][:40]}" a later due date. If they are '
                    "two assessments, give each its own id, and the name in a column `title`"
                )
            return
        if out_of:
            Marking(table, course, name).learn_maximum(out_of)
        value = f"{due and due.timestamp()} {weight} {optional} {offline} {exempt}"
        head = snapshots.state(
            Topic.DUE, course, student or "", name, value, snapshots.outset(course)
        )
        table.add(
            Assessment(
                **head,
                assessment=name,
                student=student,
                due=due,
                weight=1.0 if weight is None else weight,
                optional=optional,
                offline=offline,
                exempt=exempt,
            )
        )

    table.each(gather)
    table.rows = [row for row in table.rows if row.line in keys]
    table.each(read)
    return table.out.take()


def _plan_in(table: Table, row: Row) -> _Plan:
    weight, out_of = table.number(row["weight"]), table.number(row["out_of"])
    if weight is not None and not 0 <= weight <= 1e6:
        raise ValueError("the weight is not between 0 and 1,000,000")
    optional, offline, exempt = (flag(row[each]) for each in ("optional", "offline", "exempt"))
    due = table.deadline(row["due"])
    return _Plan(row.line, due, weight, out_of, optional, offline, exempt, bool(row["group"]))


def _precedence(plan: _Plan) -> tuple[bool, bool, datetime]:
    """Of several rows for one piece of work, a student's own beats a group's; then the kindest."""
    return not plan.is_of_group, plan.exempt, plan.due or OUTSET
