"""The course page as one file that needs no server."""

from collections import Counter
from typing import Any, NamedTuple

from earlybell.days import Days
from earlybell.intake.course_status import some
from earlybell.intake.files import Receipt
from earlybell.intake.status import read_status
from earlybell.store.engine.database import Database
from earlybell.store.intake.rejections import KeptAside
from earlybell.store.people.scope import OPERATOR
from earlybell.store.state.checkpoints import Checkpoints
from earlybell.web.classroom import Classroom
from earlybell.web.pages.course import course_values
from earlybell.web.rendering import Times
from earlybell.web.reports.standalone import standalone_page

_LINES_SHOWN = 20  # Of each kind of caveat.
_MAY_NAME_ANYONE = "Not joined", "Could not be read", "Assumed"
_LACKS = {
    "dates": "The course's dates and breaks, so a holiday may look like a silence.",
    "roster": "A list of the class, so a student who never came may be missing.",
    "activity": "Activity, so a student who has stopped coming is not seen.",
    "deadlines": "Due dates, so work shows as missed only once most of the class has a mark.",
    "marks": "Marks, so low ones are not seen.",
}


class Sources(NamedTuple):
    """What a report was made from."""

    files: list[str]
    receipt: Receipt
    rejected: list[KeptAside]


def course_report(
    database: Database,
    days: Days,
    course: str,
    now: float,
    grace: float,
    sources: Sources,
    group: str | None = None,
) -> str:
    room = Classroom(course, days, Checkpoints(database), now, grace)
    with database.reading() as connection:
        values = course_values(
            connection, OPERATOR, course, room, now, only={"group": group} if group else None
        )
    caveats = _caveats(database, course, now, sources, bool(group))
    return standalone_page("report.html", **values, caveats=caveats, times=Times(days, now))


def _caveats(
    database: Database, course: str, now: float, sources: Sources, is_of_a_group: bool
) -> dict[str, Any]:
    """Whoever is sent the file does not see what the command printed."""
    (status,) = (each for each in read_status(database, now).courses if each.course == course)
    reasons = Counter(kept.reason for kept in sources.rejected)
    first = {kept.reason: kept.place for kept in reversed(sources.rejected)}
    unjoined = []
    if status.unmatched:
        unjoined.append(
            "These ids are active, but in no roster or gradebook, so their clicks and marks may "
            f"be under different ids: {some(status.unmatched)}."
        )
    if status.ambiguous_names:
        unjoined.append(f"These names fit more than one person: {some(status.ambiguous_names)}.")
    lines = {
        "Not joined": unjoined,
        "Could not be read": [
            f"{first[reason]}{f' and {count - 1:,} more' * (count > 1)}: {reason}"
            for reason, count in reasons.most_common()
        ],
        "Not in the files": [_LACKS[lack] for lack in status.lacks if lack in _LACKS],
        "Assumed": list(dict.fromkeys(sources.receipt.notes)),
        "Skipped": [f"{count:,} {why}" for why, count in sources.receipt.skipped.most_common()],
    }
    return {
        "files": sources.files,
        "rejected": len(sources.rejected),
        "unjoined": len(status.unmatched) + len(status.ambiguous_names),
        "lists": [
            (title, own[:_LINES_SHOWN], len(own[_LINES_SHOWN:]))
            for title, own in lines.items()
            if own and not (is_of_a_group and title in _MAY_NAME_ANYONE)
        ],
    }
