"""Keeps a student whole whose id the first release stored as it was written.

That release kept invisible characters, a spreadsheet's quoting and thousands marks in ids. The same
file now gives a cleaner id, which must not be a second student with the same clicks.
"""

from contextlib import suppress

from earlybell.producers.identity.directory import Directory
from earlybell.producers.parsing.ids import (
    course_id,
    course_of,
    person_id,
    person_of,
    unpadded,
    whole,
    without_thousands_marks,
)


def join_former_student(directory: Directory, cell: str, prefix: str = "") -> str | None:
    """Returns the id under which a cell's student was stored, if it is not today's."""
    if without_thousands_marks(whole(cell)) == cell:  # As nearly all are.
        return None
    with suppress(ValueError):
        former, student = person_of(unpadded(cell), prefix), person_id(whole(cell), prefix)
        if former == student:
            return None
        if directory.student(former) != former:
            return former
        if directory.is_rostered(former):
            directory.enlist(student, {former})
            return former
        if former in directory.memory.courses_by_student:
            directory.join(student, former)
            return former
    return None


def join_former_course(directory: Directory, cell: str, prefix: str = "") -> None:
    with suppress(ValueError):
        former, course = course_of(unpadded(cell), prefix), course_id(whole(cell), prefix)
        if former != course and former in directory.memory.courses:
            directory.enlist_course(course, [former])
