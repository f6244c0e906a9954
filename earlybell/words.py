"""Counts and spans of time, as people say them."""

from earlybell.days import DAY_SECONDS


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def span(seconds: float) -> str:
    for unit, size in ("day", DAY_SECONDS), ("hour", 3600), ("minute", 60):
        if seconds >= 2 * size:
            return plural(round(seconds / size), unit)
    return plural(max(0, round(seconds)), "second")
