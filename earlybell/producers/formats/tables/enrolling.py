"""Turns a course's members into events, given what earlier rosters said of them."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from functools import cached_property, lru_cache
from typing import Any

from earlybell.events import AnyEvent, Enrolment, Staff, Withdrawal
from earlybell.producers.formats.tables.members import STUDENT, Member
from earlybell.producers.identity.directory import OUTSET
from earlybell.producers.memory import OUT, Topic
from earlybell.producers.snapshots import Snapshots

# What is remembered of a person: "in ATTRIBUTES [student]", "out" or "staff".
_IN, _STAFF = "in", "staff"
_SECOND = timedelta(seconds=1)
_AFTER_OUTSET = OUTSET + _SECOND  # So it overrules a `Staff` that holds from the outset.


class Enrolling:
    def __init__(self, snapshots: Snapshots, course: str) -> None:
        self._snapshots, self._course = snapshots, course
        self._stated = snapshots.memory.shelf(Topic.ENROLMENT, course)
        self._is_first = all(value == _STAFF for value, _ in self._stated.values())

    def enrolled(self) -> set[str]:
        """Whom the earlier rosters left in the course or, before any, whom events enrolled."""
        if self._is_first and self._course not in self._snapshots.renewed:
            ids = self._enrolled_by_events
        else:
            ids = {id_ for (id_, _), (value, _) in self._stated.items() if value.startswith(_IN)}
        return set(map(self._snapshots.directory.student, ids))

    def events(self, members: Mapping[str, Member]) -> Iterator[AnyEvent]:
        for person, member in members.items():
            before = self._stated.get((person, ""), ("", 0.0))[0]
            if member.is_staff:
                yield from self._staff(person, member, before)
            elif before != _STAFF or member.role == STUDENT:  # Only a role makes staff a student.
                yield from self._student(person, member, before)

    def _staff(self, person: str, member: Member, before: str) -> Iterator[Staff]:
        """Staff all along, and again from now if that must overrule an enrolment as a student."""
        yield Staff(
            id=f"staff-{person}",
            time=OUTSET,
            course=self._course,
            came_as=member.came_as,
            student=person,
        )
        was_enrolled = before or person in self._enrolled_by_events
        head = self._state(person, member, _STAFF, None if was_enrolled else OUTSET)
        if head["time"] > OUTSET:
            yield Staff(**head)

    def _student(self, person: str, member: Member, before: str) -> Iterator[AnyEvent]:
        snapshots, course, left = self._snapshots, self._course, member.left
        is_new = before in ("", _STAFF)
        if member.has_left and is_new and not left:
            left = datetime.fromtimestamp(snapshots.present(course), UTC)
        if is_new or not member.has_left:
            # Whoever a later roster adds is not held to the deadlines before it.
            at = member.joined or (self._outset if self._is_first or left else None)
            if at and course in snapshots.renewed:  # One who stays on is in the new run too.
                at = max(at, self._outset)
            if at and left:
                at = min(at, left - _SECOND)
            yield self._enrolment(person, member, before, at)
        if member.has_left:
            yield Withdrawal(**self._state(person, member, OUT, left))

    def _enrolment(
        self, person: str, member: Member, before: str, at: datetime | None
    ) -> Enrolment:
        value, as_student = _values_for(member.attributes_digest)
        is_student = member.role == STUDENT or before.endswith(STUDENT)
        # A role that is the only news makes no new event for one who counts as a student already.
        if is_student and not (before == value and person in self._enrolled_by_events):
            if before == value:  # Dated now, it would undo a platform's later withdrawal.
                since = max(self._stated[person, ""][1], _AFTER_OUTSET.timestamp())
                place = Topic.ENROLMENT, self._course, person, ""
                self._snapshots.memory.put(*place, as_student, since)
            at, value = at and max(at, _AFTER_OUTSET), as_student
        head = self._state(person, member, value, at)
        head["role"], head["attributes"] = STUDENT if is_student else None, member.attributes
        return Enrolment(**head)

    def _state(
        self, person: str, member: Member, value: str, at: datetime | None
    ) -> dict[str, Any]:
        head = self._snapshots.state(Topic.ENROLMENT, self._course, person, "", value, at)
        head["student"], head["came_as"] = person, member.came_as
        return head

    @cached_property
    def _outset(self) -> datetime:
        return self._snapshots.outset(self._course)

    @cached_property
    def _enrolled_by_events(self) -> set[str]:
        return self._snapshots.memory.enrolled(self._course)


@lru_cache(4096)  # One string each, for a whole campus.
def _values_for(attributes: str) -> tuple[str, str]:
    return f"{_IN} {attributes}", f"{_IN} {attributes} {STUDENT}"
