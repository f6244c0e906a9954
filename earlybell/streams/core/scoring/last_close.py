"""What the full blend made of a course's last closed day. Later events move risks from here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from earlybell.models.blend import Blend
from earlybell.models.online import RiverWeights
from earlybell.streams.core.alerts.present import Reasons
from earlybell.streams.core.features.calendar import Calendar
from earlybell.streams.core.features.cohort import Cohort, Cohorts
from earlybell.streams.core.features.coursework import next_deadlines
from earlybell.streams.core.features.roster import Roster
from earlybell.streams.core.scoring.full_blend import Scores
from earlybell.streams.core.scoring.risk_table import ROW


@dataclass(slots=True)
class LastClose:
    calendar: Calendar
    norms: np.ndarray
    present_norms: np.ndarray  # Those by which its rows in the risk table are scored.
    blend: Blend
    online: RiverWeights
    usual_lift: float  # For students who come later.
    roster: Roster
    next_deadline: float
    is_behind: bool  # The history holds newer facts, or newcomers.
    unplaced: np.ndarray | None  # Its rows, until they are put in the risk table.
    reasons: dict[int, Reasons] = field(default_factory=dict)  # By row, as they were last worded.


def last_closes_of(
    classes: list[Cohort], scores: Scores, blend: Blend, online: Sequence[RiverWeights]
) -> Iterator[LastClose]:
    cohorts = classes[0].among
    rows, deadlines = rows_of(cohorts), next_deadlines(cohorts.stack, cohorts.work).tolist()
    totals = np.bincount(cohorts.stack.owners[scores.rows], scores.lifts, len(classes)).tolist()
    usual = [
        total / size if (size := own.stop - own.start) else blend.offset(each.history.name)
        for each, own, total in zip(classes, scores.pieces, totals, strict=True)
    ]
    rows["lift"] = cohorts.stack.by_row(np.array(usual))
    rows["lift"][scores.rows], rows["shown"][scores.rows] = (
        scores.lifts,
        scores.logits - scores.lifts,
    )
    for at, each in enumerate(classes):
        history, end = each.history, each.history.days.end(each.day)
        has_newcomers = history.latest > end and not each.roster.member.all()
        yield LastClose(
            each.calendar,
            norms := each.norms.copy(),
            norms,
            blend,
            online[at],
            usual[at],
            each.roster,
            deadlines[at],
            is_behind=has_newcomers or history.facts.newest() > end,
            unplaced=rows[each.piece],
        )


def rows_of(cohorts: Cohorts) -> np.ndarray:
    """Rows for the risk table, with no score or click in them yet."""
    rows = np.zeros(len(cohorts.summary), ROW)
    rows["summary"] = cohorts.summary
    for flag in "member", "enrolled", "reachable", "rostered":
        rows[flag] = getattr(cohorts.roster, flag)
    return rows
