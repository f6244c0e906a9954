"""The kinds of unit into which an institution divides its courses and students."""

import unicodedata
from typing import Literal, NamedTuple, get_args

Kind = Literal["department", "programme", "year", "group"]
KINDS: tuple[Kind, ...] = get_args(Kind)
WITHIN = " / "  # "Arts / Law" is the department Law in the faculty Arts.


class Place(NamedTuple):
    """What is put in units of one kind: a course, a student, or one enrolment."""

    kind: Kind
    course: str  # Empty for all the student's courses.
    student: str  # Empty for all the course's students.


class Unit(NamedTuple):
    """As access is given to it."""

    kind: Kind
    name: str
    course: str = ""  # That of a group, if it has one.
    year: str = ""  # If given, only its students of that year.

    def __str__(self) -> str:
        words = f"{self.kind} {self.name}" + f" of {self.course}" * bool(self.course)
        return words + f", year {self.year}" * bool(self.year)


def compared(name: str) -> str:
    """Letter case and width do not count in a name. Accents do, as it may give access."""
    return unicodedata.normalize("NFKC", name).casefold()


def with_parents(department: str) -> list[str]:
    """ "Arts / Law" gives "Arts" and "Arts / Law"."""
    parts = department.split(WITHIN)
    return [WITHIN.join(parts[: at + 1]) for at in range(len(parts))]
