"""No event is lost or counted twice, and no alert either, whatever breaks."""

import asyncio
import json
import random
from contextlib import nullcontext

import pytest

from earlybell.errors import EarlybellError
from earlybell.log.messages import Batch, source_headers
from earlybell.store.intake.rejections import kept_aside
from earlybell.store.state import checkpoints
from earlybell.store.state.blobs import pack, unpack
from earlybell.streams.core.blame import CoursesFailed
from earlybell.streams.core.history.seen import SeenEvents
from earlybell.streams.runtime import rescorer
from earlybell.streams.transport.outages import OUTAGES
from tests.campus import COURSE, Campus, on


def results(campus):
    return {result: events for (_, result), (events, _) in campus.checkpoints.tallies().items()}


def test_an_event_seen_before_is_dropped_even_after_its_day_has_left_memory(campus):
    click = campus.event("activity", "s00", day=0, hour=0, count=5)
    campus.open_course(size=3).send(click, click)
    campus.study(days=6, absent=["s00"])
    campus.send(click)
    campus.restart()
    campus.send(click)
    assert campus.standing("s00")["activity"] == 5
    assert results(campus)["duplicate"] == 3


def test_a_day_saved_in_many_pieces_is_counted_whole(campus):
    campus.wait(hours=20)
    for _ in range(70):
        campus.send(
            campus.event("activity", "s1"), campus.event("mark", "s1", assessment="Quiz", score=0.5)
        )
    campus.restart()
    campus.send(campus.event("activity", "s1"))
    assert campus.standing("s1")["activity"] == 71
    assert len(campus.checkpoints.ledgers(COURSE)) <= 16
    campus.lose_feed(days=1)
    assert len(campus.checkpoints.ledgers(COURSE)) == 1


@pytest.mark.parametrize(
    "module, step",
    [
        (checkpoints, "save_state"),
        (checkpoints, "_save_cases"),
        (checkpoints, "_tally"),
        (rescorer, "rescore"),
    ],
)
def test_a_crash_at_any_step_loses_no_alert_and_doubles_none(tmp_path, monkeypatch, module, step):
    def run(campus, crash):
        campus.open_course(size=20).study(days=11, absent=["s07"])
        campus.now += 24 * 3600
        campus.publish(campus.clicks(11, absent=["s07"]))
        campus.publish([campus.event("close", through=on(11))], "clock")
        if crash:
            with monkeypatch.context() as patch, pytest.raises((ZeroDivisionError, CoursesFailed)):
                patch.setattr(module, step, lambda *_: 1 / 0)
                campus.process()
            campus.restart()
        campus.process()
        totals = [
            (row["student"], row["activity"], row["status"], row["as_of"])
            for row in campus.standings()
        ]
        return campus.alerts(), campus.outbox(), sorted(totals), results(campus)

    unbroken = run(Campus(tmp_path / "unbroken"), crash=False)
    assert unbroken[1] == ["s07"]
    assert run(Campus(tmp_path / "broken"), crash=True) == unbroken


def test_a_worker_that_lost_its_partition_writes_nothing(campus):
    campus.wait(hours=13)
    campus.publish([campus.event("activity", "s1")])
    campus.consume()
    frozen = campus.worker
    campus.restart()
    campus.send(campus.event("activity", "s1"))
    frozen.settle()
    assert frozen.partitions == {}
    assert (campus.standing("s1")["activity"], results(campus)) == (2, {"applied": 2})


@pytest.mark.parametrize("is_rebalanced", [False, True])
def test_a_lease_lost_with_no_rebalance_starts_the_agents_again(campus, is_rebalanced):
    campus.wait(hours=13)
    campus.publish([campus.event("activity", "s1")])
    campus.worker.checkpoints.take(0)
    campus.consume()
    campus.worker.settle()
    campus.worker.tick()
    if is_rebalanced:
        campus.worker.assign([])
    campus.now += 11
    with nullcontext() if is_rebalanced else pytest.raises(OUTAGES, match="that it has lost"):
        campus.worker.tick()
    campus.worker.assign([0])
    campus.process()
    assert results(campus) == {"applied": 1}


def test_a_batch_after_a_gap_is_not_applied_and_a_lasting_gap_stops_the_worker(campus):
    campus.wait(hours=13)
    for _ in range(2):
        campus.publish([campus.event("activity", "s1")])
    asyncio.run(campus.worker.consume(Batch(0, 1, campus.log.messages[0][1:], 2)))
    assert campus.worker.partitions[0].partition.offset == 0
    campus.now += 600
    with pytest.raises(EarlybellError, match="lost its place"):
        campus.worker.tick()


def test_an_event_in_the_wrong_partition_reaches_its_course(tmp_path):
    campus = Campus(tmp_path, partitions=4)
    campus.wait(hours=13)
    for number in range(4):
        campus.log.put(number, json.dumps(campus.event("activity", "s1")).encode())
    campus.process()
    assert [(row["course"], row["activity"]) for row in campus.standings()] == [(COURSE, 4)]


