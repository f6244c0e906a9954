"""Scores depend on the events alone, and on none that came after their day."""

import json
import random
from datetime import date

import pytest

from earlybell.days import Days
from earlybell.events import encoder
from earlybell.producers import simulator
from tests.campus import START, Campus, at, on

LAST_DAY = 44


@pytest.fixture(scope="module")
def events():
    campus = simulator.Campus(
        START, Days("UTC"), seed=3, courses=3, enrolments=90, failing=0.4, clicks_a_day=1
    )
    return [
        json.loads(encoder.encode(event)) for day in campus.events(last=LAST_DAY) for event in day
    ]


@pytest.fixture(scope="module")
def reference(events, tmp_path_factory):
    campus = Campus(tmp_path_factory.mktemp("reference"))
    campus.backfill(events, through=LAST_DAY)
    assert len(campus.scores()) > 3000 and len(campus.alerts()) > 4
    return campus


@pytest.mark.parametrize("partitions, batch, seed", [(1, 7, 0), (3, 1000, 1), (8, 50, 2)])
def test_any_order_batch_size_and_partition_count_gives_the_same_scores(
    tmp_path, events, reference, partitions, batch, seed
):
    campus = Campus(tmp_path, partitions, batch)
    campus.backfill(random.Random(seed).sample(events * 2, len(events) * 2), through=LAST_DAY)
    assert campus.scores() == pytest.approx(reference.scores(), abs=1e-6)
    assert [alert["id"] for alert in campus.alerts()] == [
        alert["id"] for alert in reference.alerts()
    ]


def test_living_through_the_days_with_restarts_gives_the_backfills_scores(
    tmp_path, events, reference
):
    campus, remaining = Campus(tmp_path, partitions=2), list(events)
    for day in range(LAST_DAY + 1):
        campus.wait(hours=23.9 - campus.hour)
        today = [event for event in remaining if event["time"] < at(day + 1, 0).isoformat()]
        remaining = remaining[len(today) :]
        campus.publish(sorted(today, key=lambda event: event["course"]))
        campus.consume()
        if day % 10 == 3:
            campus.restart()
            campus.process()
        campus.wait(hours=2)
    assert campus.scores() == pytest.approx(reference.scores(), abs=1e-6)


@pytest.mark.parametrize("late", ["activity", "submission", "mark"])
def test_a_backlog_of_many_closes_scores_each_day_without_what_came_after_its_close(
    tmp_path, events, late
):
    days, draw = 24, random.Random(late)
    by_day = [[] for _ in range(LAST_DAY + 4)]
    for event in events:
        day = max(0, (date.fromisoformat(event["time"][:10]) - START).days)
        is_late = event["type"] == late and draw.random() < (0.01 if late == "activity" else 0.3)
        by_day[day + 2 * is_late].append(event)
    courses, results = sorted({event["course"] for event in events}), []
    for is_backlog in False, True:
        campus = Campus(tmp_path / str(is_backlog))
        for day in range(days):
            campus.now = at(day + 1, 1).timestamp()
            campus.publish(sorted(by_day[day], key=lambda event: event["course"]))
            closes = [campus.event("close", course=each, through=on(day)) for each in courses]
            campus.publish(closes, "clock")
            if not is_backlog:
                campus.consume()
        campus.process()
        results.append((campus.scores(), sorted(alert["id"] for alert in campus.alerts())))
    (scores, alerts), (backlog_scores, backlog_alerts) = results
    assert backlog_scores == pytest.approx(scores, abs=1e-6)
    assert backlog_alerts == alerts != []


@pytest.mark.parametrize("day", [9, 23, 36])
def test_deleting_everything_after_a_day_leaves_its_scores_unchanged(
    tmp_path, events, reference, day
):
    campus = Campus(tmp_path)
    campus.backfill(
        [event for event in events if event["time"] < at(day + 1, 0).isoformat()], through=day
    )
    expected = {key: risk for key, risk in reference.scores().items() if key[1] <= day}
    assert campus.scores() == pytest.approx(expected, abs=1e-6)


def test_a_later_regrade_or_new_due_date_cannot_leak_into_an_earlier_day(
    tmp_path, events, reference
):
    campus = Campus(tmp_path)
    late = {"time": at(40).isoformat()}
    changed = [
        event | late | {"id": f"re-{event['id']}", "score": 0.01}
        for event in events
        if event["type"] == "mark"
    ][::2]
    changed += [
        event | late | {"id": f"re-{event['id']}", "optional": True}
        for event in events
        if event["type"] == "assessment"
    ]
    campus.backfill(events + changed, through=LAST_DAY)
    scores, expected = campus.scores(), reference.scores()
    assert max(abs(scores[key] - expected[key]) for key in expected if key[1] < 40) < 1e-6
    assert max(abs(scores[key] - expected[key]) for key in expected if key[1] == 40) > 0.1
