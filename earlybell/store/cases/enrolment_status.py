"""An enrolment's status, the same in every list, page and export."""

from datetime import date
from typing import Literal

from sqlalchemy import and_, case, exists, true

from earlybell.days import DAY_SECONDS
from earlybell.store.cases.casework import CLOSING, DISMISSALS, ITS_STANDING
from earlybell.store.people.scope import Condition, Viewer
from earlybell.store.schema.core import cases, standings
from earlybell.store.schema.site import handling

REST_DAYS = 14  # After a case closes, the student stays off the watch list this long.
_EPOCH = date(1970, 1, 1).toordinal()

Status = Literal["alert", "watch", "ok", "withdrawn"]
HAS_OPEN_CASE = exists().where(ITS_STANDING, cases.c.closed.is_(None))
_IS_RESTING = exists().where(
    ITS_STANDING,
    cases.c.closed > (standings.c.as_of + 1 - _EPOCH - REST_DAYS) * float(DAY_SECONDS),
)
_later = cases.alias()
# As long as the agents would raise no alert: until the student has recovered.
_IS_DISMISSED = exists().where(
    ITS_STANDING,
    cases.c.closed_because.in_([CLOSING[each] for each in DISMISSALS]),
    ~exists()
    .where(handling.c.alert == cases.c.id, handling.c.lapsed.is_not(None))
    .correlate_except(handling),
    ~exists().where(
        _later.c.course == cases.c.course,
        _later.c.student == cases.c.student,
        _later.c.day > cases.c.day,
    ),
)
IS_WATCHED = and_(standings.c.watch == true(), ~_IS_RESTING, ~_IS_DISMISSED)
STATUS = case(
    (~standings.c.enrolled, "withdrawn"),
    (HAS_OPEN_CASE, "alert"),
    (IS_WATCHED, "watch"),
    else_="ok",
)


def flagged_for(viewer: Viewer) -> Condition:
    """The standings that they see and that the agents have flagged for the watch list."""
    # Inside a CASE, SQLite starts from the few that are flagged, not from all that a head sees.
    is_seen = case((viewer.sees(standings.c.course, standings.c.student), 1)) == 1
    return (standings.c.watch == true()) & is_seen