def test_bad_messages_are_kept_aside_and_the_rest_go_on(campus):
    campus.wait(hours=13)
    good = [json.dumps(campus.event("activity", "s1")).encode() for _ in range(3)]
    nameless = json.dumps(campus.event("activity")).encode()
    nested = good[0][:-1] + b', "extra": ' + b"[" * 100_000
    for value in b"\n".join([good[0], nameless, good[1]]), None, b"\xff\xfe", nested, good[2]:
        campus.log.put(0, value)
    campus.process()
    assert campus.standing("s1")["activity"] == 3
    with campus.database.reading() as connection:
        kept = kept_aside(connection)
    assert [each.place for each in kept] == [f"partition 0, offset {offset}" for offset in range(4)]
    assert (kept[0].text, kept[0].reason) == (nameless, "Object missing required field `student`")
    assert results(campus) == {"applied": 3, "rejected": 4}


def test_a_course_id_too_long_to_store_is_kept_aside(campus):
    campus.wait(hours=13)
    longest = "".join(map(chr, random.Random(0).sample(range(0x10000, 0x20000), 512)))
    campus.send(
        campus.event("activity", longest, course=longest),
        campus.event("activity", longest, course=longest[:149]),
        campus.event("alias", of="course", name=longest, ids=[longest[:149]]),
    )
    assert [row["course"] for row in campus.standings()] == [longest[:149]]
    with campus.database.reading() as connection:
        reasons = [each.reason for each in kept_aside(connection)]
    assert reasons == ["the course's id takes over 600 bytes as JSON"] * 2


def test_headers_that_differ_from_message_to_message_keep_each_source(campus):
    campus.wait(hours=13)
    for number, source in enumerate("aabba"):
        headers = [("traceparent", b"%d" % number), *source_headers(source)]
        campus.log.put(0, json.dumps(campus.event("activity", "s1")).encode(), headers)
    campus.process()
    counts = {source: events for (source, _), (events, _) in campus.checkpoints.tallies().items()}
    assert counts == {"a": 3, "b": 2}


@pytest.mark.parametrize("size", [5, 5000])
def test_a_blob_with_any_bit_flipped_is_refused(size):
    blob, draw = pack(bytes(range(250)) * 20 if size > 5 else b"12345"), random.Random(0)
    assert len(unpack(blob, bytes)) == size
    for place in range(len(blob)):
        damaged = bytearray(blob)
        damaged[place] ^= 1 << draw.randrange(8)
        with pytest.raises(EarlybellError, match="damaged"):
            unpack(bytes(damaged), bytes)


def test_a_worker_whose_rescoring_failed_saves_nothing(campus, monkeypatch):
    campus.wait(hours=13)
    campus.publish([campus.event("activity", "s1")])
    campus.consume()
    with monkeypatch.context() as patch, pytest.raises(CoursesFailed):
        patch.setattr(rescorer, "rescore", lambda *_: 1 / 0)
        asyncio.run(campus.worker.keep_ticking())
    campus.worker.save_all()
    assert campus.checkpoints.offset(0) == 0


def test_after_a_failed_write_no_later_checkpoint_is_made(campus, monkeypatch):
    campus.wait(hours=13)
    campus.publish([campus.event("activity", "s1")])
    campus.consume()
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(checkpoints, "_tally", lambda *_: 1 / 0)
        campus.worker.save_all()
    campus.publish([campus.event("activity", "s1")])
    with pytest.raises(ZeroDivisionError):
        campus.process()
    with pytest.raises(ZeroDivisionError):
        campus.worker.assign([0])
    assert campus.worker.assign([0]) == {0: 0}
    campus.process()
    assert campus.standing("s1")["activity"] == 2


def test_messages_that_wait_while_none_is_taken_are_a_stall(campus):
    campus.wait(hours=13)
    campus.publish([campus.event("activity", "s1")])
    for _ in range(2):
        campus.worker.note_lag({0: 1})
        campus.now += 50
    assert campus.worker.stalled_seconds() == 100
    campus.consume()
    assert campus.worker.stalled_seconds() == 0


def test_a_failure_in_recording_one_partition_lets_no_other_save_its_offset(tmp_path, monkeypatch):
    """Their events are recorded together, so the others' are lost from memory too."""
    campus = Campus(tmp_path, partitions=4)
    campus.open_course(size=3).study(days=1)
    before = campus.standing("s01")["activity"]
    campus.publish([campus.event("activity", "s01", hour=1)])
    campus.consume()
    with monkeypatch.context() as patch, pytest.raises(CoursesFailed):
        patch.setattr(SeenEvents, "add", lambda *_: 1 / 0)
        campus.worker.settle()
    campus.worker.save_all()
    campus.restart()
    campus.process()
    assert campus.standing("s01")["activity"] == before + 1


def test_a_failure_in_gathering_lets_no_other_partition_save_its_offset(tmp_path, monkeypatch):
    """A few events wait for those of other partitions, and are turned into numbers with them."""
    campus = Campus(tmp_path, partitions=4)
    campus.open_course(size=3).study(days=1)
    before = campus.standing("s01")["activity"]
    campus.publish([campus.event("activity", "s01", hour=1)])
    campus.consume()
    assert campus.log.partition_of("ART") != campus.log.partition_of("BIO101")
    campus.publish([campus.event("activity", "s01", hour=1, course="ART") for _ in range(500)])
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("earlybell.streams.core.gathering.keys_of", lambda _: 1 / 0)
        campus.consume()
    campus.worker.save_all()
    campus.restart()
    campus.process()
    clicks = [own["activity"] for own in campus.standings() if own["student"] == "s01"]
    assert sum(clicks) == before + 501
