"""Did it work here? Reviews a term from the scores and alerts that are in the store."""

import logging
import math
import threading
from collections.abc import Callable, Collection, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from earlybell.days import Days
from earlybell.errors import EarlybellError
from earlybell.evaluation.findings import Findings, judge
from earlybell.evaluation.judged import JudgedRun, closes_of, judged_run, together
from earlybell.models.card import STARTER_FILE, read_card
from earlybell.store.cases.for_review import Led, alerts_and_contacts, course_editions, led_by
from earlybell.store.engine.database import Database
from earlybell.store.models import Registry
from earlybell.store.people.scope import Viewer
from earlybell.store.people.unit_filters import units_of
from earlybell.store.state.checkpoints import Checkpoints
from earlybell.store.state.editions import identities_edition
from earlybell.streams.core.blame import describe, is_a_courses_fault
from earlybell.streams.core.course import Course
from earlybell.streams.core.history.facts import Kind
from earlybell.training.outcomes import NEARLY_COMPLETE, outcomes_of
from earlybell.words import plural

EVERY_TERM = "all"
_COURSES_A_READ = 16

logger = logging.getLogger(__name__)


class Review(NamedTuple):
    term: str
    terms: list[str]  # Those that could be reviewed, the latest first.
    courses: int
    findings: Findings | None
    caveats: list[str]
    by_starter: bool = False
    has_attributes: bool = True  # Whether it may be divided by protected group.


class _Run(NamedTuple):
    name: str
    term: str
    judged: JudgedRun | None  # None if it has too few results.
    models: frozenset[str] = frozenset()


@dataclass
class _Course:
    edition: Hashable
    runs: list[_Run] = field(default_factory=list)
    unread: set[str] = field(default_factory=set)  # Terms with results that are not yet judged.
    is_damaged: bool = False


class _Finished(NamedTuple):
    course: str
    run: _Run
    judged: JudgedRun
    seen: np.ndarray  # Which of its enrolments the viewer leads.


def term_of(start: int) -> str:
    """The half-year in which a course began. Terms share no run, so none is another plus a few."""
    day = date.fromordinal(start)
    return f"{day.year}-H{1 + (day.month > 6)}"


def term_in_words(term: str) -> str:
    if term == EVERY_TERM:
        return "every term"
    return f"{'January to June' if term.endswith('1') else 'July to December'} {term[:-3]}"


