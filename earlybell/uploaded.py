"""The ids of courses that tutors upload, and of their people, which no other id can meet.

A course is `upload-` and ten random hex digits. Its people have the course's id and a colon before
the ids that the files gave them. What is known of them is only the tutor's word.
"""

import re
import secrets

MARK = "upload-"
_COURSE = re.compile(rf"{MARK}[0-9a-f]{{10}}(:|$)")


def new_course_id() -> str:
    return MARK + secrets.token_hex(5)


def is_uploaded(id_: str) -> bool:
    return bool(_COURSE.match(id_))


def id_in_files(student: str) -> str:
    return _COURSE.sub("", student, count=1) if is_uploaded(student) else student
