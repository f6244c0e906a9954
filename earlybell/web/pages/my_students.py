"""Everyone whom the viewer may see, a row a person: searched, filtered, sorted and exported."""

from collections import defaultdict
from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from earlybell.days import iso
from earlybell.folding import folded
from earlybell.store.cases import persons
from earlybell.store.cases.bands import read_bands
from earlybell.store.cases.enrolments import Enrolment, find_enrolments
from earlybell.store.cases.persons import CURRENT_DAYS, Person
from earlybell.store.cases.present_reasons import reasons_by_kind
from earlybell.store.engine.portable import among
from earlybell.store.people.directory import directory
from earlybell.store.people.scope import Viewer
from earlybell.store.schema.core import standings
from earlybell.store.state.records import SILENCES
from earlybell.web.context import Site, TheSite
from earlybell.web.guard import Tutor
from earlybell.web.rendering import PAGE_ROWS, called, csv_file, last_page, page, to_page
from earlybell.web.search import matching

router = APIRouter()
_CSV_FIELDS = (
    *("student", "name", "email", "band", "as_of", "current_courses", "silent_in"),
    *("active_elsewhere", "last_active", "last_contact", "courses"),
)
_STATUS_WORDS = {"alert": "open case", "watch": "watch list", "withdrawn": "withdrawn"}


class Choice(BaseModel):
    q: str = Field(default="", max_length=300, pattern=r"^[^\x00]*$")
    band: Literal["", "high", "raised", "low"] = ""
    only: Literal["", "alert", "watch", "all-silent", "part-silent", "uncontacted"] = ""
    order: Literal["", "name", "active", "contact"] = ""  # By risk, if none is given.
    at: int = Field(default=1, ge=1, le=1_000_000)


class Row(NamedTuple):
    person: Person
    name: str | None
    email: str | None
    band: str | None
    contacted: int | None  # The last day.
    courses: list[tuple[str, list[str]]]  # Each title, with what stands out there.


@router.get("/students")
def show_students(
    request: Request, site: TheSite, viewer: Tutor, choice: Annotated[Choice, Query()]
) -> Response:
    on_page = slice((choice.at - 1) * PAGE_ROWS, choice.at * PAGE_ROWS)
    found, rows = _rows(site, viewer, choice, on_page)
    if choice.at > last_page(found):
        return to_page(request, at=last_page(found))
    site.log_viewing(viewer, "list of students", [row.person.student for row in rows])
    return page(request, "my_students.html", choice=choice, found=found, rows=rows)


@router.get("/students.csv")
def export_students(site: TheSite, viewer: Tutor, choice: Annotated[Choice, Query()]) -> Response:
    _, rows = _rows(site, viewer, choice, slice(None))
    site.log_viewing(viewer, "CSV export", [row.person.student for row in rows])
    return csv_file("students", _CSV_FIELDS, map(_record, rows))


def _rows(site: Site, viewer: Viewer, choice: Choice, part: slice) -> tuple[int, list[Row]]:
    """How many people the choice finds, and the rows of some of them."""
    with site.database.reading() as connection:
        contacts, bands = persons.last_contacts(connection, viewer), read_bands(connection)
        found = _chosen(connection, viewer, choice, contacts)
        shown, enrolments = found[part], defaultdict(list)
        theirs = among(standings.c.student, (each.student for each in shown))
        for own in find_enrolments(connection, viewer, theirs):
            enrolments[own.student].append(own)
    return len(found), [
        Row(
            each,
            next((own.name for own in enrolments[each.student] if own.name), None),
            next((own.email for own in enrolments[each.student] if own.email), None),
            None if each.risk is None else bands.of(each.risk),
            site.days.of(contacts[each.student]) if each.student in contacts else None,
            [(own.title, _remarks(own, each)) for own in enrolments[each.student]],
        )
        for each in shown
    ]


def _chosen(
    connection: Connection, viewer: Viewer, choice: Choice, contacts: dict[str, float]
) -> list[Person]:
    text, narrowed = choice.q.strip(), []
    listings = directory(connection, viewer) if text or choice.order == "name" else []
    if text:
        narrowed.append(matching(connection, listings, text))
    if choice.only == "alert" or choice.only == "watch":
        narrowed.append(persons.students_with(connection, viewer, choice.only))
    conditions = (among(standings.c.student, students) for students in narrowed)
    found = persons.find_persons(connection, viewer, *conditions)

    filters: dict[str, Callable[[Person], bool]] = {
        "all-silent": lambda own: own.silence == "all-silent",
        "part-silent": lambda own: own.silence == "part-silent",
        "uncontacted": lambda own: own.student not in contacts,
    }
    if choice.only in filters:
        found = [*filter(filters[choice.only], found)]
    if choice.band:
        band_of = read_bands(connection).of
        found = [own for own in found if own.risk is not None and band_of(own.risk) == choice.band]

    listed = {own.student: (own.student, own.name, own.email) for own in listings}
    orders: dict[str, Callable[[Person], Any]] = {
        "name": lambda own: folded(called(*listed[own.student])),
        "active": lambda own: own.last_active or 0,
        "contact": lambda own: contacts.get(own.student, 0),
    }
    found.sort(key=lambda own: (1 if own.risk is None else -own.risk, own.student))
    return sorted(found, key=orders[choice.order]) if choice.order else found


def _remarks(own: Enrolment, person: Person) -> list[str]:
    status = [_STATUS_WORDS[own.status]] if own.status in _STATUS_WORDS else []
    if not own.enrolled:
        return status
    if own.as_of < (person.as_of or 0) - CURRENT_DAYS:
        return [*status, "past"]
    kinds = reasons_by_kind(own.stored_reasons)
    is_silent = any(kind in kinds for kind in SILENCES)
    return [*status, *["silent"] * is_silent, *["missed work"] * ("missed_work" in kinds)]


def _record(row: Row) -> dict[str, Any]:
    person = row.person
    courses = [title + f" ({', '.join(said)})" * bool(said) for title, said in row.courses]
    values = (
        *(person.student, row.name, row.email, row.band, person.as_of and iso(person.as_of)),
        *(person.courses, person.silent, person.silence and person.silence == "part-silent"),
        *(person.last_active and iso(person.last_active), row.contacted and iso(row.contacted)),
        courses,
    )
    return dict(zip(_CSV_FIELDS, values, strict=True))
