"""The history of some cases, as templates/history.html shows it."""

from itertools import groupby
from typing import Any, NamedTuple

from sqlalchemy import Row

from earlybell.store.cases.casework import ASKED_FOR_HELP, CLOSING, Case


class Entry(NamedTuple):
    time: float
    action: str
    courses: list[str]
    tutor: str | None = None
    detail: str | None = None
    note: str = ""


def history_of(own: list[Case], taken: list[Row[Any]], titles: dict[str, str]) -> list[Entry]:
    """Newest first. One step that was taken in several cases is one line."""
    entries = [
        Entry(case.time, "raised", [case.title], note="\n".join(case.first_reasons))
        for case in own
        if not case.is_by_hand
    ]
    entries += [
        Entry(case.worsened, "worsened", [case.title], detail=case.worsened_because)
        for case in own
        if case.worsened and case.worsened_because != ASKED_FOR_HELP  # That is a step.
    ]
    entries += [
        Entry(case.closed, "closed", [case.title], detail=case.closed_because)
        for case in own
        if case.closed and case.closed_because not in CLOSING.values()
    ]
    for (time, action, *rest), same in groupby(
        taken, lambda step: (step.time, step.action, step.tutor_name, step.assignee_name, step.note)
    ):
        courses = [titles.get(step.course, step.course) for step in same]
        entries.append(Entry(time, action, courses, *rest))
    return sorted(entries, key=lambda entry: entry.time)[::-1]
