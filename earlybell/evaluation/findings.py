"""Judges scores and alerts against what became of the students, in all and by group."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from earlybell.evaluation.intervals import Estimate, auc, count, gap, mean, median, share
from earlybell.evaluation.judged import Judged
from earlybell.evaluation.small_groups import LEAST_GROUP, pooled, spans, to_hide

MOST_VALUES = 20  # An attribute with more numbers than this is cut into quarters.
NOT_GIVEN, POOLED = "Not given", "Other groups, together"
_LEAST_BIN, _MOST_BINS = 30, 10
Figures = dict[str, Estimate | None]  # None where it is hidden, or there is nobody to count.


class Group(NamedTuple):
    division: str  # Such as "gender".
    name: str
    students: int
    figures: Figures


class Week(NamedTuple):
    day: int
    found: Estimate
    chance: float  # What a guess would get.


class Span(NamedTuple):
    """The enrolments in one or more weeks, which count from 0."""

    weeks: range
    failed: int
    passed: int


class RiskBin(NamedTuple):
    risk: float
    failed: Estimate


@dataclass(frozen=True)
class Findings:
    runs: int
    enrolments: int
    everyone: Group
    groups: list[Group]
    hidden_divisions: list[str]
    weekly: list[Week]
    calibration: list[RiskBin]
    first_alerts: list[Span]
    warnings: list[Span]  # By the weeks from an alert to a withdrawal.


class _Measure(NamedTuple):
    estimate: Callable[..., Estimate | None]
    base: np.ndarray  # The rows that it is of.
    columns: tuple[np.ndarray, ...]

    def of(self, rows: np.ndarray, people: np.ndarray) -> Estimate | None:
        rows = rows[self.base[rows]]
        return self.estimate(*(column[rows] for column in self.columns), people[rows])


def judge(judged: Judged, units: Mapping[str, "pd.Series[str]"] | None = None) -> Findings | None:
    """None if the students are too few to show.

    The enrolments need four more columns: `alerted`, the day of the first alert or NaN; `in_time`,
    the last day on which one counts as early; `was_live`, whether tutors could see the alerts in
    term; and `wait`, the seconds from the first alert to a contact, or NaN.
    """
    own = judged.enrolments
    people = pd.factorize(own.student)[0]
    if count(people) < LEAST_GROUP:
        return None
    measures = _measures(own)
    (everyone,) = _groups("", ["Everyone"], np.zeros(len(own), np.intp), people, measures)
    groups, hidden, shown = list[Group](), list[str](), list[np.ndarray]()
    attributes = ((str(name), _in_bands(values)) for name, values in judged.attributes.items())
    for division, values in (*(units or {}).items(), *attributes):
        numbers, found = pd.factorize(values.astype(object).fillna(NOT_GIVEN), sort=True)
        if len(found) < 2:
            continue
        is_pooled = pooled(numbers, people, shown)
        if is_pooled.all():
            hidden.append(division)
            continue
        names = [*found[~is_pooled], *[POOLED] * bool(is_pooled.any())]
        shown.append(np.where(is_pooled, len(names) - 1, (~is_pooled).cumsum() - 1)[numbers])
        groups += _groups(division, names, shown[-1], people, measures)
    return Findings(
        runs=int(_runs(own).max()) + 1,
        enrolments=len(own),
        everyone=everyone,
        groups=groups,
        hidden_divisions=hidden,
        weekly=_weekly(judged, people),
        calibration=_calibration(own, people) if everyone.figures["auc_across"] else [],
        first_alerts=_by_week(own.alerted, own, people) if everyone.figures["right"] else [],
        warnings=_by_week(_warning(own), own, people) if everyone.figures["warning"] else [],
    )


def _measures(own: pd.DataFrame) -> list[tuple[list[np.ndarray], dict[str, _Measure]]]:
    """In sets that are shown or hidden together, each with the rows that must not be few."""
    failed, risk, wait = own.failed.to_numpy(), own.risk.to_numpy(), own.wait.to_numpy()
    warning = _warning(own).to_numpy()
    everyone, alerted = np.ones(len(own), bool), own.alerted.notna().to_numpy()
    early, withdrew = (own.alerted <= own.in_time).to_numpy(), own.withdrew.notna().to_numpy()
    scored, warned, reached = ~np.isnan(risk), ~np.isnan(warning), ~np.isnan(wait)
    live = alerted & own.was_live.to_numpy()

    def rate(are: np.ndarray, among: np.ndarray) -> _Measure:
        return _Measure(share, among, (are,))

    outcomes = {"failed": failed, "withdrew": withdrew, "alerted": alerted}
    calibration = {
        "risk": _Measure(_mean_risk, scored, (risk,)),
        "rate": rate(failed, scored),
        "excess": _Measure(mean, scored, (risk - failed,)),
    }
    ranking = {
        "auc": _Measure(auc, scored, (failed, risk, _runs(own))),
        "auc_across": _Measure(auc, scored, (failed, risk, np.zeros(len(own), int))),
    }
    after_contact = {
        "passed_if_contacted": rate(~failed, reached),
        "passed_if_not": rate(~failed, live & ~reached),
    }
    return [
        ([everyone], {name: rate(are, everyone) for name, are in outcomes.items()}),
        ([scored], calibration),
        ([scored & failed, scored & ~failed], ranking),
        ([alerted, failed], {"right": rate(failed, alerted), "missed": rate(~alerted, failed)}),
        ([failed], {"reached": rate(early, failed)}),
        ([warned], {"warning": _Measure(median, warned, (warning,))}),
        ([live], {"contacted": rate(reached, live)}),
        ([reached], {"wait": _Measure(median, reached, (wait,))}),
        ([live, reached, live & ~reached], after_contact),
    ]


def _runs(own: pd.DataFrame) -> np.ndarray:
    return np.asarray(own.groupby(["course", "start"]).ngroup())


def _warning(own: pd.DataFrame) -> "pd.Series[float]":
    """The days from a first alert to a withdrawal."""
    return (own.withdrew - own.alerted).where(own.alerted <= own.withdrew)


def _mean_risk(risk: np.ndarray, people: np.ndarray) -> Estimate | None:
    found = mean(risk, people)
    return found and Estimate(found.value, max(0.0, found.low), min(1.0, found.high))


def _groups(
    division: str,
    names: list[str],
    numbers: np.ndarray,
    people: np.ndarray,
    measures: list[tuple[list[np.ndarray], dict[str, _Measure]]],
) -> Iterator[Group]:
    hidden = [to_hide(numbers, people, bases) for bases, _ in measures]
    missed = next(own["missed"] for _, own in measures if "missed" in own)
    for number, name in enumerate(names):
        (rows,) = (numbers == number).nonzero()
        figures = {
            key: None if is_hidden[number] else measure.of(rows, people)
            for is_hidden, (_, own) in zip(hidden, measures, strict=True)
            for key, measure in own.items()
        }
        own, others = figures["missed"], missed.of((numbers != number).nonzero()[0], people)
        figures["missed_gap"] = gap(own, others) if own and others else None
        yield Group(division, name, count(people[rows]), figures)


def _in_bands(values: "pd.Series[str]") -> "pd.Series[str]":
    """The bands at either end are open, so that none gives the age of the oldest student."""
    if values.nunique() <= MOST_VALUES:
        return values
    numbers = pd.to_numeric(values, errors="coerce")
    if not np.isfinite(numbers[values.notna()]).all():
        return values
    cuts = np.unique(numbers.quantile([0.25, 0.5, 0.75], "lower")).tolist()
    between = (f"over {low:g}, up to {high:g}" for low, high in pairwise(cuts))
    names = [f"{cuts[0]:g} or less", *between, f"over {cuts[-1]:g}"]
    return pd.cut(numbers, [-np.inf, *cuts, np.inf], labels=names).astype(object)


def _weekly(judged: Judged, people: np.ndarray) -> list[Week]:
    failed, runs, weeks = judged.enrolments.failed.to_numpy(), _runs(judged.enrolments), []
    places = judged.enrolments.index.get_indexer(pd.Index(judged.weekly.enrolment))
    days, risk = judged.weekly.day.to_numpy(), judged.weekly.risk.to_numpy()
    for day in np.bincount(days).nonzero()[0].tolist():
        (rows,) = (days == day).nonzero()
        fails, whose = failed[places[rows]], people[places[rows]]
        is_enough = min(count(whose[fails]), count(whose[~fails])) >= LEAST_GROUP
        if is_enough and (found := auc(fails, risk[rows], runs[places[rows]], whose)):
            weeks.append(Week(day, found, 0.5))
    return weeks


def _calibration(own: pd.DataFrame, people: np.ndarray) -> list[RiskBin]:
    """The bins are of equal size, so that none is a small group."""
    risk, failed = own.risk.to_numpy(), own.failed.to_numpy()
    rows = np.argsort(risk, kind="stable")[: own.risk.count()]
    bins = np.array_split(rows, np.clip(count(people[rows]) // _LEAST_BIN, 1, _MOST_BINS))
    found = ((risk[each].mean(), share(failed[each], people[each])) for each in bins)
    return [RiskBin(float(given), rate) for given, rate in found if rate]


def _by_week(days: "pd.Series[float]", own: pd.DataFrame, people: np.ndarray) -> list[Span]:
    """Quiet weeks are joined: a bar for one student would say how they ended."""
    has_day = days.notna().to_numpy()
    weeks, failed = days[has_day].to_numpy(np.intp) // 7, own.failed.to_numpy()[has_day]
    within = ((each, failed[np.isin(weeks, each)]) for each in spans(weeks, people[has_day]))
    return [Span(each, int(fails.sum()), int((~fails).sum())) for each, fails in within]
