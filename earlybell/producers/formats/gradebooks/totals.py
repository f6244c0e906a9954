"""A gradebook's course totals, and the final outcomes that follow from them.

A platform's running total leaves out the work that has no mark, so one good essay of five can show
as 90%. For an outcome, missing work counts as nothing: the total is held against the whole course.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from earlybell.errors import EarlybellError
from earlybell.producers.chunks import Skip
from earlybell.producers.formats.tables.cells import Amount, Cell, Word, bare_numbers
from earlybell.producers.formats.tables.outcomes import reaches, share_needs_maximum
from earlybell.producers.formats.tables.table import Table
from earlybell.producers.formats.translation import share

SET_FOR_ALL = (
    0.25  # Work that fewer of a class have done, such as a resit, is not held against all.
)
_FIT = 0.002  # How far rounding can move a share.
UNWEIGHED = "with work missing from a percentage total: export points beside the percentages"


@dataclass
class Standing:
    """One student's total, in each form that the gradebook gives."""

    points: Cell
    percent: Cell  # Of the work that has been marked.
    final: Cell  # Of all the work.
    most: float | None  # What their points are out of.
    scores: list[float]  # Of each assessment; NaN without one.
    owed: list[bool]  # Whether each assessment is without a mark or an excusal.

    @property
    def shown(self) -> Cell:
        if isinstance(self.percent, Amount):
            return self.percent
        if isinstance(self.points, Amount) and self.most != 0:  # 0 of 0: nothing is marked yet.
            return Amount(self.points.points, self.points.most or self.most)
        return Word.BLANK

    @property
    def has_total(self) -> bool:
        return any(isinstance(cell, Amount) for cell in (self.points, self.percent, self.final))


def maximum_behind(points: Cell, percent: Cell) -> float | None:
    """What points are out of, given their percentage: the roundest number that fits both."""
    if not (isinstance(points, Amount) and isinstance(percent, Amount) and percent.most):
        return None
    if (part := percent.points / percent.most) <= 0 or points.points <= 0:
        return None
    exact = points.points / part
    rounded = (round(exact, digits) for digits in (0, 1, 2))
    return next(
        (most for most in rounded if abs(most * part - points.points) <= 1e-4 * most), exact
    )


class Finals:
    """Decides a class's outcomes by --pass-mark."""

    def __init__(
        self,
        table: Table,
        standings: list[Standing],
        most: float | None,
        maxima: list[float | None],
        is_running: bool,
    ) -> None:
        """`most` is the total's stated maximum, and `maxima` are the assessments'."""
        self._table, self._needed = table, table.options.pass_mark or 0.0
        self._is_running = is_running
        self._totalled = totalled = [each for each in standings if each.has_total]
        if standings and not totalled:
            raise EarlybellError(
                f"{table.sheet.name} has no course total for --pass-mark. If a column holds the "
                "final scores, name it: --columns score=NAME."
            )
        own = [each.most for each in totalled if each.most]
        self._most = float(np.quantile(own, 1 - SET_FOR_ALL, method="higher")) if own else most
        has_percent = any(
            isinstance(cell, Amount) for each in totalled for cell in (each.percent, each.final)
        )
        self._in_percent = (has_percent or (bool(own) and is_running)) and self._needed <= 100
        if self._most is None and 0 < self._needed < 1 and bare_numbers(e.shown for e in totalled):
            raise EarlybellError(share_needs_maximum(table))
        self._maxima = maxima
        self._weights = self._fit_weights() if is_running and has_percent and not own else None
        self._refuse_if_in_doubt()

    def outcome(self, standing: Standing) -> tuple[bool, float | None]:
        """Whether they passed, and their share of the whole course."""
        if not standing.has_total:
            if Word.MISSED in (standing.points, standing.percent) or all(standing.owed):
                return False, 0.0
            raise Skip("with no result yet")
        score, is_exact = self._score(standing)
        if isinstance(points := standing.points, Amount) and not (
            self._in_percent and score is not None
        ):
            passed = reaches(self._needed, points.points, score)
        else:
            passed = reaches(self._needed, 100 * (score or 0), score)
        if passed and not is_exact:
            raise Skip(UNWEIGHED)
        return passed, score if is_exact else None

    def _score(self, standing: Standing) -> tuple[float | None, bool]:
        """If it is not exact, it is the most that they can have."""
        points, percent, final = standing.points, standing.percent, standing.final
        if isinstance(final, Amount):
            return share(final.points, final.most), True
        if isinstance(points, Amount) and (self._is_running or not isinstance(percent, Amount)):
            most = points.most or max(standing.most or 0, self._most or 0)
            if most or not isinstance(percent, Amount):
                return share(points.points, most), True
        score = share(percent.points, percent.most) if isinstance(percent, Amount) else None
        missing = self._set_for_all & np.array(standing.owed, bool)
        if not (self._is_running and score and missing.any()):
            return score, True
        if self._weights is None:
            return score, False
        marked = self._weights[~np.isnan(standing.scores)].sum()
        return round(float(score * marked / (marked + self._weights[missing].sum())), 6), True

    @cached_property
    def _set_for_all(self) -> np.ndarray:
        owed = np.array([each.owed for each in self._totalled], bool)
        return np.asarray((~owed).mean(axis=0) >= SET_FOR_ALL)

    def _fit_weights(self) -> np.ndarray | None:
        """The assessments' weights, if the class's totals are weighted means and pin them down."""
        known = [each for each in self._totalled if isinstance(each.percent, Amount)]
        if not known:
            return None
        totals = np.array([self._shown_share(each) for each in known])
        scores = np.array([each.scores for each in known]).reshape(len(known), -1)
        is_marked = ~np.isnan(scores)
        used = is_marked.any(axis=0)
        if not used.any():
            return None
        # With the right weights, each student's marks balance about their total.
        offsets = np.nan_to_num(scores - totals[:, None])[:, used]
        system = np.vstack([offsets, np.ones(used.sum())])
        solved, _, rank, _ = np.linalg.lstsq(system, np.r_[np.zeros(len(known)), 1], rcond=_FIT)
        candidates = [np.array([most or np.nan for most in self._maxima])[used]]
        candidates += [solved] if rank == used.sum() and solved.min() > -_FIT else []
        for candidate in candidates:
            weights = np.zeros(len(used))
            weights[used] = candidate.clip(0) / candidate.sum()
            if (np.abs(offsets @ weights[used]) <= _FIT * (is_marked @ weights)).all():
                return weights
        return None

    @staticmethod
    def _shown_share(standing: Standing) -> float:
        percent = standing.percent
        return (share(percent.points, percent.most) or 0.0) if isinstance(percent, Amount) else 0.0

    def _refuse_if_in_doubt(self) -> None:
        """A pass mark that fails everyone as a percentage was probably meant in points."""
        needed, most = self._needed, self._most
        if not (self._in_percent and needed >= 1 and most and most > 100):
            return
        if all(100 * (self._score(each)[0] or 0) < needed for each in self._totalled):
            raise EarlybellError(
                f"In {self._table.sheet.name} nobody reaches {needed:g}%. For {needed:g} points of "
                f"{most:g}, give --pass-mark {needed / most:.6g}; for the percentage, "
                f"--pass-mark {min(needed, 99.9999) / 100:g}."
            )
