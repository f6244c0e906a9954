from datetime import timedelta

import pytest

from earlybell.events import Activity, Close, Enrolment, decoder
from earlybell.log.journal import Journal
from earlybell.producers.publisher import Backfill, publish
from tests.campus import START, MemoryLog, at
from tests.simulated import DAYS


def click(number, day=0, course="A"):
    return Activity(id=str(number), time=at(day), course=course, student="s", resource="r" * 200)


def test_events_are_packed_by_course_in_order_and_under_kafkas_limit():
    log, events = (
        MemoryLog(1, lambda: 0),
        [click(number, course="AB"[number % 2]) for number in range(9000)],
    )
    publish(log, "lms", events)
    packs = [decoder.decode_lines(message.value) for message in log.messages[0]]
    assert (
        4 <= len(packs) <= 8 and max(len(message.value) for message in log.messages[0]) < 1_000_000
    )
    assert all(len({event.course for event in pack}) == 1 for pack in packs)
    assert [event for pack in packs for event in pack] == sorted(
        events, key=lambda event: event.course
    )


@pytest.mark.parametrize(
    "days, now, through",
    [([5, 1, 9, 9], 400, 8), ([1, 2, 3, 300], 400, 2), ([1, *[300] * 4], 400, 299), ([1, 9], 8, 7)],
    ids=["the last day may be partial", "a stray", "a real gap", "today is not over"],
)
def test_a_backfill_closes_its_last_whole_day(days, now, through):
    backfill = Backfill(log := MemoryLog(1, lambda: 0), "file", DAYS)
    backfill.publish([click(number, day) for number, day in enumerate(days)])
    backfill.publish([Enrolment(id="planned", time=at(399), course="A", student="s")])
    backfill.close(at(now).timestamp(), grace=3600)
    record = decoder.decode(log.messages[0][-1].value)
    assert isinstance(record, Close) and record.through == START + timedelta(through)


def test_the_journal_keeps_its_events_and_offsets_across_a_reopening_and_a_trim(tmp_path):
    first = Journal(tmp_path)
    publish(first, "lms", [click(1)])
    first.trim(first.end())
    publish(first, "lms", [click(2)])
    first.close()
    again = Journal(tmp_path)
    (message,) = again.read(0).messages
    assert (again.identity, message.offset, decoder.decode(message.value)) == (
        first.identity,
        2,
        click(2),
    )
