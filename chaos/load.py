"""The load, and the count of what was acknowledged, which owes nothing to earlybell's own."""

import itertools
import random
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from http.client import HTTPException
from urllib.request import Request, urlopen

from kafka import KafkaProducer
from kafka.errors import KafkaError

from chaos.deployment import Deployment
from chaos.term import UTC, Enrolment, Parcel, parcel
from chaos.waiting import PATIENCE_SECONDS
from earlybell.events import Activity, AnyEvent

GATEWAY_SOURCE, DIRECT_SOURCE = "platform", "direct"
TERM_SOURCE = "file"  # So that only its own close records move the term's clock.
SOURCES = [GATEWAY_SOURCE, DIRECT_SOURCE, TERM_SOURCE]
LIVE_COURSES = [f"live-{number}" for number in range(9)]  # Some in each partition.
STEP_SECONDS, CLICK_SECONDS = 0.6, 0.25


def connect(kafka: str, **options: object) -> KafkaProducer:
    usual = {"compression_type": "zstd", "reconnect_backoff_max_ms": 1000}
    return KafkaProducer(bootstrap_servers=kafka, request_timeout_ms=10_000, **usual | options)


def send(producer: KafkaProducer, topic: str, source: str, parcels: Iterable[Parcel]) -> None:
    """Returns once all are acknowledged."""
    headers = [("earlybell-source", source.encode())]
    sent = [producer.send(topic, each.lines, each.course.encode(), headers) for each in parcels]
    for acknowledgement in sent:
        acknowledgement.get(timeout=30)


class Load(AbstractContextManager["Load"]):
    """Three senders. Each, like a platform, sends a thing again until it is acknowledged.

    One sends the term, as far as it is allowed. The others send today's clicks without a pause:
    one through the gateway, and one straight to Kafka, an event to a message.
    """

    def __init__(self, deployment: Deployment, token: str, seed: int) -> None:
        self._deployment, self._token, self._seed = deployment, token, seed
        self.producer = connect(deployment.kafka)
        self.steps: deque[list[Parcel]] = deque()  # Of the term, still to send.
        self.acknowledged: list[tuple[str, Parcel]] = []  # With its source. Each is here once.
        self._ids = itertools.count()
        self._finishing, self._abandoned = threading.Event(), threading.Event()
        self._threads = ThreadPoolExecutor(3)
        self._senders: list[Future[None]] = []

    def __exit__(self, *_: object) -> None:
        self._finishing.set()
        self._abandoned.set()
        self._threads.shutdown()
        with suppress(KafkaError):
            self.producer.close(timeout=1)

    def start(self) -> None:
        senders = self._send_term, self._send_clicks, self._post_clicks
        self._senders = [self._threads.submit(sender) for sender in senders]

    def has_finished(self) -> bool:
        """Ask the senders to end. True once all that they began is acknowledged."""
        self._finishing.set()
        return all(sender.done() and sender.result() is None for sender in self._senders)

    def clicks(self) -> Counter[Enrolment]:
        total: Counter[Enrolment] = Counter()
        for _, each in self.acknowledged[:]:
            total.update(each.clicks)
        return total

    def events(self) -> int:
        return sum(each.events for _, each in self.acknowledged[:])

    def fresh_clicks(self, course: str, students: Iterable[int]) -> Parcel:
        now = UTC.moment(time.time())
        events: list[AnyEvent] = [
            Activity(id=f"click-{next(self._ids)}", time=now, course=course, student=f"s{student}")
            for student in students
        ]
        return parcel(course, events)

    def deliver(self, source: str, parcels: list[Parcel]) -> None:
        self._insist(lambda: send(self.producer, self._deployment.events, source, parcels))
        self.acknowledged += [(source, each) for each in parcels]

    def resend(self, sent: Iterable[tuple[str, Parcel]]) -> None:
        for source, own in itertools.groupby(sent, lambda pair: pair[0]):
            parcels = [each for _, each in own]
            self._insist(
                lambda: send(self.producer, self._deployment.events, source, parcels)  # noqa: B023
            )

    def post(self, body: bytes) -> bytes:
        for gateway in self._deployment.gateways:
            headers = {"Authorization": f"Bearer {self._token}"}
            with urlopen(Request(f"{gateway.url}/events", body, headers), timeout=30) as response:
                return bytes(response.read())
        raise ConnectionError("No gateway is running.")

    def _send_term(self) -> None:
        while not self._finishing.wait(STEP_SECONDS):
            if self.steps:
                self.deliver(TERM_SOURCE, self.steps[0])
                self.steps.popleft()

    def _send_clicks(self) -> None:
        chance = random.Random(self._seed)
        while not self._finishing.wait(CLICK_SECONDS):
            clicks = [self.fresh_clicks(name, [chance.randrange(20)]) for name in LIVE_COURSES]
            self.deliver(DIRECT_SOURCE, clicks)

    def _post_clicks(self) -> None:
        chance = random.Random(-self._seed)
        while not self._finishing.wait(CLICK_SECONDS):
            clicks = self.fresh_clicks(chance.choice(LIVE_COURSES), chance.choices(range(20), k=25))
            self._insist(lambda: self.post(clicks.lines))  # noqa: B023
            self.acknowledged.append((GATEWAY_SOURCE, clicks))

    def _insist(self, attempt: Callable[[], object]) -> None:
        deadline = time.monotonic() + 2 * PATIENCE_SECONDS
        while True:
            try:
                attempt()
                return
            except (KafkaError, OSError, HTTPException):
                if self._abandoned.wait(0.5) or time.monotonic() > deadline:
                    raise
