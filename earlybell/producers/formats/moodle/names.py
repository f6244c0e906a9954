"""What Moodle's feed and its exports have in common."""

from functools import lru_cache

FRONT_PAGE = "1"  # The site itself is course 1.
GUESTS = frozenset(
    {
        *("guest user", "guest", "gast", "visiteur anonyme", "invitado", "usuario invitado"),
        *("ospite", "utente ospite", "visitante", "usuário visitante", "usuari visitant"),
    }
)
STAFF_ROLES = frozenset("1234")  # Manager, course creator, teacher and non-editing teacher.
STUDENT_ROLE = "5"
# In these the log's user acted on someone else, who is the student.
ABOUT_ANOTHER = frozenset({"enrolment", "withdrawal", "passed", "marker", "submission"})


@lru_cache(4096)
def event_kind(name: str) -> str:
    r"""`mod_quiz attempt_viewed` for `\mod_quiz\event\attempt_viewed`."""
    words = [word for word in name.split("\\") if word]
    return f"{words[0]} {words[-1]}" if words else ""
