"""Coverage of the class's resources, lag behind the class, and regularity."""

import math

import msgspec
import numpy as np
import pytest

from earlybell.events import AnyEvent
from earlybell.models.inputs import AT, STAND_INS, TERM_CHANNELS
from earlybell.models.interface import sigmoid
from earlybell.streams.core.features.cohort import cohort_on
from earlybell.streams.core.features.summary import Column
from tests.campus import START, at, on, starter
from tests.simulated import histories_of

PEERS = [f"peer-{number}" for number in range(8)]


def cohort_of(visits, day=27, more=()):
    """The peers read a new page each day. `visits` has (student, day, resource) for the others."""
    visits = [*visits, *((peer, day, f"page-{day}") for peer in PEERS for day in range(40))]
    events = [
        {"type": "course", "time": at(-5), "start": on(0), "end": on(83)},
        *({"type": "enrolment", "time": at(-5), "student": who} for who, _, _ in visits),
        *(
            {"type": "activity", "time": at(day), "student": who, "resource": name}
            for who, day, name in visits
        ),
        *more,
    ]
    (history,) = histories_of(
        msgspec.convert(event | {"id": str(number), "course": "C"}, AnyEvent)
        for number, event in enumerate(events)
    )
    return cohort_on(history, START.toordinal() + day)


def summary_of(cohort, student):
    return cohort.summary[cohort.history.students[student]]


def inputs_of(cohort, student):
    return cohort.inputs(np.array([cohort.history.students[student]]))


def test_as_many_clicks_on_one_page_cover_less_and_raise_the_risk():
    cohort = cohort_of([("stuck", day, "page-0") for day in range(40)])
    assert summary_of(cohort, "peer-0")[Column.COVERAGE] == 1
    assert summary_of(cohort, "stuck")[Column.COVERAGE] == pytest.approx(1 / 28)  # Not of 40.
    stuck, peer = (
        sigmoid(starter().logits(inputs_of(cohort, who), np.zeros(1)))
        for who in ("stuck", "peer-0")
    )
    assert stuck > peer + 0.1


def test_what_few_open_is_not_expected_of_anyone():
    cohort = cohort_of([("peer-1", day, f"own-post-{day}") for day in range(28)])
    assert summary_of(cohort, "peer-0")[Column.COVERAGE] == 1
    assert summary_of(cohort, "peer-1")[Column.RESOURCES] == 56


def test_a_student_who_reads_everything_nine_days_later_lags():
    cohort = cohort_of([("slow", day + 9, f"page-{day}") for day in range(30)])
    # Each of the 19 pages was opened 8 days after the mean of all nine readers.
    assert summary_of(cohort, "slow")[Column.LAG] == pytest.approx(19 / 21 * math.asinh(8 / 3))
    assert summary_of(cohort, "peer-0")[Column.LAG] < 0
    by_order = inputs_of(cohort, "slow").term[0, :, TERM_CHANNELS.index("coverage")]
    assert by_order[:8].tolist() == [0] * 8 and (by_order[-3:] < -2).all()


def test_visits_in_one_burst_are_less_regular_than_as_many_spread_out():
    burst, spread = [("burst", day, None) for day in range(4)], range(0, 28, 7)
    cohort = cohort_of([*burst, *(("spread", day, None) for day in spread)])
    measures = [Column.REGULARITY, Column.USUAL_GAP]
    assert summary_of(cohort, "burst")[measures] == pytest.approx([1 / 4, sum(range(25)) / 28])
    assert summary_of(cohort, "spread")[measures] == pytest.approx([1, 3])


def test_clicks_that_name_no_resource_stand_in_for_coverage():
    cohort = cohort_of([("by-app", day, None) for day in range(28)])
    (features,) = inputs_of(cohort, "by-app").features
    assert [features[AT[name]] for name in STAND_INS] == [
        features[AT[name]] for name in STAND_INS.values()
    ]
    assert features[AT["lag"]] == 0


def test_the_pages_of_a_leave_are_hardly_held_against_the_student():
    visits = [("ill", day, f"page-{day}") for day in range(8)]
    leave = {"type": "leave", "time": at(8, 0), "student": "ill", "end": on(27)}
    (absent,), (excused,) = (
        inputs_of(cohort_of(visits, more=more), "ill").features for more in ([], [leave])
    )
    assert absent[AT["coverage_lately"]] < -2 and excused[AT["coverage_lately"]] > -0.1
