"""Silence sends no event, and unknown is not silent."""

from tests.campus import on


def test_a_healthy_class_gets_no_alert(campus):
    campus.open_course().study(days=35)
    assert campus.alerts() == []
    assert {row["status"] for row in campus.standings()} == {"ok"}


def test_a_student_who_stops_is_raised_though_they_send_nothing(campus):
    campus.open_course().study(days=14)
    campus.study(days=14, absent=["s03"])
    (alert,) = campus.alerts()
    assert (alert["student"], alert["kind"]) == ("s03", "stopped")
    silent_days = alert["day"] - 12
    assert alert["reasons"] == [
        f"stopped: no activity for {silent_days} days; most of the class was active this week"
    ]
    assert campus.outbox() == ["s03"]


def test_never_started_is_told_apart_from_stopped(campus):
    campus.open_course().study(days=13, absent=["s07"])
    (alert,) = campus.alerts()
    assert (alert["student"], alert["kind"], alert["day"]) == ("s07", "never_started", 11)
    assert alert["reasons"][0].startswith("never started: no activity in 12 days")


def test_an_outage_alerts_no_tutor(campus):
    campus.open_course().study(days=21)
    before = {row["student"]: row["risk"] for row in campus.standings()}
    campus.lose_feed(days=20)
    assert all(row["risk"] < before[row["student"]] + 0.02 for row in campus.standings())
    campus.study(days=3)
    assert campus.alerts() == []


def test_a_dead_feed_alarms_the_operator(campus):
    campus.open_course().study(days=3)
    campus.lose_feed(days=9)
    age = campus.worker.metrics.registry.get_sample_value(
        "earlybell_last_event_age_seconds", {"source": "lms"}
    )
    assert age > 9 * 86400


def test_a_trickle_through_an_outage_does_not_make_the_rest_silent(campus):
    campus.open_course(size=60).study(days=14)
    campus.study(days=16, absent=campus.students[1:])
    assert campus.alerts() == []


def test_an_outage_does_not_add_to_a_silence(campus):
    campus.open_course().study(days=14)
    campus.study(days=3, absent=["s03"])
    campus.lose_feed(days=12)
    campus.study(days=2, absent=["s03"])
    assert campus.alerts() == []
    campus.study(days=9, absent=["s03"])
    (alert,) = campus.alerts()
    assert f"for {alert['day'] - 12 - 12} days" in alert["reasons"][0]


def test_a_deadline_in_an_outage_is_not_missed(campus):
    campus.open_course().set_work("Essay", due=17)
    campus.study(days=14)
    campus.hand_in("Essay", but=campus.students[18:])
    campus.lose_feed(days=6)
    campus.study(days=4)
    assert campus.alerts() == []


def test_an_install_in_week_five_blames_nobody_for_the_weeks_before(campus):
    campus.wait(hours=30 * 24)
    campus.open_course().set_work("Essay", due=14)
    campus.study(days=11, absent=["s07"])
    assert campus.alerts() == []
    campus.study(days=2, absent=["s07"])
    (alert,) = campus.alerts()
    assert alert["reasons"][0].startswith("no activity in the 12 days on record")


def test_a_break_is_not_a_silence(campus):
    campus.open_course(breaks=[{"start": on(14), "end": on(29)}]).study(days=14)
    campus.study(days=16, absent=campus.students[:25])
    campus.study(days=3)
    assert campus.alerts() == []


def test_unknown_days_teach_the_river_models_nothing(campus):
    campus.open_course().study(days=16)
    learned = campus.worker.rules.quality.learned
    assert learned == 40
    campus.lose_feed(days=20)
    assert campus.worker.rules.quality.learned == learned


def test_a_student_on_leave_is_not_raised(campus):
    campus.open_course().set_work("Essay", due=15)
    campus.study(days=10)
    campus.send(campus.event("leave", "s03", hour=1, end=on(27)))
    campus.study(days=4, absent=["s03"])
    campus.hand_in("Essay", but=["s03"])
    campus.study(days=16, absent=["s03"])
    assert campus.alerts() == []


def test_a_late_joiner_is_not_silent_for_the_days_before(campus):
    campus.open_course().set_work("Essay", due=10)
    campus.study(days=9)
    campus.hand_in("Essay")
    campus.study(days=11)
    campus.send(campus.event("enrolment", "newcomer", hour=1))
    campus.study(days=10)
    assert campus.alerts() == []
    campus.study(days=3)
    assert [(alert["student"], alert["kind"]) for alert in campus.alerts()] == [
        ("newcomer", "never_started")
    ]


def test_a_roster_whose_ids_do_not_match_the_feed_raises_nobody(campus):
    campus.open_course()
    campus.students = [f"login-{each}" for each in campus.students]
    campus.study(days=16)
    assert campus.alerts() == []
