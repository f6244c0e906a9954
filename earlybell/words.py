"""Counts and spans of time, as people say them."""

import re

from earlybell.days import DAY_SECONDS
from earlybell.uploaded import id_in_files


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def span(seconds: float) -> str:
    for unit, size in ("day", DAY_SECONDS), ("hour", 3600), ("minute", 60):
        if seconds >= 2 * size:
            return plural(round(seconds / size), unit)
    return plural(max(0, round(seconds)), "second")


def shown_id(student: str) -> str:
    """An id that earlybell made from a name or an address means nothing to a tutor."""
    student = id_in_files(student)
    return "" if re.search(r"^name-|(^|:)[0-9a-f]{40}$", student) else student


def called(student: str, name: str | None = None, email: str | None = None) -> str:
    return name or shown_id(student) or email or f"Unnamed student {student[-6:]}"
