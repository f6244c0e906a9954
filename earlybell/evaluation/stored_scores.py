"""The scores that a course's students were given, as columns, for `scores` and the Python API."""

from collections.abc import Callable

import numpy as np

from earlybell.errors import DamagedState
from earlybell.store.state.blobs import SCORE_FIELDS, is_intact, unpack_scores
from earlybell.store.state.checkpoints import Checkpoints
from earlybell.streams.core.history.history import stored_students

FIELDS = "course", "student", "date", "risk", "disengaging", "model", "next_deadline"


def score_columns(
    checkpoints: Checkpoints, course: str, listed: Callable[[str], str] = str
) -> dict[str, np.ndarray] | None:
    """Day by day, or None if no day was scored. A `date` is an ordinal."""
    closes, stored = checkpoints.scores(course), checkpoints.course(course, with_clicks=False)
    if stored and not all(map(is_intact, stored.facts)):
        raise DamagedState(f"Course {course} is left out: its stored state is damaged.")
    if not (closes and stored):
        return None
    by_day = [unpack_scores(each.scores) for each in closes]
    sizes = list(map(len, by_day))
    rows, *scores = (np.concatenate([own[key] for own in by_day]) for key in SCORE_FIELDS)
    return {
        "course": np.array([course], object).repeat(len(rows)),
        "student": np.array([*map(listed, stored_students(stored.facts))], object)[rows],
        "date": np.array([each.day for each in closes]).repeat(sizes),
        "model": np.array([each.model for each in closes], object).repeat(sizes),
        **dict(zip(SCORE_FIELDS[1:], scores, strict=True)),
    }
