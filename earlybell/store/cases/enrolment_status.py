"""An enrolment's status, the same in every list, page and export."""

from datetime import date
from typing import Literal

from sqlalchemy import and_, case, exists, true

from earlybell.days import DAY_SECONDS
from earlybell.store.cases.casework import ITS_STANDING
from earlybell.store.schema.core import cases, standings

DISMISSED_DAYS = 14  # After a case closes, the student stays off the watch list this long.
_EPOCH = date(1970, 1, 1).toordinal()

Status = Literal["alert", "watch", "ok", "withdrawn"]
HAS_OPEN_CASE = exists().where(ITS_STANDING, cases.c.closed.is_(None))
_IS_DISMISSED = exists().where(
    ITS_STANDING,
    cases.c.closed > (standings.c.as_of + 1 - _EPOCH - DISMISSED_DAYS) * float(DAY_SECONDS),
)
IS_WATCHED = and_(standings.c.watch == true(), ~_IS_DISMISSED)
STATUS = case(
    (~standings.c.enrolled, "withdrawn"),
    (HAS_OPEN_CASE, "alert"),
    (IS_WATCHED, "watch"),
    else_="ok",
)
