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

    consume, partitions = None, {}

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


def test_a_worker_that_is_given_no_partition_is_told_so(member):
    async def run():
        async with member() as (_, first), member() as (_, second):
            await until(lambda: len(first) > 1)
            return sorted([first[-1], second[-1]])

    assert asyncio.run(run()) == [[], [0]]
