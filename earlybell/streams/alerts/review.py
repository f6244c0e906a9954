"""Opens and closes cases, given risks."""

from dataclasses import dataclass
from hashlib import sha256

import msgspec
import numpy as np

from earlybell.store.records import Alert, Checkpoint, Closure
from earlybell.streams.alerts.caseload import Case, Caseload, Policy
from earlybell.streams.alerts.reasons import Judge, concerns_of, explain
from earlybell.streams.features.cohort import Cohort

COURSE_ENDED = "the course ended"
JOINED = "the student has another case, under an id that was joined to this one"
_SPARE_CANDIDATES = 4


def alert_id(course: str, student: str, day: int) -> str:
    return sha256(msgspec.json.encode([course, student, day])).hexdigest()[:20]


def close_all(caseload: Caseload, day: int, time: float, out: Checkpoint) -> None:
    out.closures += [
        Closure(caseload.close(row, day).id, time, COURSE_ENDED) for row in list(caseload.cases)
    ]


@dataclass(frozen=True)
class Review:
    """Some of a course's students, as they stand at a close or between two."""

    cohort: Cohort
    rows: np.ndarray
    summary: np.ndarray
    risk: np.ndarray
    day: int
    time: float

    def close_cases(self, caseload: Caseload, policy: Policy, out: Checkpoint) -> None:
        # Yesterday is closed after today has begun, and knows nothing of today's cases.
        if not (judged := [row for row, case in caseload.cases.items() if case.day <= self.day]):
            return
        roster, why = self.cohort.roster, {}
        (places,) = np.isin(self.rows, judged).nonzero()
        concerned = concerns_of(self.summary[places]).any(1)
        # With nothing left to ask the student about, being under the floor is enough.
        recovered = self.risk[places] < np.where(concerned, policy.recovery, policy.floor)
        why.update(dict.fromkeys(self.rows[places[recovered]].tolist(), "the student recovered"))
        for row in judged:
            if not roster.member[row]:
                why[row] = "the id is no longer listed as a student of the course"
            elif not roster.enrolled[row]:
                why[row] = "the student withdrew"
            elif roster.has_outcome[row]:
                why[row] = "the student has a final result"
        out.closures += [
            Closure(caseload.close(row, self.day).id, self.time, why[row]) for row in why
        ]

    def open_cases(
        self, caseload: Caseload, policy: Policy, judge: Judge, model: str, out: Checkpoint
    ) -> None:
        """Spend the budget on the highest risks that have a reason."""
        affordable, roster = caseload.affordable(self.day), self.cohort.roster
        if not affordable:
            return
        (places,) = (roster.reachable[self.rows] & (self.risk >= policy.floor)).nonzero()
        places = places[concerns_of(self.summary[places]).any(1)]
        # Rounded, so that equal students are taken in the order of their ids on any machine.
        places = places[np.argsort(-self.risk[places].round(4), kind="stable")]
        free = [at for at in places.tolist() if caseload.may_raise(int(self.rows[at]), self.day)]
        free = free[: affordable + _SPARE_CANDIDATES]
        if not free:
            return
        history = self.cohort.history
        explained = zip(
            free, explain(self.cohort, self.rows[free], self.summary[free], judge), strict=True
        )
        for at, reasons in [(at, reasons) for at, reasons in explained if reasons][:affordable]:
            row = int(self.rows[at])
            student = history.students.names[row]
            case = Case(alert_id(history.name, student, self.day), self.day)
            caseload.open(row, case)
            kinds = [reason.kind for reason in reasons]
            kind = next((kind for kind in kinds if kind in ("never_started", "stopped")), kinds[0])
            texts, risk = [reason.text for reason in reasons], float(self.risk[at])
            out.alerts.append(
                Alert(case.id, history.name, student, self.day, self.time, risk, kind, texts, model)
            )
