"""When a worker takes leases, with a real Faust app on a real broker."""

import asyncio
import uuid
from contextlib import asynccontextmanager, closing

import pytest

from earlybell.log.topics import Topics
from earlybell.settings import Settings
from earlybell.streams.transport.app import kafka_app


class Assignments(list):
    """Stands for a worker, and notes what it is told to own."""

    def __init__(self):
        self.partitions, self.events = {}, []

    async def consume(self, batch):
        self.events += [message.value for message in batch.messages]

    async def wait_for_tick(self, since):
        pass

    def assign(self, numbers):
        self.append(sorted(numbers))
        return dict.fromkeys(numbers, 0)

    def note_lag(self, lags):
        pass


@pytest.fixture
def member(broker):
    settings = Settings(kafka=broker.address, kafka_prefix=uuid.uuid4().hex, kafka_partitions=1)

    @asynccontextmanager
    async def joined():
        app = kafka_app(told := Assignments(), topics, settings)
        await app.start()
        try:
            await until(lambda: told and not app.rebalancing)
            told.log = topics
            yield app, told
        finally:
            await app.stop()

    with closing(Topics(settings)) as topics:
        yield joined


async def until(check):
    async with asyncio.timeout(60):
        while not check():
            await asyncio.sleep(0.05)


def test_no_lease_is_taken_on_an_assignment_that_has_been_given_up(member):
    async def run():
        async with member() as (app, told):
            consumer = app.consumer
            await asyncio.sleep(1.2)  # So that a fetch is under way.
            await consumer.on_partitions_revoked(consumer.assignment())
            await asyncio.sleep(2)  # It has ended.
            return told

    assert asyncio.run(run()) == [[0]]


def test_what_is_fetched_as_a_rebalance_ends_is_not_lost(member):
    async def run():
        async with member() as (app, told):
            for event in b"first", b"second", b"third":
                await asyncio.sleep(0.2)  # So that a fetch is under way.
                app.consumer.stop_flow()
                await asyncio.to_thread(told.log.append, "lms", [("BIO101", event)])
                await asyncio.sleep(0.5)
                app.consumer.resume_flow()
            await asyncio.to_thread(told.log.append, "lms", [("BIO101", b"last")])
            await until(lambda: b"last" in told.events)
            return told.events

    assert asyncio.run(run()) == [b"first", b"second", b"third", b"last"]


def test_a_worker_that_is_given_no_partition_is_told_so(member):
    async def run():
        async with member() as (_, first), member() as (_, second):
            await until(lambda: len(first) > 1)
            return sorted([first[-1], second[-1]])

    assert asyncio.run(run()) == [[], [0]]
