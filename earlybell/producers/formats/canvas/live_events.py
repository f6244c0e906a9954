"""Canvas Live Events."""

import re
from typing import Any, Literal

from earlybell.events import AnyEvent, Submission, encoder, why_untimely
from earlybell.producers.chunks import Sighting, Skip
from earlybell.producers.formats.canvas.coursework import (
    assignment_events,
    course_total,
    grade_events,
)
from earlybell.producers.formats.meanings import Meaning
from earlybell.producers.formats.translation import (
    NO_COURSE,
    NOBODY,
    NOT_THEIR_DOING,
    STAFF,
    SUBMISSION_ID,
    Translation,
    part,
)
from earlybell.producers.parsing.ids import (
    LONGEST_ID,
    canvas_id,
    course_id,
    digest,
    person_id,
    text_of,
)

_NOT_STUDENTS = (
    *(f"{role}Enrollment" for role in ("Teacher", "Ta", "Designer", "Observer", "StudentView")),
    *("AccountUser", "AccountAdmin"),
)
_TEST_STUDENT_LOGIN = re.compile("[0-9a-f]{40}")
_LEFT = ("deleted", "inactive", "rejected")
_WITHDRAWAL = Meaning(facts=frozenset({"withdrawal"}))

Json = dict[str, Any]


def read_live_event(event: Json, out: Translation) -> None:
    metadata, body = part(event, "metadata") or part(event, "attributes"), part(event, "body")
    name = text_of(metadata.get("event_name"))
    if not name:
        raise ValueError("a Canvas event needs `metadata.event_name`")
    time = out.time(metadata.get("event_time"), "event_time")
    id_ = digest(name, time.timestamp(), metadata.get("user_id"), encoder.encode(body))
    course = _course(metadata, body, out)
    assignment = canvas_id(body.get("assignment_id"))
    head: Json = {"id": id_, "time": time, "course": course}
    if course and assignment:
        out.chunk.assignments[assignment] = course
    if course and assignment and name in ("assignment_created", "assignment_updated"):
        return _add(assignment_events(body, head, assignment, out), out)
    if course and name == "course_grade_change":
        head["student"] = person_id(canvas_id(body.get("user_id")), out.prefix)
        return _add([course_total(body, head)], out)

    if name == "asset_accessed":
        name = f"{name} {text_of(body.get('category'))} {text_of(body.get('asset_type'))}"
    meaning = out.meaning("canvas", name)
    actor, role = canvas_id(metadata.get("user_id")), text_of(metadata.get("context_role"))
    about = canvas_id(body.get("user_id")) if meaning.facts else ""
    if not (about or actor):
        raise Skip(NOBODY)
    student = person_id(about or actor, out.prefix)
    is_own = about in ("", actor) and not metadata.get("real_user_id")
    resource = assignment or _resource(body)

    if "submission" in meaning.facts and assignment:
        if body.get("workflow_state") in ("unsubmitted", "deleted") or not body.get("submitted_at"):
            raise Skip("submissions that are not handed in")
        # Each later update, such as its grading, tells of the same submission again.
        time = out.time(body["submitted_at"], "submitted_at")
        id_ = digest(assignment, student, int(time.timestamp()))
        if not course:
            work = Submission(
                id=id_ + SUBMISSION_ID, time=time, course="", student=student, assessment=assignment
            )
            return out.chunk.courseless.append(work)
    if not course:
        raise Skip(NO_COURSE)
    if is_staff := bool(actor) and _is_staff(metadata, body):
        out.staff(course, person_id(actor, out.prefix), time)
    if "enrolment" in meaning.facts:
        meaning = _enrolment(body, meaning)
    elif not is_own:
        meaning = meaning._replace(channel=None)
    elif is_staff:
        meaning = STAFF
    elif not (role or body.get("role") or meaning.facts):
        raise Skip("by people with no role in the course")
    if not (meaning.channel or meaning.facts):
        raise Skip(NOT_THEIR_DOING)

    if "mark" in meaning.facts and resource:
        _add(grade_events(body, head | {"student": student, "assessment": resource}), out)
    else:
        is_student = body.get("type") == "StudentEnrollment"
        known_role: Literal["student"] | None = "student" if is_student else None
        out.emit(meaning, id_, time, course, student, "canvas", resource, role=known_role)
    if section := canvas_id(body.get("enrollment_id")):
        out.chunk.sections.append((section, out.chunk.events[-1]))
    others = (metadata.get("user_sis_id"), metadata.get("user_login")) if is_own else ()
    known = [text_of(each)[:LONGEST_ID] for each in (*others, body.get("student_sis_id"))]
    out.chunk.sightings.add(
        Sighting(
            course,
            student,
            text_of(body.get("user_name"))[:LONGEST_ID] or None,
            roster_ids=tuple(person_id(each) for each in known if each.strip()),
        )
    )


def _course(metadata: Json, body: Json, out: Translation) -> str | None:
    in_context = (each.get("context_id") for each in (body, metadata) if _is_course(each))
    course = canvas_id(body.get("course_id") or next(filter(None, in_context), None))
    return course_id(course, out.prefix) if course not in ("", "0") else None


def _is_course(fields: Json) -> bool:
    return text_of(fields.get("context_type")).lower() == "course"


def _resource(body: Json) -> str | None:
    """Each kind of thing has its own numbers, and assignments have the bare ones."""
    for kind in "quiz", "discussion_topic", "asset":
        if id_ := canvas_id(body.get(f"{kind}_id")):
            return f"{text_of(body.get('asset_type')) or kind}-{id_}"
    return None


def _enrolment(body: Json, meaning: Meaning) -> Meaning:
    state = body.get("workflow_state")
    if body.get("type") in _NOT_STUDENTS and state not in _LEFT:
        return STAFF
    if body.get("type") in _NOT_STUDENTS or state == "completed":
        raise Skip("administration")
    return _WITHDRAWAL if state in _LEFT else meaning


def _is_staff(metadata: Json, body: Json) -> bool:
    """Of the person in `metadata.user_id`, even if someone else is acting as them."""
    # A site may name its roles as it likes. Only page views give the type that a role is based on.
    if (body.get("role") or metadata.get("context_role")) in _NOT_STUDENTS:
        return True
    login = text_of(metadata.get("user_login"))
    return bool(metadata.get("real_user_id") and _TEST_STUDENT_LOGIN.fullmatch(login))


def _add(events: list[AnyEvent], out: Translation) -> None:
    if reason := why_untimely(events[0], out.options.now):
        raise ValueError(reason)
    out.chunk.events += events
