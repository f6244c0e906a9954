"""Holds what a source has posted to what the operator lets it say."""

from msgspec.structs import replace

from earlybell.events import Alias, AnyEvent, Enrolment, Rejection, Staff, Void, encoder
from earlybell.producers.chunks import Chunk
from earlybell.producers.identity.directory import Directory
from earlybell.store.intake.sources import Right, Source

OUTSIDE_ITS_COURSES = "outside the source's courses"
_NO_ALIASES = (
    "this source may not post an `alias`; `earlybell sources change {} --allow alias` lets it"
)


def hold_to_rights(chunk: Chunk, source: Source, directory: Directory) -> None:
    if source.courses:
        _keep_to_courses(chunk, source, directory)
    chunk.events = [event for event in chunk.events if _admit(event, source, chunk)]


def _admit(event: AnyEvent, source: Source, chunk: Chunk) -> bool:
    event.came_as = None
    if type(event) is Void and Right.VOID not in source.rights:
        event.source = source.name
    elif type(event) is Staff and Right.ROLES not in source.rights:
        event.unconfirmed = True
    elif type(event) is Enrolment and Right.ROLES not in source.rights:
        event.role = "unknown"
    elif type(event) is Alias and Right.ALIAS not in source.rights:
        name, *ids = (id_.removeprefix(source.prefix) for id_ in (event.name, *event.ids))
        as_posted = encoder.encode(replace(event, name=name, ids=tuple(ids)))
        reason = _NO_ALIASES.format(source.name)
        chunk.rejections.append(Rejection(source.name, f"alias:{name[:64]}", reason, as_posted))
        return False
    return True


def _keep_to_courses(chunk: Chunk, source: Source, directory: Directory) -> None:
    """The rest is counted and dropped: a platform may send all its courses, and none is kept."""
    # The operator may name a course as earlybell lists it, or as the platform does.
    allowed = {
        directory.course(lead + id_) for id_ in source.courses for lead in ("", source.prefix)
    }

    def is_allowed(course: str | None) -> bool:
        return bool(course and directory.course(course) in allowed)

    def course_of(assignment: str) -> str | None:
        known = directory.course_of_assignment(assignment, source.prefix)
        return known or chunk.assignments.get(assignment)

    before = len(chunk.events) + len(chunk.courseless)
    chunk.events = [each for each in chunk.events if not each.course or is_allowed(each.course)]
    chunk.courseless = [each for each in chunk.courseless if is_allowed(course_of(each.assessment))]
    chunk.sightings = {each for each in chunk.sightings if is_allowed(each.course)}
    chunk.sections = [each for each in chunk.sections if is_allowed(each[1].course)]
    chunk.assignments = {
        id_: course
        for id_, course in chunk.assignments.items()
        if is_allowed(course) and is_allowed(course_of(id_))
    }
    if dropped := before - len(chunk.events) - len(chunk.courseless):
        chunk.skipped[OUTSIDE_ITS_COURSES] += dropped
