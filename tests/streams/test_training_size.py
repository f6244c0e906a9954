"""However many have finished, training holds a bounded number of rows, and few copies of each."""

import tracemalloc
from collections import Counter
from dataclasses import replace

import numpy as np

from earlybell.days import Days
from earlybell.models.training import train_blend
from earlybell.store.state.checkpoints import Checkpoints
from earlybell.training import corpus
from tests.simulated import simulated_runs
from tests.streams.test_retraining import finished_events, store


def sizes(runs):
    in_lessons = sum(len(each.happened) for run in runs for each in run.lessons.values())
    return sum(len(run.days) for run in runs), in_lessons


def rows_by_enrolment(runs):
    return Counter((run.name, person) for run in runs for person in run.people.tolist())


def test_rows_and_lessons_are_thinned_evenly_to_their_bounds(campus, monkeypatch):
    store(campus, finished_events(courses=12))
    checkpoints = Checkpoints(campus.database)
    stored = checkpoints, Days(campus.database.timezone()), checkpoints.course_names()
    whole = corpus.finished_runs(*stored)
    bounds = np.array(sizes(whole)) // 4
    monkeypatch.setattr(corpus, "MOST_ROWS", bounds[0])
    monkeypatch.setattr(corpus, "MOST_LESSON_ROWS", bounds[1], raising=False)
    thinned = corpus.finished_runs(*stored)

    assert (0.6 * bounds < sizes(thinned)).all() and (sizes(thinned) < 1.1 * bounds).all()
    had, kept = rows_by_enrolment(whole), rows_by_enrolment(thinned)
    assert all(abs(kept[each] - rows / 4) < 1.2 for each, rows in had.items())
    assert set(np.concatenate([run.days for run in thinned])) == set(whole[0].days)


def test_training_holds_under_three_times_its_rows():
    train_blend(simulated_runs(), effort=0)  # So that imports are not counted.
    runs = [replace(run, lessons={}) for run in simulated_runs()] * 4
    size = sum(part.nbytes for run in runs for part in run.inputs)
    tracemalloc.start()
    try:
        train_blend(runs, effort=0)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak / size < 3
