"""Finished simulated courses, for tests that train."""

from datetime import date
from functools import cache
from types import SimpleNamespace

from earlybell.days import Days
from earlybell.identities import Identities
from earlybell.producers.simulator import Campus
from earlybell.streams.core.course import Course
from earlybell.streams.core.gathering import Arrival, Sender
from earlybell.streams.core.loaded_courses import LoadedCourses
from earlybell.streams.core.recorder import Recorder
from earlybell.training.outcomes import finished_run, outcomes_of

DAYS = Days("UTC")


def simulated_campus(**shape):
    return Campus(date(2025, 1, 6), DAYS, **({"clicks_a_day": 1} | shape))


def histories_of(events):
    events, recorder = list(events), Recorder()
    archive = SimpleNamespace(identities=Identities(), set_aside_courses=dict)
    ids, loaded = [event.course for event in events], LoadedCourses(DAYS, archive, bool)
    homes = {name: Course(name, DAYS, archive, {}) for name in dict.fromkeys(ids)}
    arrival = Arrival(homes, events, [event.time.timestamp() for event in events], ids)
    recorder.gather(Sender(loaded, "file", None), arrival)
    recorder.record()
    return [course.history for course in homes.values()]


@cache
def simulated_runs(seed=0, courses=3, enrolments=240, failing=0.3):
    campus = simulated_campus(seed=seed, courses=courses, enrolments=enrolments, failing=failing)
    histories = histories_of(event for day in campus.events() for event in day)
    return [finished_run(outcomes_of(history, history.runs()[0])) for history in histories]
