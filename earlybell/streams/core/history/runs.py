"""Splits a course id's time into runs, for platforms that reuse a course each term."""

from dataclasses import dataclass, replace

from earlybell.days import Days
from earlybell.events import Break, CourseDates

FOREVER = 1_000_000  # A day after every other.


@dataclass(frozen=True)
class Run:
    start: int | None = None
    end: int | None = None
    breaks: tuple[Break, ...] = ()
    first: int = 1  # From this day, clicks, work and outcomes are this run's.
    last: int = FOREVER
    opens: int = 1  # From this day, so are enrolments and assessments: they come early.


def runs_of(dates: list[CourseDates], days: Days, known_by: float) -> list[Run]:
    """Each run, in order. A run's first dates hold from the outset; a correction, from its time."""
    runs: list[Run] = []
    for event in sorted(dates, key=lambda event: event.time):
        run = Run(
            event.start.toordinal(), event.end.toordinal() if event.end else None, event.breaks
        )
        announced = event.time.timestamp()
        if not runs:
            runs.append(run)
            continue
        previous, start = runs[-1], event.start.toordinal()
        if event.reset:
            first = opens = days.of(announced)
        elif previous.end is not None and start > previous.end:
            first, opens = start, previous.end + 1
        else:
            if announced <= known_by:
                runs[-1] = replace(run, first=previous.first, opens=previous.opens)
            continue
        runs[-1] = replace(previous, last=first - 1)
        runs.append(replace(run, first=first, opens=opens))
    return runs or [Run()]


def run_on(runs: list[Run], day: int) -> Run:
    return next(run for run in runs if day <= run.last)
