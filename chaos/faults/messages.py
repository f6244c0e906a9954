"""What careless clients put in the topic, and post to the gateway."""

import json
import time
import uuid
from collections import Counter
from contextlib import closing
from urllib.error import HTTPError

from kafka.errors import MessageSizeTooLargeError

from chaos import checker
from chaos.load import DIRECT_SOURCE, LIVE_COURSES, connect, send
from chaos.run import Run
from chaos.term import UTC, Parcel
from chaos.waiting import Failure, expect

MEGABYTE = 1 << 20


def poison(run: Run) -> float:
    """Each bad line is kept aside, and the good lines on either side of it are counted."""

    def rare() -> str:
        return "".join(chr(run.chance.randrange(0x20000, 0x2A000)) for _ in range(512))

    unusable = [
        *(b"not JSON", b"\xff\xfe\x00", b"[" * 100_000, b'{"type": "activity"', b"null"),
        *(_click(type="unheard of"), _click(count=-1), _click(count=10**30)),
        *(_click(time="9999-12-31T00:00:00Z"), _click(student="\ud800")),
    ]
    # Good JSON that a database may not be able to hold. To count it or refuse it are both right.
    awkward = [_click(student="a\0b"), _click(course="a\0b"), _click(course=rare(), student=rare())]
    run.await_moment()
    producer, topic = run.load.producer, run.deployment.events
    due = _kept_aside(run) + len(unusable)
    for line in unusable:
        _send_among_clicks(run, line)
    send(producer, topic, "awkward", [Parcel("odd", line, 1, Counter()) for line in awkward])
    send(producer, topic, "a\0b", [Parcel("odd", _click(), 1, Counter())])
    producer.send(topic, None, b"no value", [("earlybell-source", b"awkward")]).get()
    seconds = run.recovery()
    run.wait_for(
        "the awkward lines to be counted",
        lambda: (
            len(awkward) + 1
            == sum(
                checker.applied(run.deployment, ["awkward"], each)
                for each in ("applied", "rejected")
            )
        ),
    )
    run.wait_for("the bad lines to be kept aside", lambda: _kept_aside(run) == due)
    return seconds


def oversized(run: Run) -> float:
    """What Kafka takes is read, however large. What it or the gateway refuses is not counted."""
    deployment, load = run.deployment, run.load
    run.await_moment()
    due = _kept_aside(run) + 1
    _send_among_clicks(run, b"x" * 20 * MEGABYTE, max_request_size=30 * MEGABYTE)
    with closing(
        connect(deployment.kafka, compression_type=None, max_request_size=4 * MEGABYTE)
    ) as plain:
        larger_than_a_fetch = load.fresh_clicks(LIVE_COURSES[0], [0] * 8000)
        send(plain, deployment.events, DIRECT_SOURCE, [larger_than_a_fetch])
        load.acknowledged.append((DIRECT_SOURCE, larger_than_a_fetch))
        try:
            send(
                plain, deployment.events, DIRECT_SOURCE, [load.fresh_clicks("live-0", [0] * 15_000)]
            )
            raise Failure("Kafka took a message over its limit")
        except MessageSizeTooLargeError:
            pass
    try:
        load.post(b"%s\n" % _click(course=LIVE_COURSES[0]) * 100_001)
        raise Failure("the gateway took a request over its limit")
    except HTTPError as refusal:
        expect(refusal.status == 413, f"the gateway answered {refusal.status}, not 413")
    seconds = run.recovery()
    run.wait_for("the long line to be kept aside", lambda: _kept_aside(run) == due)
    return seconds


def resend(run: Run) -> float:
    """A producer starts again from the beginning: events of closed days, and close records too."""
    run.await_moment()
    sent = run.load.acknowledged[:]
    run.load.resend(sent)
    seconds, events = run.recovery(), sum(each.events for _, each in sent)
    run.wait_for(
        "the repeats to be counted as such",
        lambda: checker.applied(run.deployment, result="duplicate") >= events,
    )
    return seconds


def aborted_transaction(run: Run) -> float:
    """Only the events of the transaction that commits are counted."""
    with closing(connect(run.deployment.kafka, transactional_id=uuid.uuid4().hex)) as producer:
        producer.init_transactions()
        run.await_moment()
        for end in producer.abort_transaction, producer.commit_transaction:
            clicks = [run.load.fresh_clicks(name, range(3)) for name in LIVE_COURSES]
            producer.begin_transaction()
            send(producer, run.deployment.events, DIRECT_SOURCE, clicks)
            time.sleep(0.5)
            end()
    run.load.acknowledged += [(DIRECT_SOURCE, each) for each in clicks]
    return run.recovery()


def _click(**fields: object) -> bytes:
    usual = {"type": "activity", "id": uuid.uuid4().hex, "course": "odd", "student": "s"}
    return json.dumps(usual | {"time": UTC.moment(time.time()).isoformat()} | fields).encode()


def _send_among_clicks(run: Run, line: bytes, **options: object) -> None:
    course = run.chance.choice(LIVE_COURSES)
    good = run.load.fresh_clicks(course, [1, 2])
    mixed = good._replace(lines=good.lines.replace(b"\n", b"\n%s\n" % line, 1))
    with closing(connect(run.deployment.kafka, **options)) as producer:
        send(producer, run.deployment.events, DIRECT_SOURCE, [mixed])
    run.load.acknowledged.append((DIRECT_SOURCE, good))


def _kept_aside(run: Run) -> int:
    return len(run.deployment.sql("SELECT id FROM rejections WHERE source = %s", DIRECT_SOURCE))
