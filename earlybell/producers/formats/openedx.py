"""Open edX tracking events, as they are on disk and as they are inside the platform."""

from contextlib import suppress
from datetime import UTC
from typing import Any

import msgspec

from earlybell.events import UNREADABLE, Staff
from earlybell.producers.chunks import Sighting, Skip
from earlybell.producers.formats.translation import (
    BY_STAFF,
    NO_COURSE,
    NOBODY,
    Translation,
    part,
    share,
)
from earlybell.producers.parsing.ids import course_id, digest, person_id, text_of

_SCORES = (
    ("grade", "max_grade"),
    ("weighted_earned", "weighted_possible"),
    ("weighted_graded_earned", "weighted_graded_possible"),
)
_RESOURCES = ("problem_id", "block_id", "exam_content_id", "id")

Json = dict[str, Any]


def read_tracking_event(event: Json, out: Translation) -> None:
    name = text_of(event.get("event_type") or event.get("name"))
    if not name:
        raise Skip("of no kind")
    meaning = out.meaning("openedx", name)
    context, details = part(event, "context"), _details(event.get("event") or event.get("data"))
    course = text_of(details.get("course_id") or context.get("course_id"))
    if not course:
        raise Skip(NO_COURSE)
    course = course_id(course, out.prefix)

    actor = text_of(context.get("user_id"))
    login = text_of(event.get("username") or context.get("username"))
    # An enrolment or a grade may be someone else's doing, and then names its student.
    is_of_learner = bool(meaning.facts - {"staff"})
    about = text_of(details.get("user_id") or details.get("username")) if is_of_learner else ""
    if (about or actor or login) in ("", "anonymous"):
        raise Skip(NOBODY)
    student = person_id(about or actor or login, out.prefix)
    if "mark" in meaning.facts and details.get("first_attempted", True) in (None, "None"):
        raise Skip("grades for work that is not begun")

    scores = (share(details.get(got), details.get(most)) for got, most in _SCORES)
    score = next((each for each in scores if each is not None), None)
    resources = (*map(details.get, _RESOURCES), part(context, "module").get("usage_key"))
    resource = next(filter(None, map(text_of, resources)), None)
    time = out.time(event.get("time") or event.get("timestamp"), "time", UTC)
    if "staff" in meaning.facts and name.startswith("/"):
        # An address is logged even if it was refused, so a roster has the last word.
        head: Json = {"time": time, "course": course, "student": student}
        out.chunk.events.append(Staff(id=f"dashboard-{student}", unconfirmed=True, **head))
        _note_login(actor, login, student, out)
        raise Skip(BY_STAFF)
    id_ = out.numbered(digest(name, student, time.timestamp(), resource, score))
    out.emit(
        *(meaning, id_, time, course, student, "log", resource, score, "grade" in details),
        role="unknown",  # The course team enrols as learners do.
    )
    if about in ("", actor):
        _note_login(actor, login, student, out)


def _note_login(actor: str, login: str, student: str, out: Translation) -> None:
    # A login of digits could be someone else's number.
    if actor and login not in ("", "anonymous") and not login.isdecimal():
        out.chunk.sightings.add(Sighting("", student, login=person_id(login, out.prefix)))


def _details(written: object) -> Json:
    """Browsers send the event's fields as JSON in a string, or as a query string."""
    if isinstance(written, str) and written.startswith("{"):
        with suppress(*UNREADABLE):
            return part(msgspec.json.decode(written))
    return part(written)
