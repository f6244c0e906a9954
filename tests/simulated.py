"""Finished simulated courses, for tests that train."""

from datetime import date
from functools import cache
from types import SimpleNamespace

from earlybell.days import Days
from earlybell.identities import Identities
from earlybell.producers.simulator import Campus
from earlybell.streams.core.course import Course
from earlybell.streams.core.recorder import Arrival, Recorder
from earlybell.training.outcomes import finished_run, outcomes_of

DAYS = Days("UTC")


def simulated_campus(**shape):
    return Campus(date(2025, 1, 6), DAYS, **({"clicks_a_day": 1} | shape))


def histories_of(events):
    events, identities = list(events), Identities()
    ids, archive = [event.course for event in events], SimpleNamespace(identities=identities)
    homes = {name: Course(name, DAYS, archive, {}) for name in dict.fromkeys(ids)}
    instants = [event.time.timestamp() for event in events]
    Recorder().record([Arrival(identities, "file", 0, homes, events, instants, ids)])
    return [course.history for course in homes.values()]


@cache
def simulated_runs(seed=0, courses=3, enrolments=240, failing=0.3):
    campus = simulated_campus(seed=seed, courses=courses, enrolments=enrolments, failing=failing)
    histories = histories_of(event for day in campus.events() for event in day)
    return [finished_run(outcomes_of(history, history.runs()[0])) for history in histories]
