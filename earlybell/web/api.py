"""The JSON API. A token sees what its owner sees."""

from datetime import date, datetime
from typing import Annotated, Any, Generic, Literal, TypeVar

from fastapi import APIRouter, Depends, Query, Request
from pydantic import AwareDatetime, BaseModel, Field
from sqlalchemy import ColumnElement, Connection

from earlybell.store.cases import casework
from earlybell.store.cases.casework import MAX_NOTE, Action, NotVisibleError, find_cases, find_steps
from earlybell.store.cases.enrolment_status import STATUS, Status
from earlybell.store.cases.enrolments import BY_ID, enrolment_records, find_enrolments
from earlybell.store.cases.lifetimes import IS_BY_HAND
from earlybell.store.cases.listings import alert_record
from earlybell.store.cases.referrals import refer
from earlybell.store.people.other_ids import ids_of, student_ids
from earlybell.store.people.scope import Condition, Viewer
from earlybell.store.people.unit_filters import in_units
from earlybell.store.schema.core import cases, standings
from earlybell.store.schema.site import steps
from earlybell.units import KINDS
from earlybell.web.context import Site, TheSite
from earlybell.web.guard import Bearer, Caller, session_holder, token_holder

router = APIRouter(prefix="/api", dependencies=[Depends(token_holder)])
description = APIRouter(prefix="/api", include_in_schema=False)
Band = Literal["low", "raised", "high"]
T = TypeVar("T")


class Enrolment(BaseModel):
    course: str
    student: str
    name: str | None
    status: Status
    band: Band | None
    rank: int | None = Field(description="In the class; 1 is the highest risk.")
    risk: float | None = Field(description="Null while the starter model serves, or if withdrawn.")
    activity: int
    last_active: date | None = Field(description="Null if none, or if it is dated in the future.")
    as_of: date
    model: str
    attendance: float | None = Field(description="From 0 to 1. Null if they are on no register.")
    work_owed: int | None = Field(description="How many pieces of work they have missed.")
    next_due: date | None
    next_deadline: float | None = Field(description="The chance of missing it; 0 once it is in.")
    next_deadline_at_risk: bool


class Alert(BaseModel):
    id: str
    course: str
    student: str
    time: datetime
    risk: float = Field(description="From a `starter` model this ranks, and is no probability.")
    band: Band
    kind: str
    reasons: list[str]
    model: str


class Step(BaseModel):
    time: datetime
    tutor: str
    action: Action
    detail: str | None
    note: str


class Case(Alert):
    status: Literal["open", "closed"]
    reasons: list[str] = Field(description="Those that hold now. Once it is closed, the first.")
    first_reasons: list[str] = Field(description="Those of its alert.")
    worsened: datetime | None = Field(description="When it last got clearly worse.")
    worsened_because: str | None
    came_back: bool = Field(description="It has got worse, and no contact has been noted since.")
    closed: datetime | None
    closed_because: str | None
    assignee: str | None
    contacted: datetime | None
    snoozed_until: date | None
    steps: list[Step]


class Student(BaseModel):
    student: str
    name: str | None
    email: str | None
    enrolments: list[Enrolment]
    cases: list[Case]


class NewStep(BaseModel, extra="forbid"):
    action: Action
    note: str = Field("", max_length=MAX_NOTE)
    assignee: str | None = Field(None, description="For `assign`: a login, or null for nobody.")
    until: date | None = Field(None, description="For `snooze`.")
    team: str | None = Field(None, description="For `refer` and `team note`.")


class Listing(BaseModel, Generic[T]):
    items: list[T]
    next_offset: int | None = Field(description="Null on the last page.")


class Choice(BaseModel, extra="forbid"):
    course: str | None = None
    student: str | None = None
    department: str = ""
    programme: str = ""
    year: str = ""
    group: str = ""
    limit: int = Field(100, ge=1, le=1000)
    offset: int = Field(0, ge=0, le=10**9)

    def conditions(
        self, course: ColumnElement[str], student: ColumnElement[str]
    ) -> list[Condition]:
        chosen = [] if self.course is None else [course == self.course]
        chosen += in_units({kind: getattr(self, kind) for kind in KINDS}, course, student)
        return chosen + ([] if self.student is None else [student.in_(ids_of(self.student))])

    def listing(self, site: Site, viewer: Viewer, found: list[dict[str, Any]]) -> dict[str, Any]:
        """`found` holds one more than the limit, if there is more."""
        items = found[: self.limit]
        site.log_viewing(viewer, "API", [item["student"] for item in items])
        more = len(found) > self.limit
        return {"items": items, "next_offset": self.offset + self.limit if more else None}


class StudentChoice(Choice):
    status: Status | None = None


