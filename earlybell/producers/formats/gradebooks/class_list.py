"""A gradebook lists the whole class, with those who never came, but not when anyone joined."""

from datetime import UTC, datetime
from typing import Any

from earlybell.events import Enrolment, Withdrawal
from earlybell.producers.formats.tables.table import Table
from earlybell.producers.memory import Topic

# Remembered beside suspensions: when each student was added and, with no student, the latest list.
_LISTED = "listed"


class ClassList:
    def __init__(self, table: Table, course: str, students: set[str], dated: datetime) -> None:
        """Whoever a later gradebook of the same class adds is not held to the work before it."""
        self._table, self._course = table, course
        memory, now = table.directory.memory, dated.timestamp()
        shelf = memory.shelf(Topic.SUSPENDED, course)
        _, last = shelf.get(("", _LISTED), ("", 0.0))
        self._added_at: dict[str, float] = {}  # 0 if from the outset.
        for (id_, item), (_, since) in shelf.items():
            if id_ and item == _LISTED:
                student = table.directory.student(id_)
                self._added_at[student] = min(since, self._added_at.get(student, since))
        new = students - self._added_at.keys()
        are_late = 2 * len(new) < len(students) and now > last
        for student in new:
            self._added_at[student] = now if are_late else 0.0
            memory.put(Topic.SUSPENDED, course, student, _LISTED, "", self._added_at[student])
        memory.put(Topic.SUSPENDED, course, "", _LISTED, "", max(last, now))

    def enrol(self, student: str, is_suspended: bool, as_of: datetime | None) -> None:
        """A roster knows better, where it lists them."""
        table, snapshots, course = self._table, self._table.snapshots, self._course
        on_roster = snapshots.memory.value(Topic.ENROLMENT, course, student)
        if on_roster is None:
            added = self._added_at[student]
            time = datetime.fromtimestamp(added, UTC) if added else snapshots.outset(course)
            head: dict[str, Any] = {"id": f"listed-{student}", "time": time, "course": course}
            table.add(Enrolment(**head, student=student, role="student", undated=True))
        elif not on_roster.startswith("in"):
            return
        if is_suspended:
            head = snapshots.state(Topic.SUSPENDED, course, student, "", "yes", as_of=as_of)
            table.add(Withdrawal(**head, student=student))
        elif snapshots.memory.value(Topic.SUSPENDED, course, student) == "yes":
            head = snapshots.state(Topic.SUSPENDED, course, student, "", "no", as_of=as_of)
            table.add(Enrolment(**head, student=student, role="student"))
