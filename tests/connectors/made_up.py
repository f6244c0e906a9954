"""A made-up site, which either stand-in can serve."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

NOW = datetime(2026, 11, 18, 12, tzinfo=UTC).timestamp()
TEACHER, ASSISTANT = 3, 4
NEVER, STOPPED, MISSING, WEAK, SUSPENDED, LATECOMER, EXTENDED, OVERRIDDEN, HIDDEN = range(101, 110)
USUAL = 110


def day(offset):
    return int(NOW + offset * 86_400)


@dataclass
class Person:
    id: int
    role: str = "student"  # Or "teacher", or "assistant", who is held to their group.
    group: int = 1
    joined: int = day(-65)
    visited: int = 0
    suspended: bool = False

    @property
    def email(self):
        return f"u{self.id}@example.edu"


@dataclass
class Task:
    """Each dict is by student."""

    id: int
    title: str
    due: int
    out_of: int = 50
    handed: dict = field(default_factory=dict)
    marks: dict = field(default_factory=dict)  # The mark, and when it was given.
    hidden: set = field(default_factory=set)
    extensions: dict = field(default_factory=dict)
    overrides: dict = field(default_factory=dict)


@dataclass
class Course:
    id: int
    people: dict
    tasks: list
    start: int = day(-60)
    end: int = day(40)
    unenrolled: dict = field(default_factory=dict)  # The person, and when.

    @property
    def students(self):
        return [own for own in self.people.values() if own.role == "student" and not own.suspended]

    def unenrol(self, person, when):
        self.unenrolled[person] = self.people.pop(person), when

    def total(self, student, with_hidden):
        """The points that they have, and those that they could have."""
        marked = [
            task
            for task in self.tasks
            if student in task.marks and (with_hidden or student not in task.hidden)
        ]
        return sum(task.marks[student][0] for task in marked), sum(task.out_of for task in marked)


def usual_course(id_, students, teacher=TEACHER, **dates):
    """Everyone came this week, and has done the two pieces of work that were due."""
    people = {n: Person(n, group=1 + n % 2, visited=day(-(n % 4)) - 600) for n in students}
    people[teacher] = Person(teacher, "teacher", visited=day(-1))
    tasks = [
        Task(10 * id_ + number, title, day(due))
        for number, (title, due) in enumerate([("Essay", -35), ("Report", -8), ("Project", 20)])
    ]
    for task in tasks[:2]:
        task.handed = dict.fromkeys(students, task.due - 3600)
        task.marks = {n: (30 + n % 10, task.due + 4 * 86_400) for n in students}
    return Course(id_, people, tasks, **dates)


def troubled_course(id_=7):
    course = usual_course(id_, range(101, 125))
    people, (essay, report, _) = course.people, course.tasks
    people[ASSISTANT] = Person(ASSISTANT, "assistant", group=2, visited=day(-2))
    people[NEVER].visited, people[STOPPED].visited = 0, day(-25)
    people[SUSPENDED].visited, people[SUSPENDED].suspended = day(-30), True
    people[LATECOMER].joined = day(-20)
    for task, students in (
        (essay, [NEVER, MISSING, LATECOMER]),
        (report, [NEVER, STOPPED, MISSING, SUSPENDED, EXTENDED, OVERRIDDEN]),
    ):
        for student in students:
            del task.handed[student], task.marks[student]
        task.marks[WEAK] = 5, task.due + 4 * 86_400
    report.extensions[EXTENDED], report.overrides[OVERRIDDEN] = day(3), day(5)
    report.marks[HIDDEN] = 1, day(-4)
    report.hidden.add(HIDDEN)
    return course
