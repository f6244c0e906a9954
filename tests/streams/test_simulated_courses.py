"""On simulated twelve-week courses, with the starter model, alerts are few and right."""

import json

import pytest

from earlybell.events import encoder
from earlybell.producers import simulator
from tests.campus import START


def run_term(campus, **shape):
    simulated = simulator.Campus(START, campus.days, seed=11, clicks_a_day=1, **shape)
    events = [json.loads(encoder.encode(event)) for day in simulated.events() for event in day]
    campus.backfill(events, through=83, now=100)
    failed = {(each["course"], each["student"]) for each in events if each.get("passed") is False}
    return {(alert["course"], alert["student"]) for alert in campus.alerts()}, failed


@pytest.mark.parametrize(
    "shape",
    [
        {"courses": 1, "enrolments": 20, "failing": 0.2},
        {"courses": 2, "enrolments": 200, "failing": 0.1},
    ],
)
def test_alerts_are_few_and_right(campus, shape):
    alerted, failed = run_term(campus, **shape)
    assert len(alerted) <= shape["enrolments"] / 4
    assert len(alerted & failed) >= 0.75 * max(len(alerted), len(failed))


def test_a_healthy_class_gets_none(campus):
    assert run_term(campus, courses=1, enrolments=100, failing=0) == (set(), set())
