"""The sums over a class's clicks are those that counting day by day gives."""

import random

import msgspec
import pytest

from earlybell.events import AnyEvent
from earlybell.streams.core.features.cohort import Cohorts, roster_on
from earlybell.streams.core.features.stack import end_of
from earlybell.streams.core.features.summary import Column
from tests.campus import START, at, on
from tests.simulated import histories_of

FIRST, LAST = -6, 44
BREAK = range(20, 25)
COUNTED = [day for day in range(FIRST, LAST + 1) if day not in BREAK]


def history_with(clicks, joined, days):
    """The days' clicks come in this order. One more student comes daily, so no day is an outage."""
    pause = {"start": on(BREAK[0]), "end": on(BREAK[-1])}

    def event(kind, day, name, **fields):
        head = {"type": kind, "id": f"{kind}{day}{name}", "course": "C", "time": at(day)}
        return msgspec.convert(head | fields, AnyEvent)

    events = [event("course", -20, "", start=on(0), end=on(90), breaks=[pause])]
    events += [event("enrolment", day, who, student=who) for who, day in joined.items()]
    for day in days:
        counts = {"daily": 1} | {who: own[day] for who, own in clicks.items() if day in own}
        events += [
            event("activity", day, who, student=who, channel="forum", count=count)
            for who, count in counts.items()
        ]
    return histories_of(events)[0]


def counted_by_hand(clicks, joined):
    by_day = dict.fromkeys(COUNTED, 0)
    for day, count in clicks.items():
        by_day[BREAK[0] - 1 if day in BREAK else day] += count
    expected = [day for day in COUNTED if day >= joined or by_day[day]]
    in_term = [day for day in expected if day >= 0]
    gaps = [0]
    for day in in_term:
        gaps.append(0 if by_day[day] else gaps[-1] + 1)
    return {
        Column.CLICKS_7: sum(by_day[day] for day in COUNTED[-7:]),
        Column.FORUM_28: sum(by_day[day] for day in COUNTED[-28:]),
        Column.CLICKS_ALL: sum(clicks.values()),
        Column.ACTIVE_28: sum(by_day[day] > 0 for day in COUNTED[-28:]),
        Column.DAYS_ALL: len(expected),
        Column.DAYS_IN_TERM: len(in_term),
        Column.LAST_CLICK: START.toordinal() + max(clicks) if clicks else 0,
        Column.DAYS_SINCE_CLICK: sum(day > max(clicks, default=FIRST) for day in in_term),
        Column.USUAL_GAP: pytest.approx(sum(gaps) / len(in_term)),
    }


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_activity_is_summed_over_the_days_that_count(is_shuffled):
    draw, days = random.Random(0), list(range(FIRST, LAST + 1))
    joined = {f"s{number}": draw.choice([-9, -9, 10, 22]) for number in range(6)}
    clicks = {
        who: {day: draw.randint(1, 9) for day in range(first, LAST + 1) if draw.random() < habit}
        for (who, day), habit in zip(joined.items(), [0, 0.05, 0.1, 0.2, 0.3, 0.5], strict=True)
        for first in [max(day, FIRST)]
    }
    history = history_with(clicks, joined, draw.sample(days, len(days)) if is_shuffled else days)
    moments = [end_of(history, START.toordinal() + day) for day in (3, LAST)]
    _, cohort = Cohorts(moments).each()
    assert (cohort.calendar.counted - START.toordinal()).tolist() == COUNTED
    assert roster_on(moments[1]).joined.tolist() == cohort.roster.joined.tolist()
    for who, own in clicks.items():
        wanted, summary = counted_by_hand(own, joined[who]), cohort.summary[history.students[who]]
        assert {column: summary.item(column) for column in wanted} == wanted
