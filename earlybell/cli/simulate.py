"""simulate."""

import sys
import time
from datetime import date, datetime, timedelta
from typing import Annotated

import typer

from earlybell.cli.options import Data, settings_from
from earlybell.errors import EarlybellError


def simulate(
    courses: Annotated[int, typer.Option(min=1, help="How many courses.")] = 8,
    enrolments: Annotated[int, typer.Option(min=1, help="Over all the courses.")] = 1200,
    weeks: Annotated[int, typer.Option(min=1, max=104, help="The length of a course.")] = 12,
    failing: Annotated[
        float, typer.Option(min=0, max=1, help="The share who fail or withdraw.")
    ] = 0.2,
    start: Annotated[
        datetime | None,
        typer.Option(
            formats=["%Y-%m-%d"], help="The first day.  [default: so that results are in]"
        ),
    ] = None,
    running: Annotated[
        bool, typer.Option("--running", help="Start so that the term is half over.")
    ] = False,
    attendance: Annotated[
        bool, typer.Option("--attendance", help="Keep a register in every other course.")
    ] = False,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same campus.")] = 0,
    data: Data = None,
) -> None:
    """Print a simulated campus's events, through yesterday, as JSON Lines."""
    from earlybell.days import Days
    from earlybell.events import encoder
    from earlybell.producers.simulator import Campus

    if enrolments < courses:
        raise EarlybellError("--enrolments must be at least --courses.")
    if start and running:
        raise EarlybellError("Give --start or --running, not both.")
    days = Days(settings_from(data=data).timezone)
    today = date.fromordinal(days.of(time.time()))
    weeks_ago = (weeks + 1) // 2 if running else weeks + 2
    first = start.date() if start else today - timedelta(today.weekday(), weeks=weeks_ago)
    campus = Campus(first, days, seed, courses, enrolments, weeks, failing, attendance=attendance)
    for events, _ in zip(campus.events(), range((today - first).days), strict=False):
        sys.stdout.buffer.write(encoder.encode_lines(events))
