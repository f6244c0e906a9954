"""Finished simulated courses, for tests that train."""

from datetime import date
from functools import cache
from types import SimpleNamespace

from earlybell.days import Days
from earlybell.identities import Identities
from earlybell.producers.simulator import Campus
from earlybell.streams.core.history.history import History
from earlybell.training.outcomes import finished_run, outcomes_of

DAYS = Days("UTC")


def simulated_campus(**shape):
    return Campus(date(2025, 1, 6), DAYS, **({"clicks_a_day": 1} | shape))


def histories_of(events):
    histories, archive = {}, SimpleNamespace(identities=Identities())
    for event in events:
        if event.course not in histories:
            histories[event.course] = History(event.course, DAYS, archive, None)
        histories[event.course].record([(event, event.time.timestamp())], "file")
    return list(histories.values())


@cache
def simulated_runs(seed=0, courses=3, enrolments=240, failing=0.3):
    campus = simulated_campus(seed=seed, courses=courses, enrolments=enrolments, failing=failing)
    histories = histories_of(event for day in campus.events() for event in day)
    return [finished_run(outcomes_of(history, history.runs()[0])) for history in histories]
