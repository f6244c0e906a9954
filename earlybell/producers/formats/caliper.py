"""Caliper 1.1 and 1.2 events, as the specification, Open edX and Canvas write them."""

from typing import Any

from earlybell.events import Submission, encoder
from earlybell.producers.chunks import Skip
from earlybell.producers.formats.canvas.live_events import read_live_event
from earlybell.producers.formats.translation import (
    NO_COURSE,
    NOBODY,
    STAFF,
    SUBMISSION_ID,
    Translation,
    listed,
    part,
    share,
)
from earlybell.producers.parsing.ids import course_id, digest, local_id, person_id, text_of

_COURSES = ("CourseSection", "CourseOffering")
_STAFF_ROLES = ("instructor", "teachingassistant", "administrator", "contentdeveloper", "manager")
_ONLOOKERS = ("mentor", "observer", "officer")
_DEEPEST_PART = 8
_CANVAS = "urn:instructure:canvas:"
_CANVAS_CHANGES = {"Created": "created", "Modified": "updated"}

Json = dict[str, Any]


def read_event(event: Json, out: Translation) -> None:
    kind, action = _term(event.get("type") or event.get("@type")), _term(event.get("action"))
    if not action:
        if not kind or kind.endswith("Event"):
            raise ValueError("a Caliper event needs a `type` and an `action`")
        raise Skip("descriptions of things")
    target, actor = event.get("object"), event.get("actor")
    if action in _CANVAS_CHANGES and _canvas_kind(target) in ("assignment", "enrollment"):
        return read_live_event(_as_live_event(event, action), out)
    work = _field(target, "assignable") or target
    is_grade = kind in ("GradeEvent", "OutcomeEvent")
    meaning = out.meaning("caliper", f"{kind} {action} {_term(part(work).get('type'))}")

    course = _course(event.get("group")) or _course_around(target) or _course_around(work)
    course = course_id(course, out.prefix) if course else out.options.only_course
    is_canvas_work = _canvas_kind(work) == "assignment"
    if not (course or (is_canvas_work and "submission" in meaning.facts)):
        raise Skip(f"{NO_COURSE} (--course names one)")
    if is_grade:
        actor = _field(target, "assignee")
    elif _term(part(actor).get("type")) in ("SoftwareApplication", "Organization"):
        raise Skip(NOBODY)
    elif _is_staff(listed(part(event, "membership").get("roles"))):
        meaning = STAFF
    student = person_id(_id(actor), out.prefix)

    score = part(event, "generated", "score") or part(event, "generated")
    mark = share(score.get("scoreGiven"), score.get("maxScore", part(work).get("maxScore")))
    # Open edX gives one id to events that differ only in their object.
    given = text_of(event.get("id"))
    id_ = digest(given, _id(target)) if given else out.numbered(digest(encoder.encode(event)))
    resource = local_id(_id(work)).rpartition("/xblock/")[2]
    if _canvas_kind(work) == "quiz":  # Quizzes and assignments are numbered apart.
        resource = f"quiz-{resource}"
    time = out.time(event.get("eventTime"), "eventTime")
    if not course:
        waiting = Submission(
            id=id_ + SUBMISSION_ID, time=time, course="", student=student, assessment=resource
        )
        return out.chunk.courseless.append(waiting)
    if is_canvas_work:
        out.chunk.assignments[resource] = course
    out.emit(
        *(meaning, id_, time, course, student, "caliper", resource, mark),
        role="unknown",
        unconfirmed=is_canvas_work,  # Canvas's Caliper does not say whether a mark is posted.
    )


def _canvas_kind(entity: object) -> str | None:
    id_ = _id(entity)
    return id_.removeprefix(_CANVAS).partition(":")[0] if id_.startswith(_CANVAS) else None


def _as_live_event(event: Json, action: str) -> Json:
    """A change to an assignment or an enrolment, as Canvas's own format would have told it."""
    target, kind = part(event, "object"), _canvas_kind(event.get("object"))
    own = part(target, "extensions", "com.instructure.canvas")
    return {
        "metadata": {
            "event_name": f"{kind}_{_CANVAS_CHANGES[action]}",
            "event_time": event.get("eventTime"),
        },
        "body": {
            **{name: own.get(name) for name in ("type", "user_name", "workflow_state")},
            f"{kind}_id": local_id(_id(event.get("object"))),
            "course_id": local_id(text_of(own.get("course_id") or _course(event.get("group")))),
            "user_id": local_id(text_of(own.get("user_id"))),
            "title": target.get("name"),
            "due_at": target.get("dateToSubmit"),
            "points_possible": target.get("maxScore"),
        },
    }


def _is_staff(roles: list[Any]) -> bool:
    names = [text_of(role).lower() for role in roles]
    if any("learner" in name or "student" in name for name in names):
        return False
    return any(role in name for name in names for role in _STAFF_ROLES + _ONLOOKERS)


def _course(group: object) -> str | None:
    """A group is a course, or a team within one."""
    for _ in range(_DEEPEST_PART):
        if isinstance(group, str) or _term(part(group).get("type")) in _COURSES:
            is_team = _id(group).startswith(
                ("urn:instructure:canvas:group", "urn:instructure:canvas:account")
            )
            return None if is_team else _id(group)
        group = part(group).get("subOrganizationOf")
    return None


def _course_around(thing: object) -> str | None:
    for _ in range(_DEEPEST_PART):
        if _term(part(thing).get("type")) in _COURSES:
            return _id(thing)
        thing = _field(thing, "isPartOf")
    return None


def _field(entity: object, name: str) -> object:
    """Open edX puts some of the specification's fields among the extensions."""
    return part(entity).get(name) or part(entity, "extensions").get(name)


def _id(entity: object) -> str:
    """An entity is an object or its bare IRI."""
    return text_of(entity.get("id") or entity.get("@id") if type(entity) is dict else entity)


def _term(value: object) -> str:
    return text_of(value).rpartition("/")[2].rpartition("#")[2]