class Reviewer:
    """Keeps what it has read of each course, until that course changes."""

    def __init__(
        self, database: Database, days: Days, archive: Callable[[], Checkpoints] | None = None
    ) -> None:
        """`archive` may keep everyone's ids between reviews, as long as they are up to date."""
        self._database, self._days = database, days
        self._archive = archive or partial(Checkpoints, database)
        self._courses: dict[str, _Course] = {}
        self._lock = threading.Lock()

    def review(self, viewer: Viewer, term: str = "", courses: Collection[str] = ()) -> Review:
        """Of the students whom the viewer leads. With no term, of the latest that has results."""
        with self._lock:
            with self._database.reading() as connection:
                led, ids = led_by(connection, viewer), identities_edition(connection)
            checkpoints = self._archive()
            known = self._survey(checkpoints, ids, led, courses)
            unread = {each for course in known.values() for each in course.unread}
            # With years of history, only the term that is shown is read in full.
            for wanted in [term] if term else sorted(unread, reverse=True):
                if not term and any(each.run.term > wanted for each in _finished(known, led)):
                    break
                self._read_term(checkpoints, known, wanted)
            finished = _finished(known, led)
            runs = [(name, run) for name, course in known.items() for run in course.runs]
            unread = {each for course in known.values() for each in course.unread}
        terms = sorted({each.run.term for each in finished} | unread, reverse=True)
        if terms and term not in ("", EVERY_TERM, *terms, *(run.term for _, run in runs)):
            raise EarlybellError(f"No term {term} has results. These do: {', '.join(terms)}.")
        term, caveats = term or (terms[0] if terms else ""), []
        if damaged := [name for name, course in known.items() if course.is_damaged]:
            caveats.append(f"Left out, as their stored state is damaged: {_some(damaged)}.")
        if lacking := [
            name for name, run in runs if not run.judged and term in ("", EVERY_TERM, run.term)
        ]:
            caveats.append(
                f"Left out, as under {NEARLY_COMPLETE:.0%} of the students who stayed have a final "
                f"result, or no day was scored: {_some(lacking)}."
            )
        if not (chosen := [each for each in finished if term in (EVERY_TERM, each.run.term)]):
            return Review(term, terms, 0, None, caveats)

        judged = together([own for _, _, own, _ in chosen])
        with self._database.reading() as connection:
            _add_alerts(judged.enrolments, connection, checkpoints, self._days)
            judged = judged.only(np.concatenate([seen for *_, seen in chosen]))
            programmes = _programmes(judged.enrolments, connection)
        own = judged.enrolments
        if replayed := own.course[~own.was_live].unique().tolist():
            caveats.append(
                f"These were loaded after they had ended, so tutors saw no alert in term: "
                f"{_some(replayed)}. Their figures are what earlybell would have said."
            )
        versions = {version for _, run, _, _ in chosen for version in run.models}
        taught = self._taught(versions)
        if seen_before := [
            name for name, run, _, _ in chosen if any(run.name in taught[v] for v in run.models)
        ]:
            caveats.append(
                f"The model had been trained on these, so the figures flatter it: "
                f"{_some(seen_before)}."
            )
        # One review less another is a review of the few between them. So only one review of a
        # term has protected groups, and it shares no enrolment with any other that has them.
        is_whole = led.is_everyone and not courses and len({own.run.term for own in chosen}) == 1
        if not is_whole:
            judged = judged._replace(attributes=judged.attributes[[]])
        findings = judge(judged, {"programme": programmes})
        by_starter = any(version.startswith("starter") for version in versions)
        return Review(term, terms, len(chosen), findings, caveats, by_starter, is_whole)

    def _survey(
        self, checkpoints: Checkpoints, ids: Hashable, led: Led, courses: Collection[str]
    ) -> dict[str, _Course]:
        """Finds the terms in which each course has results, without reading its clicks."""
        with self._database.reading() as connection:
            editions = course_editions(connection)
        if unknown := sorted(set(courses) - set(editions)):
            raise EarlybellError(f"There is no course {', '.join(unknown)}.")
        self._courses = kept = {
            name: course
            for name, course in self._courses.items()
            if course.edition == (ids, editions.get(name)) and not course.is_damaged
        }
        wanted = [name for name in sorted(set(courses) or editions) if led.opens(name)]
        for name, stored in checkpoints.without_clicks([n for n in wanted if n not in kept]):
            course = _Course((ids, editions[name]))
            with _noting_damage(name, course):
                history = Course(name, self._days, checkpoints, {name: stored}).history
                results = self._days.among(history.facts.all_of(Kind.OUTCOME).times)
                for run in history.runs():
                    has_results = any(run.first <= day <= run.last for day in results)
                    if run.start:
                        course.runs.append(_Run(name, term_of(run.start), None))
                        course.unread.update([term_of(run.start)] * has_results)
                    elif has_results:  # Only its clicks can say when it began.
                        course.runs = self._runs(Course(name, self._days, checkpoints), checkpoints)
            kept[name] = course
        return {name: kept[name] for name in wanted if name in kept}

    def _read_term(self, archive: Checkpoints, known: dict[str, _Course], term: str) -> None:
        names = [
            name for name, own in known.items() if own.unread and term in (EVERY_TERM, *own.unread)
        ]
        for first in range(0, len(names), _COURSES_A_READ):
            read = archive.courses(some := names[first : first + _COURSES_A_READ])
            for name in some:
                with _noting_damage(name, course := known[name]):
                    course.runs = self._runs(Course(name, self._days, archive, read), archive)
                    course.unread = set()

    def _runs(self, course: Course, archive: Checkpoints) -> list[_Run]:
        history, stored, runs = course.history, archive.scores(course.name), []
        for outcomes in (outcomes_of(history, run) for run in history.runs()):
            start, last = outcomes.start, outcomes.last
            closes = closes_of(stored, start, last) if outcomes.is_finished else {}
            models = frozenset(each.model for each in stored if start <= each.day <= last)
            judged = judged_run(outcomes, closes) if closes else None
            runs.append(_Run(outcomes.name, term_of(start), judged, models))
        return runs

    def _taught(self, versions: set[str]) -> dict[str, list[str]]:
        """The runs that each model was trained on."""
        registry, starter = Registry(self._database), read_card(STARTER_FILE.read_bytes())
        stored = {each.version for each in registry.versions()}
        return {
            version: (read_card(registry.stored(version)) if version in stored else starter).runs
            for version in versions
        }


