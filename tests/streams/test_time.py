"""The clock is in the log, late events land in their own day, and terms end."""

import asyncio
import json

import pytest

from earlybell.log.messages import Batch
from earlybell.store.intake.rejections import kept_aside
from earlybell.streams.runtime import day_clock
from earlybell.streams.transport.partition_queues import PartitionQueues
from tests.campus import COURSE, Campus, at, on


def test_an_event_changes_its_students_risk_at_once(campus):
    campus.open_course().study(days=10)
    campus.study(days=5, absent=["s03"])
    before = {row["student"]: row["risk"] for row in campus.standings()}
    campus.publish([campus.event("activity", "s03", hour=1, channel="quiz")])
    campus.consume()
    campus.tick()
    after = {row["student"]: row["risk"] for row in campus.standings()}
    assert after.pop("s03") < before.pop("s03") - 0.01
    assert after == before


def test_a_new_install_scores_from_its_first_event(campus):
    campus.wait(hours=13)
    campus.send(campus.event("activity", "s1"), campus.event("enrolment", "s2"))
    assert campus.standing("s1")["risk"] < campus.standing("s2")["risk"]


def test_with_no_new_event_the_standing_is_the_close_score(campus):
    campus.open_course().study(days=9)
    closed = campus.scores()
    for row in campus.standings():
        assert row["risk"] == pytest.approx(closed[COURSE, 8, row["student"]], abs=1e-6)


def test_a_day_closes_only_after_the_grace(campus):
    campus.open_course().study(days=2)
    campus.wait(hours=24.5 - campus.hour)
    assert campus.standing("s01")["as_of"] == on(1)
    campus.wait(hours=1)
    assert campus.standing("s01")["as_of"] == on(2)


def test_days_are_cut_in_the_institutions_time_zone(tmp_path):
    campus = Campus(tmp_path, timezone="Pacific/Auckland")
    campus.backfill([campus.event("activity", "s1", day=3, hour=13)], through=6)
    assert campus.standing("s1")["last_active"] == on(4)


def test_an_event_dated_2099_does_not_move_the_clock(campus):
    campus.open_course().study(days=3)
    future = campus.event("activity", "s01") | {"time": "2099-01-01T00:00:00Z"}
    campus.send(future, campus.event("close", through="2099-01-01"))
    assert campus.standing("s01")["as_of"] == on(2)
    with campus.database.reading() as connection:
        assert [kept.reason for kept in kept_aside(connection)] == [
            "`time` 2099-01-01 is in the future"
        ]


def test_a_course_known_only_from_files_stops_at_its_last_day(campus):
    campus.students = ["s1", "s2"]
    campus.backfill([click for day in range(9) for click in campus.clicks(day)], through=8)
    campus.wait(hours=30 * 24)
    assert campus.standing("s1")["as_of"] == on(8)


def test_a_live_backfill_is_not_closed_while_it_is_still_coming(campus):
    campus.students, campus.now = ["s1", "s2"], at(30).timestamp()
    campus.send(*campus.clicks(0))
    assert not asyncio.run(campus.worker.advance_clock())
    campus.wait(hours=0.01)
    assert (COURSE, 0, "s1") in campus.scores()


def test_events_that_are_sent_again_and_again_do_not_hold_up_a_close(campus):
    campus.students, campus.now = ["s1", "s2"], at(0).timestamp()
    campus.send(*(clicks := campus.clicks(0)))
    campus.now = at(1, 2).timestamp()
    campus.send(*clicks)
    campus.wait(hours=0.001)
    assert (COURSE, 0, "s1") in campus.scores()


def test_late_events_close_a_case_but_rewrite_no_closed_day(campus):
    campus.open_course().study(days=14)
    campus.study(days=14, absent=["s03"])
    closed = campus.scores()
    assert campus.standing("s03")["status"] == "alert"
    campus.send(
        *(campus.event("activity", "s03", day, count=9, channel="content") for day in range(14, 28))
    )
    assert [alert["closed_because"] for alert in campus.alerts()] == ["the student recovered"]
    assert campus.standing("s03")["last_active"] == on(27)
    assert campus.scores() == closed


@pytest.mark.parametrize("dated, day", [(False, 11), (True, 29)])
def test_a_log_that_comes_after_the_gradebook_still_raises_its_alerts(campus, dated, day):
    campus.students = [f"s{number:02d}" for number in range(30)]
    gradebook = [campus.event("enrolment", each, -5) for each in campus.students]
    gradebook += [
        campus.event("mark", each, 30, assessment="Essay", score=0.7) for each in campus.students
    ]
    campus.backfill(
        gradebook + [campus.event("course", start=on(0), end=on(90))] * dated, through=29, now=60
    )
    closed = campus.scores()
    log = [click for day in range(30) for click in campus.clicks(day, absent=["s07"])]
    for _ in range(2):
        campus.backfill(log, through=28, now=60)
        assert [(alert["student"], alert["day"]) for alert in campus.alerts()] == [("s07", day)]
    assert closed.items() <= campus.scores().items()


def test_a_click_before_its_enrolment_counts(campus):
    campus.backfill(
        [campus.event("activity", "s1", 0, count=4), campus.event("enrolment", "s1", 2)], through=3
    )
    assert campus.standing("s1")["activity"] == 4


def test_a_withdrawal_closes_the_case_and_a_return_is_scored_again(campus):
    campus.open_course().study(days=13, absent=["s07"])
    campus.send(campus.event("withdrawal", "s07", hour=1))
    assert [alert["closed_because"] for alert in campus.alerts()] == ["the student withdrew"]
    assert (campus.standing("s07")["enrolled"], campus.standing("s07")["risk"]) == (False, None)
    campus.study(days=2, absent=["s07"])
    assert (COURSE, 14, "s07") not in campus.scores()
    campus.send(campus.event("enrolment", "s07", hour=1))
    assert campus.standing("s07")["risk"] > 0


