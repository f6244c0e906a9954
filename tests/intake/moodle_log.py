"""Rows of Moodle's log report for a made-up course 7, in September 2025."""

from tests.intake.samples import LOG_HEADER, log_row

CLASS = {
    **{1: "Al Admin", 2: "Tess Teach", 3: "Rex Reader", 4: "Pia Passive", 5: "Ada Kern"},
    **{6: "Bo Bell", 7: "Cy Ng", 8: "Di Oz", 9: "Ed Unseen", 20: "Jo Li", 21: "Jo Li"},
}
ESSAY, IN_ESSAY = "Assignment: Essay", "the assignment with course module id '30'"
METHOD = "using the enrolment method 'manual' in the course with id '7'"


def log(school, *rows):
    return school.save("log.csv", LOG_HEADER, *rows)


def did(user, what, day, to=None, **more):
    when = f"{day}/09/25, 09:00"
    return log_row(user, CLASS[user], what, when, affected=CLASS[to] if to else "-", **more)


def viewed(user, day):
    return did(user, "viewed the course with id '7'", day)


def enrolled(user, day=13):
    return did(1, f"enrolled the user with id '{user}' {METHOD}", day, user)


def updated(user, day):
    return did(1, f"updated the enrolment for the user with id '{user}' {METHOD}", day, user)


def role(user, id_, day=13, is_given=True):
    verb, to = ("assigned", "to") if is_given else ("unassigned", "from")
    return did(1, f"{verb} the role with id '{id_}' {to} the user with id '{user}'", day, user)


def added(user, group, day=13, is_added=True):
    verb, to = ("added", "to") if is_added else ("removed", "from")
    return did(1, f"{verb} the user with id '{user}' {to} the group with id '{group}'", day, user)


def drafted(user, group, day):
    what = f"created a file submission and uploaded '1' file/s in {IN_ESSAY}"
    return did(user, f"{what} for the group with id '{group}'", day, context=ESSAY)


def handed_in(user, day):
    return did(user, f"has submitted the submission with id '3' for {IN_ESSAY}", day, context=ESSAY)


def graded(marker, user, day):
    what = f"has graded the submission '3' for the user with id '{user}' for {IN_ESSAY}"
    return did(marker, what, day, user, context=ESSAY)
