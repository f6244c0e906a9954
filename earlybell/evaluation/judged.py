"""Sets the scores that were given beside how each enrolment ended."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from earlybell.store.state.blobs import unpack_scores
from earlybell.store.state.records import DayScores
from earlybell.streams.core.history.facts import Kind
from earlybell.streams.core.history.runs import FOREVER
from earlybell.training.outcomes import UNKNOWN, Outcomes

Columns = dict[str, np.ndarray]


class JudgedRun(NamedTuple):
    """Everyone with a result who was enrolled on some day that was scored."""

    enrolments: Columns
    weekly: Columns  # Their scores at the end of each week.
    attributes: dict[str, np.ndarray]


class Judged(NamedTuple):
    """Many runs. Days count from the start of each.

    `enrolments` has `course`, `student`, `start` (a day's ordinal), `last`, `failed`, `withdrew`
    (a day, or NaN), and `risk`, a quarter of the way through (NaN if not enrolled then).
    """

    enrolments: pd.DataFrame
    weekly: pd.DataFrame  # `enrolment`, a label in the index of the other two; `day`; `risk`.
    attributes: pd.DataFrame

    def only(self, kept: np.ndarray) -> "Judged":
        weekly = self.weekly[self.weekly.enrolment.isin(self.enrolments.index[kept])]
        return Judged(self.enrolments[kept], weekly, self.attributes[kept])


def closes_of(stored: Sequence[DayScores], start: int, last: int) -> dict[int, np.ndarray]:
    """By day from the start."""
    own = (each for each in stored if start <= each.day <= last)
    return {each.day - start: unpack_scores(each.scores) for each in own}


def judged_run(outcomes: Outcomes, closes: Mapping[int, np.ndarray]) -> JudgedRun:
    """There must be a close."""
    history, last = outcomes.history, outcomes.last - outcomes.start
    scores = np.concatenate([each["risk"] for each in closes.values()])
    scored = np.concatenate([each["row"] for each in closes.values()])
    days = np.repeat(list(closes), [len(each) for each in closes.values()])
    owners = history.students.merged(scored)
    is_judged = np.zeros(len(outcomes.bands), bool)
    is_judged[owners] = True
    is_judged &= outcomes.bands != UNKNOWN
    (rows,), places = is_judged.nonzero(), is_judged.cumsum() - 1

    quarter = min(closes, key=lambda day: abs(day - last / 4))
    (kept,) = (is_judged[owners] & ((days % 7 == 0) & (days > 0) | (days == quarter))).nonzero()
    if history.students.merges:  # One person may have been scored under two ids, before a join.
        kept = kept[np.argsort(owners[kept] != scored[kept], kind="stable")]
        kept = kept[np.unique(owners[kept] * FOREVER + days[kept], return_index=True)[1]]
    early, weekly = kept[days[kept] == quarter], kept[(days[kept] % 7 == 0) & (days[kept] > 0)]
    risk, withdrew = np.full(len(rows), math.nan), outcomes.withdrew[rows]
    risk[places[owners[early]]] = scores[early]
    failed = outcomes.bands[rows] == 0
    enrolments = {
        "course": np.array([history.name] * len(rows), object),
        "student": np.array(history.students.names, object)[rows],
        "start": np.full(len(rows), outcomes.start),
        "last": np.full(len(rows), last),
        "failed": failed,
        # One who is unenrolled once the course is over has not withdrawn from it.
        "withdrew": np.where(
            failed & (withdrew < outcomes.last), withdrew - outcomes.start, math.nan
        ),
        "risk": risk,
    }
    return JudgedRun(
        enrolments,
        {"enrolment": places[owners[weekly]], "day": days[weekly], "risk": scores[weekly]},
        {name: values[rows] for name, values in _attributes(outcomes).items()},
    )


def together(runs: Sequence[JudgedRun]) -> Judged:
    sizes = [len(run.enrolments["student"]) for run in runs]
    enrolments, weekly = (
        pd.DataFrame({name: np.concatenate([own[name] for own in each]) for name in each[0]})
        for each in ([run.enrolments for run in runs], [run.weekly for run in runs])
    )
    firsts = np.cumsum([0, *sizes[:-1]])
    weekly["enrolment"] += np.repeat(firsts, [len(run.weekly["day"]) for run in runs])
    attributes = {
        name: np.concatenate(
            [
                run.attributes.get(name, np.full(size, None))
                for run, size in zip(runs, sizes, strict=True)
            ]
        )
        for name in sorted({name for run in runs for name in run.attributes})
    }
    return Judged(enrolments, weekly, pd.DataFrame(attributes, enrolments.index, dtype=object))


def _attributes(outcomes: Outcomes) -> dict[str, np.ndarray]:
    """The latest value of each, for every row of the history."""
    history, attributes = outcomes.history, {}
    found, labels = history.facts.all_of(Kind.ATTRIBUTE), np.array(history.labels.names, object)
    for item in np.unique(found.items).tolist():
        own, values = found.take(found.items == item), np.full(len(outcomes.bands), None)
        values[own.rows] = labels[own.values.astype(np.intp)]
        attributes[labels[item]] = values
    return attributes
