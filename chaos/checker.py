"""Compares what a disturbed run stored with what was sent, and with an undisturbed run."""

import json
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from kafka import TopicPartition

from chaos.deployment import Deployment
from chaos.load import SOURCES
from chaos.term import Enrolment

RISK_TOLERANCE = 1e-4
SHOWN = 3


class Case(NamedTuple):
    course: str
    student: str
    time: float
    id: str
    kind: str
    closed: float | None


@dataclass
class Results:
    applied: int  # Events in the checkpoints.
    clicks: Counter[Enrolment]
    risks: dict[Enrolment, float]  # In the term's courses, as are the cases.
    cases: list[Case]
    announced: list[str]  # The ids on the alerts topic.


def applied(deployment: Deployment, sources: list[str] = SOURCES, result: str = "applied") -> int:
    query = "SELECT sum(events) FROM tallies WHERE source = ANY(%s) AND result = %s"
    return int(deployment.sql(query, sources, result)[0][0] or 0)


def is_at_rest(deployment: Deployment) -> bool:
    """Whether the whole topic is in the checkpoints, and all that follows from it is done."""
    stored = dict(deployment.sql("SELECT number, next_offset FROM partitions"))
    ends = deployment.ends().items()
    return all(stored.get(tp.partition, 0) >= end for tp, end in ends) and not deployment.sql(
        "SELECT 1 FROM outbox UNION SELECT 1 FROM courses WHERE stale"
    )


def read_results(deployment: Deployment, seed: int) -> Results:
    term = f"seed{seed}-"
    rows = deployment.sql(
        "SELECT course, student, activity, risk FROM standings WHERE course ~ %s",
        f"^({term}|live-|SIM-)",
    )
    cases = deployment.sql(
        f"SELECT {', '.join(Case._fields)} FROM cases WHERE starts_with(course, %s)", term
    )
    return Results(
        applied(deployment),
        Counter({(course, student): clicks for course, student, clicks, _ in rows}),
        {(course, student): risk or 0 for course, student, _, risk in rows if term in course},
        [Case(*row) for row in cases],
        _announced(deployment),
    )


def _announced(deployment: Deployment) -> list[str]:
    topic, consumer, ids = TopicPartition(deployment.alerts, 0), deployment.consumer, []
    consumer.assign([topic])
    consumer.seek(topic, 0)
    end = consumer.end_offsets([topic])[topic]
    while consumer.position(topic) < end:
        ids += [json.loads(each.value)["id"] for each in consumer.poll(500).get(topic, [])]
    return ids


def problems(
    found: Results, events: int, clicks: Counter[Enrolment], undisturbed: Results
) -> list[str]:
    """`events` and `clicks` are the senders' count of what was acknowledged."""
    stored, due = {case.id for case in found.cases}, {case.id for case in undisturbed.cases}
    still_open = {case.id for case in undisturbed.cases if case.closed is None}
    wrong = {
        "events lost": max(0, events - found.applied),
        "events counted twice": max(0, found.applied - events),
        "clicks lost": [*(clicks - found.clicks).items()],
        "clicks counted twice": [*(found.clicks - clicks).items()],
        "alerts missing from the store": [*due - stored],
        "alerts missing from the topic": [*still_open - set(found.announced)],
        "alerts on the topic but not in the store": [*set(found.announced) - stored],
        "alerts that the undisturbed run did not raise": [*stored - due],
        "cases opened twice": [
            later
            for earlier, later in pairwise(sorted(found.cases, key=lambda case: case[:4]))
            if earlier[:2] == later[:2] and (earlier.closed is None or earlier.closed > later.time)
        ],
        "cases that differ": [
            case for case in found.cases if case.id in due and case not in undisturbed.cases
        ],
        "risks that differ": [
            key
            for key, risk in undisturbed.risks.items()
            if abs(found.risks.get(key, -1) - risk) > RISK_TOLERANCE
        ],
        "terms with no open case, which prove nothing": int(not still_open),
    }
    return [
        f"{name}: {each if isinstance(each, int) else f'{len(each)}, such as {each[:SHOWN]}'}"
        for name, each in wrong.items()
        if each
    ]
