"""A store, read as pandas frames."""

import os
import time
import warnings
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from datetime import date
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from earlybell.days import Days, iso
from earlybell.errors import DamagedState, EarlybellError
from earlybell.evaluation.stored_scores import score_columns
from earlybell.models.inputs import FEATURES
from earlybell.settings import load_settings
from earlybell.store.cases import listings
from earlybell.store.engine.database import Database
from earlybell.store.state.checkpoints import Checkpoints
from earlybell.streams.core.course import Course
from earlybell.streams.core.features.cohort import cohort_on
from earlybell.streams.core.history.runs import FOREVER
from earlybell.training.corpus import all_outcomes
from earlybell.training.outcomes import UNKNOWN, outcomes_of

Courses = str | Iterable[str] | None
_DATE, _EPOCH = "datetime64[s]", date(1970, 1, 1).toordinal()
_STUDENT_TYPES = {
    **dict.fromkeys(("risk", "disengaging", "attendance", "next_deadline"), "float64"),
    **dict.fromkeys(("last_active", "as_of", "next_due"), _DATE),
    **{"enrolled": "bool", "activity": "int64", "rank": "Int64"},
}
_SCORE_TYPES = {
    **{"course": "str", "student": "str", "date": _DATE},
    **{"risk": "float64", "disengaging": "float64", "model": "str", "next_deadline": "float64"},
}
_OUTCOME_TYPES = {
    **{"course": "str", "student": "str", "start": _DATE},
    **{"failed": "bool", "withdrew": _DATE, "score": "float64"},
}


def open(folder_or_url: str | os.PathLike[str] | None = None) -> "Campus":
    """Open a data folder or a PostgreSQL URL to read it. By default, the one in the settings."""
    if folder_or_url is None:
        return Campus(Database(load_settings().store, create=False))
    if "://" not in (place := os.fspath(folder_or_url)):
        return Campus(Database(Path(place).expanduser(), create=False))
    if not place.startswith("postgres"):
        raise EarlybellError(
            "earlybell.open takes a data folder or a postgresql:// URL. A site's own address "
            "serves the HTTP API, under /api."
        )
    return Campus(Database(load_settings(database=place).store, create=False))


class Campus(AbstractContextManager["Campus"]):
    """Each call reads the store as it is then. `course` is an id, several ids, or None for all."""

    def __init__(self, database: Database) -> None:
        self._database, self._days = database, Days(database.timezone())

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Campus {self._database.name}>"

    def close(self) -> None:
        self._database.close()

    def courses(self) -> list[str]:
        """Every course's id."""
        return Checkpoints(self._database).course_names()

    def students(self, course: Courses = None) -> pd.DataFrame:
        """Each enrolment as it stands: by course, the highest risk first."""
        names, today = self._chosen(course), self._days.of(time.time())
        with self._database.reading() as connection:
            rows = listings.students(connection, names, today) if names else []
        return pd.DataFrame(rows, columns=listings.STUDENT_FIELDS).astype(_STUDENT_TYPES)

    def alerts(self, course: Courses = None) -> pd.DataFrame:
        """Each alert with its reasons, oldest first."""
        names = self._chosen(course)
        with self._database.reading() as connection:
            rows = listings.alerts(connection, self._days, names) if names else []
        frame = pd.DataFrame(rows, columns=listings.ALERT_FIELDS).astype({"risk": "float64"})
        for name in "time", "closed":
            frame[name] = pd.to_datetime(frame[name], utc=True).dt.tz_convert(self._days.zone)
        return frame

    def scores(self, course: Courses = None) -> pd.DataFrame:
        """What each enrolled student was given at the close of each day."""
        return _frame(list(self._scores(self._chosen(course))), _SCORE_TYPES)

    def outcomes(self, course: Courses = None) -> pd.DataFrame:
        """How each enrolment ended, where that is known. To withdraw is to fail."""
        parts = []
        for run in all_outcomes(Checkpoints(self._database), self._days, self._chosen(course)):
            (rows,) = (run.bands != UNKNOWN).nonzero()
            failed, left = run.bands[rows] == 0, run.withdrew[rows]
            parts.append(
                {
                    "course": np.full(len(rows), run.history.name, object),
                    "student": np.array(run.history.students.names, object)[rows],
                    "start": _dates(np.full(len(rows), run.start)),
                    "failed": failed,
                    "withdrew": _dates(np.where(failed & (left < run.last), left, FOREVER)),
                    "score": run.scores[rows],
                }
            )
        return _frame(parts, _OUTCOME_TYPES)

    def features(self, course: str, day: date | str | int) -> pd.DataFrame:
        """What the models took at the close of a day, indexed by course and student.

        `day` is a date, or a number of days from the start of the course's latest run.
        """
        (name,), checkpoints = self._chosen([course]), Checkpoints(self._database)
        stored = Course(name, self._days, checkpoints)
        if not (last := stored.head.scored):
            raise EarlybellError(f"No day of {name} has been scored yet.")
        history = stored.history
        if isinstance(day, Integral):
            run = history.run_on(last, self._days.end(last))
            wanted = (run.start or outcomes_of(history, run).start) + int(day)
        else:
            wanted = _ordinal(day)
        if (
            wanted > last
            or wanted < 2
            or wanted < (cohort := cohort_on(history, wanted)).calendar.start
        ):
            raise EarlybellError(
                f"Day {day} is before the start of {name}, or after {iso(last)}, the last day "
                "that was scored."
            )
        students = [history.students.names[row] for row in cohort.rows.tolist()]
        index = pd.MultiIndex.from_product([[name], students], names=["course", "student"])
        return pd.DataFrame(cohort.features(cohort.rows), index, list(FEATURES))

    def _chosen(self, course: Courses) -> list[str]:
        checkpoints = Checkpoints(self._database)
        names = known = checkpoints.course_names()
        if course is not None:
            given = [course] if isinstance(course, str) else course
            names = list({checkpoints.identities.name_of("course", id_): None for id_ in given})
        if unknown := sorted(map(repr, set(names) - set(known))):
            raise EarlybellError(
                f"There is no course {', '.join(unknown)} in {self._database.name}."
            )
        for name in sorted(checkpoints.set_aside_courses().keys() & names):
            warnings.warn(f"Course {name} is set aside, so it is out of date.", stacklevel=3)
        return names

    def _scores(self, names: list[str]) -> Iterator[dict[str, np.ndarray]]:
        checkpoints = Checkpoints(self._database)
        listed = partial(checkpoints.identities.name_of, "student")
        for name in names:
            try:
                if columns := score_columns(checkpoints, name, listed):
                    yield columns | {"date": _dates(columns["date"])}
            except DamagedState as error:
                warnings.warn(str(error), stacklevel=3)


def _frame(parts: list[dict[str, np.ndarray]], types: dict[str, str]) -> pd.DataFrame:
    if not parts:
        return pd.DataFrame(columns=list(types)).astype(types)
    columns = {name: np.concatenate([part[name] for part in parts]) for name in types}
    return pd.DataFrame(columns, copy=False).astype(types)


def _dates(days: np.ndarray) -> np.ndarray:
    dates = (days - _EPOCH).astype("datetime64[D]").astype(_DATE)
    dates[days >= FOREVER] = np.datetime64("NaT", "s")
    return np.asarray(dates)


def _ordinal(day: Any) -> int:
    try:
        return (day if isinstance(day, date) else date.fromisoformat(day)).toordinal()
    except (TypeError, ValueError):
        raise EarlybellError(
            f'A day is a date, a text such as "2025-03-31", or a whole number; not {day!r}.'
        ) from None