def test_a_courses_end_stops_its_alerts_and_closes_its_cases(campus):
    campus.open_course(weeks=2).study(days=13, absent=["s07"])
    campus.study(days=16, absent=["s07", "s08"])
    assert [(alert["student"], alert["closed_because"]) for alert in campus.alerts()] == [
        ("s07", "the course ended")
    ]
    assert campus.standing("s08")["as_of"] == on(13)


def test_an_end_moved_into_the_past_closes_the_cases(campus):
    campus.open_course().study(days=12, absent=["s07"])
    campus.send(campus.event("course", hour=1, start=on(0), end=on(9)))
    campus.study(days=1)
    assert [alert["closed_because"] for alert in campus.alerts()] == ["the course ended"]


@pytest.mark.parametrize("weeks, reset", [(2, False), (14, True)])
def test_new_dates_or_a_reset_start_a_new_run(campus, weeks, reset):
    campus.open_course(size=20, weeks=weeks).study(days=14, absent=["s07"])
    campus.lose_feed(days=2)
    campus.students = ["s01", *(f"new{number}" for number in range(19))]
    dates = campus.event("course", hour=1, start=on(17), end=on(60), reset=reset)
    campus.send(dates, *(campus.event("enrolment", each, hour=1.5) for each in campus.students))
    campus.lose_feed(days=1)
    campus.study(days=16, absent=["s01"])
    assert {row["student"] for row in campus.standings()} == set(campus.students)
    assert campus.standing("s01")["activity"] == 0
    assert [(alert["student"], alert["kind"], alert["status"]) for alert in campus.alerts()] == [
        ("s07", "never_started", "closed"),
        ("s01", "never_started", "open"),
    ]


def test_history_is_not_news(campus):
    campus.open_course()
    absent = lambda day: ["s07"] if day > 17 else ["s07", "s08"]  # noqa: E731
    events = [click for day in range(40) for click in campus.clicks(day, absent(day))]
    campus.backfill(events, through=39, now=400)
    assert sorted(campus.alerted()) == ["s07", "s08"]
    assert campus.outbox() == []


def test_cases_still_open_at_the_present_go_out_once(campus):
    campus.open_course()
    absent = lambda day: ["s07"] if day > 17 else ["s07", "s08"]  # noqa: E731
    campus.backfill(
        [click for day in range(40) for click in campus.clicks(day, absent(day))], through=39
    )
    assert sorted(campus.alerted()) == ["s07", "s08"]
    assert campus.outbox() == ["s07"]
    with campus.database.writing() as connection:
        connection.exec_driver_sql("DELETE FROM outbox")
    campus.restart()
    campus.wait(hours=0)
    campus.study(days=3, absent=["s07"])
    assert campus.outbox() == []


def test_a_closes_next_slice_is_sent_while_the_last_is_worked_on(campus, monkeypatch):
    for rows in "MOST_ROWS", "LEAST_ROWS":
        monkeypatch.setattr(day_clock, rows, 1)
    courses, worker, messages = ["A", "B", "C"], campus.worker, campus.log.messages[0]
    campus.now = at(0, 13).timestamp()
    campus.send(*(campus.event("activity", "s1", course=name) for name in courses))
    campus.now, first = at(1, 2).timestamp(), len(messages)

    async def close_one_slice():
        await worker.advance_clock()
        await worker.advance_clock()  # The first has not come back, so this sends none.
        assert len(messages) == first + 1
        closing = asyncio.create_task(worker.consume(Batch(0, first, messages[first:], first + 1)))
        await asyncio.sleep(0)
        assert worker.partitions[0].busy
        await asyncio.gather(worker.advance_clock(), closing)

    asyncio.run(close_one_slice())
    assert len(messages) == first + 2
    campus.consume()
    campus.wait(hours=0)
    assert [json.loads(each.value)["course"] for each in messages[first:]] == courses
    assert {*campus.scores()} == {(name, 0, "s1") for name in courses}


def test_a_click_is_scored_between_two_slices_of_its_partition(campus, monkeypatch):
    """Slices that are sent ahead can follow one another for the whole of a close."""
    for rows in "MOST_ROWS", "LEAST_ROWS":
        monkeypatch.setattr(day_clock, rows, 1)
    worker, messages = campus.worker, campus.log.messages[0]
    campus.now = at(0, 13).timestamp()
    campus.send(*(campus.event("activity", "s1", course=name) for name in "AB"))
    campus.now, clicks_by_slice = at(1, 2).timestamp(), []

    async def consume(batch):
        worker.writes.collect(leave=0)
        clicks_by_slice.append(sum(own["activity"] for own in campus.standings()))
        await worker.consume(batch)

    async def close_two_slices():
        queues, start = PartitionQueues(consume, asyncio.create_task), len(messages)
        ticking = asyncio.create_task(worker.keep_ticking())
        campus.publish([campus.event("activity", "s1", 1, 1, course="A")])
        for _ in "AB":
            with monkeypatch.context() as patch:  # The first slice waits while the second is sent.
                patch.setattr(asyncio, "to_thread", at_once)
                await worker.advance_clock()
            await queues.take([Batch(0, start, messages[start:], len(messages))])
            start = len(messages)
        while worker.partitions[0].partition.offset < start:
            await asyncio.sleep(0.001)
        ticking.cancel()

    async def at_once(job, *arguments):
        job(*arguments)

    asyncio.run(close_two_slices())
    assert clicks_by_slice == [2, 3]
