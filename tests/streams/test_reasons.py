"""Take away what a reason names, in the events themselves, and the risk falls."""

import pytest

from earlybell.models.inputs import EVERYTHING, TERM_CHANNELS
from earlybell.streams.core.alerts import weighing
from earlybell.streams.core.alerts.weighing import with_each_concern_eased
from tests.campus import COURSE, Campus, at

LAST_DAY = 34


def history(campus, trouble):
    campus.open_course().set_work("Essay", due=25)
    is_away = {
        "never_started": lambda day: True,
        "stopped": lambda day: day > 16,
        "fading": lambda day: day % 8 != 0,
    }.get(trouble, lambda day: False)
    events = [click for day in range(LAST_DAY + 1) for click in campus.clicks(day)]
    events = [click for click in events if click["student"] != "s07" or not is_away(days_in(click))]
    for student in campus.students:
        if student != "s07" or trouble not in ("missed_work", "never_started"):
            score = 0.15 if student == "s07" and trouble == "low_marks" else 0.7
            events.append(campus.event("submission", student, 15, assessment="Essay"))
            events.append(campus.event("mark", student, 28, assessment="Essay", score=score))
    campus.backfill(events, through=LAST_DAY)
    return campus


def days_in(event):
    return next(day for day in range(LAST_DAY + 1) if event["time"] < at(day + 1, 0).isoformat())


@pytest.fixture(scope="module")
def untroubled(tmp_path_factory):
    return history(Campus(tmp_path_factory.mktemp("untroubled")), None).scores()


@pytest.mark.parametrize(
    "trouble", ["never_started", "stopped", "fading", "missed_work", "low_marks"]
)
def test_removing_the_stated_reason_lowers_the_risk(campus, untroubled, trouble):
    alert = history(campus, trouble).alerts()[0]
    assert (alert["student"], alert["kind"], len(alert["reasons"])) == ("s07", trouble, 1)
    assert untroubled[COURSE, alert["day"], "s07"] < alert["risk"] - 0.1


@pytest.mark.parametrize(
    "trouble, channel, way",
    [("stopped", "active", 1), ("missed_work", "missed", -1), ("low_marks", "marks", 1)],
)
def test_a_reason_is_weighed_in_the_whole_term_too(campus, monkeypatch, trouble, channel, way):
    """Or a network would still see the concern that was taken away."""
    asked = []

    def eased(cohorts, reviews, sight):
        asked.append(with_each_concern_eased(cohorts, reviews, EVERYTHING))
        return asked[-1]

    monkeypatch.setattr(weighing, "with_each_concern_eased", eased)
    history(campus, trouble)
    as_it_is, made_usual = asked[0].term[..., TERM_CHANNELS.index(channel)].sum(1)
    assert way * (made_usual - as_it_is) > 0.5
