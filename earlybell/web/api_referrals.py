"""The part of the JSON API for cases that are opened by hand, and for referrals."""

from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Path, Query
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from earlybell.store.cases import casework
from earlybell.store.cases.casework import MAX_NOTE, Action
from earlybell.store.cases.concerns import open_by_hand
from earlybell.store.cases.referrals import MAX_ID, act_on_referral, find_referral, find_referrals
from earlybell.store.cases.referrals import Referral as Stored
from earlybell.store.people.scope import Viewer
from earlybell.store.schema.core import cases
from earlybell.store.schema.referrals import TEAM_ACTIONS
from earlybell.store.schema.site import steps
from earlybell.web.api import Case, Choice, Listing, Step, read_case
from earlybell.web.context import Site, TheSite
from earlybell.web.guard import Caller, token_holder

router = APIRouter(prefix="/api", dependencies=[Depends(token_holder)])
Status = Literal["waiting", "taken up", "closed", "withdrawn"]


class NewCase(BaseModel, extra="forbid"):
    course: str
    student: str
    note: str = Field(max_length=MAX_NOTE, description="What the concern is.")


class Referral(BaseModel):
    id: int
    case: str
    course: str
    student: str
    name: str | None
    team: str
    status: Status
    tutor: str = Field(description="Who referred it.")
    time: datetime
    taken: datetime | None
    taken_by: str | None
    closed: datetime | None
    steps: list[Step] = Field(description="What was written to the team about the case, and by it.")


class ReferralStep(BaseModel, extra="forbid"):
    action: Literal["take up", "reply", "team note", "close referral", "withdraw referral"]
    note: str = Field("", max_length=MAX_NOTE)


class ReferralChoice(Choice):
    status: Status | None = None


@router.post("/cases", response_model=Case, status_code=201)
def open_case(site: TheSite, viewer: Caller, new: NewCase) -> Any:
    """Open a case by hand. Only a person closes it."""
    with site.database.writing() as connection:
        about = new.course, new.student, new.note
        id_ = open_by_hand(connection, viewer, *about, site.clock(), site.today)
    return read_case(site, viewer, id_)


@router.get("/referrals", response_model=Listing[Referral])
def list_referrals(
    site: TheSite, viewer: Caller, choice: Annotated[ReferralChoice, Query()]
) -> Any:
    """Those to your teams and those of your students, oldest first."""
    with site.database.reading() as connection:
        found = find_referrals(
            connection, viewer, *choice.conditions(cases.c.course, cases.c.student)
        )
        found = [each for each in found if choice.status in (None, each.status)]
        records = _records(site, connection, viewer, found[choice.offset :][: choice.limit + 1])
    return choice.listing(site, viewer, records)


@router.post("/referrals/{referral}/steps", response_model=Referral)
def take_referral_step(
    site: TheSite,
    viewer: Caller,
    referral: Annotated[int, Path(ge=0, le=MAX_ID)],
    step: ReferralStep,
) -> Any:
    """Take a referral up, write in it, close it or withdraw it."""
    with site.database.writing() as connection:
        taken = casework.Step(Action(step.action), step.note)
        act_on_referral(connection, viewer, referral, taken, site.clock())
        (record,) = _records(
            site, connection, viewer, [find_referral(connection, viewer, referral)]
        )
    site.log_viewing(viewer, "API", [record["student"]])
    return record


def _records(
    site: Site, connection: Connection, viewer: Viewer, found: list[Stored]
) -> list[dict[str, Any]]:
    def moment(instant: float | None) -> datetime | None:
        return site.days.moment(int(instant)) if instant else None

    theirs = steps.c.alert.in_({each.alert for each in found}), steps.c.action.in_(TEAM_ACTIONS)
    taken = casework.find_steps(connection, viewer, *theirs)
    return [
        each._asdict()
        | {name: moment(getattr(each, name)) for name in ("time", "taken", "closed")}
        | {"case": each.alert, "status": each.status}
        | {
            "steps": [
                step._asdict() | {"time": moment(step.time)}
                for step in taken
                if (step.alert, step.detail) == (each.alert, each.team)
            ]
        }
        for each in found
    ]
