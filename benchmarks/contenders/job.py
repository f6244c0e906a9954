"""What the peers share: their arguments, the rolling window, and their lines to peers.py."""

import sys

ADDRESS, TOPIC = sys.argv[1:3]
PARTITIONS, WARM_AT, DONE_AT = map(int, sys.argv[3:6])  # The last two count messages.

DAYS = 28
NAMES = ("content", "video", "quiz", "forum", "assignment", "navigation", "session", "other")
CHANNELS = {name: number for number, name in enumerate(NAMES)}


def with_clicks(window: list[int] | None, day: int, channel: str, count: int) -> list[int]:
    """A window is flat, which is quickest to serialise: a ring of days, then the newest day."""
    window = window or [0] * (DAYS * len(NAMES)) + [day]
    if day > window[-1]:
        for new in range(max(window[-1], day - DAYS) + 1, day + 1):
            start = new % DAYS * len(NAMES)
            window[start : start + len(NAMES)] = [0] * len(NAMES)
        window[-1] = day
    if day > window[-1] - DAYS:
        window[day % DAYS * len(NAMES) + CHANNELS[channel]] += count
    return window


def clicks_in(windows) -> int:
    return sum(sum(window[:-1]) for window in windows)


def say(line: object) -> None:
    print(line, file=sys.__stdout__, flush=True)