class CaseChoice(Choice):
    status: Literal["open", "closed"] | None = None
    since: AwareDatetime | None = Field(None, description="Only those raised at or after this.")

    def find(self, connection: Connection, viewer: Viewer, *more: Condition) -> list[casework.Case]:
        chosen = [*self.conditions(cases.c.course, cases.c.student), *more]
        if self.status:
            is_open = cases.c.closed.is_(None)
            chosen.append(is_open if self.status == "open" else ~is_open)
        if self.since:
            chosen.append(cases.c.time >= self.since.timestamp())
        return find_cases(
            connection,
            viewer,
            *chosen,
            limit=self.limit + 1,
            offset=self.offset,
            with_referred=True,
        )


@description.get("/openapi.json")
def openapi(request: Request, site: TheSite, bearer: Bearer) -> Any:
    if not session_holder(request, site):
        token_holder(site, bearer)
    return request.app.openapi()


@router.get("/students", response_model=Listing[Enrolment])
def list_students(site: TheSite, viewer: Caller, choice: Annotated[StudentChoice, Query()]) -> Any:
    """Enrolments, by course and student."""
    chosen = choice.conditions(*BY_ID) + ([STATUS.in_([choice.status])] if choice.status else [])
    with site.database.reading() as connection:
        found = find_enrolments(
            connection, viewer, *chosen, order=BY_ID, limit=choice.limit + 1, offset=choice.offset
        )
        records = enrolment_records(connection, found, site.today)
    return choice.listing(site, viewer, records)


@router.get("/students/{student:path}", response_model=Student)
def read_student(site: TheSite, viewer: Caller, student: str) -> Any:
    """One person, with their enrolments and cases."""
    with site.database.reading() as connection:
        ids = student_ids(connection, student)
        if not (own := find_enrolments(connection, viewer, standings.c.student.in_(ids))):
            raise NotVisibleError
        found = find_cases(connection, viewer, cases.c.student.in_(ids))
        person = own[0]._asdict() | {
            "enrolments": enrolment_records(connection, own, site.today),
            "cases": _case_records(site, connection, viewer, found),
        }
    site.log_viewing(viewer, "API", [own[0].student])
    return person


@router.get("/alerts", response_model=Listing[Alert])
def list_alerts(site: TheSite, viewer: Caller, choice: Annotated[CaseChoice, Query()]) -> Any:
    """Alerts as they were raised, oldest first."""
    with site.database.reading() as connection:
        found = choice.find(connection, viewer, ~IS_BY_HAND)
    return choice.listing(site, viewer, [alert_record(case, site.days) for case in found])


@router.get("/cases", response_model=Listing[Case])
def list_cases(site: TheSite, viewer: Caller, choice: Annotated[CaseChoice, Query()]) -> Any:
    """Alerts with their present reasons and what has been done about them, oldest first."""
    with site.database.reading() as connection:
        records = _case_records(site, connection, viewer, choice.find(connection, viewer))
    return choice.listing(site, viewer, records)


@router.get("/cases/{case}", response_model=Case)
def read_case(site: TheSite, viewer: Caller, case: str) -> Any:
    """A case has the id of its alert."""
    with site.database.reading() as connection:
        if not (found := find_cases(connection, viewer, cases.c.id == case, with_referred=True)):
            raise NotVisibleError
        (record,) = _case_records(site, connection, viewer, found)
    site.log_viewing(viewer, "API", [record["student"]])
    return record


@router.post("/cases/{case}/steps", response_model=Case)
def take_step(site: TheSite, viewer: Caller, case: str, step: NewStep) -> Any:
    """Add a note, record a contact, or assign, snooze, refer or close the case."""
    with site.database.writing() as connection:
        taken = casework.Step(**step.model_dump())
        if step.action is Action.REFER:
            refer(connection, viewer, case, step.team, step.note, site.clock())
        else:
            casework.act_on_cases(connection, viewer, [case], taken, site.clock(), site.today)
    return read_case(site, viewer, case)


def _case_records(
    site: Site, connection: Connection, viewer: Viewer, found: list[casework.Case]
) -> list[dict[str, Any]]:
    records: dict[str, dict[str, Any]] = {
        case.id: alert_record(case, site.days)
        | {
            "reasons": case.reasons,
            "first_reasons": case.first_reasons,
            "worsened": case.worsened and site.days.moment(int(case.worsened)),
            "worsened_because": case.worsened_because,
            "came_back": bool(case.came_back),
            "assignee": case.assignee,
            "contacted": case.contacted and site.days.moment(int(case.contacted)),
            "snoozed_until": case.snoozed_until and date.fromordinal(case.snoozed_until),
            "steps": [],
        }
        for case in found
    }
    for step in find_steps(connection, viewer, steps.c.alert.in_(records)):
        when = site.days.moment(int(step.time))
        records[step.alert]["steps"].append(step._asdict() | {"time": when})
    return list(records.values())
