"""An open-loop load on Kafka, and how long its effects take to be seen from outside."""

import asyncio
import gc
import json
import threading
import time
import uuid
from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from aiokafka import AIOKafkaConsumer, TopicPartition

from benchmarks import stored
from benchmarks.wire import Request, Sender, encode_singly
from benchmarks.workload import Workload
from earlybell.events import Activity, Mark
from earlybell.workspace import Workspace

SENDS_A_SECOND = 50
PROBES_A_SEND = 2
POLL_SECONDS = 0.005
PROBES_A_POLL = 500
LAST_WAIT_SECONDS = 120


class Send(NamedTuple):
    at: float  # Seconds into the load.
    request: Request
    probes: list[tuple[str, int]]  # A student, and their clicks in this load so far.
    marked: str | None  # A student whose mark should raise an alert.


def plan(workload: Workload, rate: int, seconds: int, absentees: Sequence[int] = ()) -> list[Send]:
    """Events of this moment, one to a message. Each absentee is given a mark of nought."""
    sends, name = min(SENDS_A_SECOND, rate), uuid.uuid4().hex[:8]
    size, now = rate // sends, time.time()
    events = workload.events_at(np.full(size * sends * seconds, now), name, np.random.default_rng())
    places = np.linspace(0, sends * seconds, len(absentees), endpoint=False, dtype=int)
    marks, clicks, planned = dict(zip(places.tolist(), absentees, strict=True)), Counter(), []
    for number in range(sends * seconds):
        own, marked = events[number * size : (number + 1) * size], None
        clickers = [event.student for event in own if type(event) is Activity]
        clicks.update(clickers)
        if number in marks:
            own.append(Mark(**workload.about(marks[number], name, now), assessment="Quiz", score=0))
            marked = own[-1].student
        probes = [(student, clicks[student]) for student in clickers[:PROBES_A_SEND]]
        planned.append(Send(number / sends, encode_singly(own), probes, marked))
    return planned


class Load:
    """Runs once. Times are in seconds from the broker's receipt of the event."""

    def __init__(self, workspace: Workspace, sender: Sender, sends: list[Send]) -> None:
        self._workspace, self._sender, self._sends = workspace, sender, sends
        self._probes: deque[tuple[str, int, float]] = deque()
        self._marked: dict[str, float] = {}
        self._listening, self._sent, self._ended = (threading.Event() for _ in range(3))
        self.to_score: list[float] = []
        self.to_alert: list[float] = []
        self.to_bare: list[float] = []
        self.other_alerts: list[float] = []  # When each was seen.
        self.lateness = 0.0  # The most that a send was behind its time.

    def run(self, meanwhile: Callable[[], object] | None = None, cuts_short: bool = False) -> None:
        """`meanwhile` runs beside the load, which may end when it returns."""
        probed = sorted({student for send in self._sends for student, _ in send.probes})
        before = stored.clicks_of(self._workspace, probed)
        gc.freeze()  # Or a collection would hold the sender up.
        with ThreadPoolExecutor(3) as pool:
            listener = pool.submit(asyncio.run, self._listen())
            watcher = pool.submit(self._watch_store)
            try:
                self._listening.wait(30)
                aside, started = pool.submit(meanwhile or time.time), time.time()
                for send in self._sends:
                    if cuts_short and aside.done():
                        break
                    time.sleep(max(0, started + send.at - time.time()))
                    received = self._sender.send(send.request)
                    self.lateness = max(self.lateness, received - started - send.at)
                    self._probes += [(id_, before[id_] + own, received) for id_, own in send.probes]
                    if send.marked:
                        self._marked[send.marked] = received
                self._sent.set()
                aside.result()
                watcher.result()
                time.sleep(1)  # For the last alerts.
            finally:
                self._sent.set()
                self._ended.set()
            listener.result()

    def figures(self) -> dict[str, object]:
        return {
            "to_score_ms": _spread(self.to_score),
            "to_alerts_topic_ms": _spread(self.to_alert),
            "to_bare_consumer_ms": _spread(self.to_bare),
            "marks_with_no_alert": len(self._marked),
            "latest_send_ms": round(self.lateness * 1000),
        }

    def _watch_store(self) -> None:
        waiting = []
        while not self._ended.is_set() and (not self._sent.is_set() or self._probes or waiting):
            time.sleep(POLL_SECONDS)
            waiting += [self._probes.popleft() for _ in range(len(self._probes))]
            if not waiting:
                continue
            if time.time() - waiting[0][2] > LAST_WAIT_SECONDS:
                raise SystemExit(f"A click was not scored in {LAST_WAIT_SECONDS} s.")
            asked = {student for student, *_ in islice(waiting, PROBES_A_POLL)}
            clicks, now = Counter(stored.clicks_of(self._workspace, asked)), time.time()
            self.to_score += [now - at for id_, wanted, at in waiting if clicks[id_] >= wanted]
            waiting = [probe for probe in waiting if clicks[probe[0]] < probe[1]]
            time.sleep(len(asked) / 10_000)  # A worker that is behind must not be slowed by this.

    async def _listen(self) -> None:
        """The bare consumer reads the alerts and the events; of a heavy load, one partition."""
        log = self._workspace.log
        alerts, is_heavy = TopicPartition(log.alerts, 0), len(self._sends[-1].request) > 2
        read = [
            alerts,
            *(TopicPartition(log.events, n) for n in range(1 if is_heavy else log.partitions)),
        ]
        async with AIOKafkaConsumer(bootstrap_servers=self._workspace.settings.kafka) as consumer:
            consumer.assign(read)
            await consumer.seek_to_end(*read)
            self._listening.set()
            while not self._ended.is_set():
                fetched, now = await consumer.getmany(timeout_ms=200), time.time()
                for alert in fetched.pop(alerts, ()):
                    if received := self._marked.pop(json.loads(alert.value)["student"], None):
                        self.to_alert.append(now - received)
                    else:
                        self.other_alerts.append(now)
                self.to_bare += [now - each.timestamp / 1000 for each in chain(*fetched.values())]


def _spread(seconds: list[float]) -> dict[str, int]:
    shares = {"p50": 50, "p99": 99, "most": 100} if seconds else {}
    taken = {name: round(np.percentile(seconds, share) * 1000) for name, share in shares.items()}
    return taken | {"samples": len(seconds)}