def _finished(known: dict[str, _Course], led: Led) -> list[_Finished]:
    return [
        _Finished(name, run, run.judged, seen)
        for name, course in known.items()
        for run in course.runs
        if run.judged and (seen := led.has(name, run.judged.enrolments["student"])).any()
    ]


@contextmanager
def _noting_damage(name: str, course: _Course) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not is_a_courses_fault(error):
            raise
        logger.error("Course %r is left out of the review. %s", name, describe(error))
        course.runs, course.unread, course.is_damaged = [], set(), True


def _add_alerts(
    enrolments: pd.DataFrame, connection: Connection, checkpoints: Checkpoints, days: Days
) -> None:
    """An alert counts from the day on which tutors could see it, if that was in time to act."""
    alerts, contacts = alerts_and_contacts(connection, set(enrolments.course))
    name_of = checkpoints.identities.name_of
    own = enrolments[["course", "student", "start", "last", "withdrew"]].reset_index(names="at")

    def matched(rows: Collection[Collection[object]], *columns: str) -> pd.DataFrame:
        found = pd.DataFrame(list(rows), columns=["course", "student", *columns])
        found["student"] = [name_of("student", id_) for id_ in found.student.tolist()]
        kinds = {"course": own.course.dtype, "student": own.student.dtype}
        return found.astype(kinds | dict.fromkeys(columns, float)).merge(own)

    raised = matched(alerts, "day", "shown", "lapsed")
    raised["day"] -= raised.start
    raised["seen"] = days.of_each(raised.shown.to_numpy()) - raised.start
    raised = raised[raised.day.between(0, raised["last"])].sort_values("day", kind="stable")
    # In a run that was loaded once it was over, an alert counts from its own day.
    in_term = (raised.seen <= raised["last"]).groupby([raised.course, raised.start])
    runs = pd.MultiIndex.from_frame(enrolments[["course", "start"]])
    enrolments["was_live"] = in_term.any().reindex(runs, fill_value=True).to_numpy(bool)
    is_live = in_term.transform("any")
    raised["day"] = raised.seen.clip(raised.day).where(is_live, raised.day)
    raised = raised[~(is_live & (raised.lapsed < raised.shown))]  # It was over before it was seen.
    raised = raised[raised.day <= raised.withdrew.fillna(raised["last"])]
    first = raised.drop_duplicates("at").set_index("at")
    enrolments["alerted"], enrolments["in_time"] = first.day, enrolments["last"] // 2

    made = matched(contacts, "time")
    made = made[days.of_each(made.time.to_numpy()) <= made.start + made["last"]]
    waits = made.time - made["at"].map(first.shown)
    enrolments["wait"] = waits[waits >= 0].groupby(made["at"]).min()
    enrolments["wait"] = enrolments.wait.where(enrolments.was_live, math.nan)


def _programmes(enrolments: pd.DataFrame, connection: Connection) -> "pd.Series[str]":
    """A student of two programmes is in a group of that pair, so that no groups overlap."""
    pairs = list(zip(enrolments.course.tolist(), enrolments.student.tolist(), strict=True))
    units = units_of(connection, pairs, ["programme"])
    names = [" and ".join(units[pair].get("programme", ())) or None for pair in pairs]
    return pd.Series(names, enrolments.index, object)


def _some(courses: list[str], most: int = 5) -> str:
    names = list(dict.fromkeys(courses))
    others = f" and {plural(len(names) - most, 'other')}" if names[most:] else ""
    return ", ".join(names[:most]) + others
