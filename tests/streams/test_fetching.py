"""What a fetch does with Kafka's answers about offsets."""

import asyncio
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
from aiokafka.errors import NoOffsetForPartitionError, OffsetOutOfRangeError

from earlybell.streams.transport import faust_internals


def fetch_that_meets(error, monkeypatch):
    async def fails(*_):
        raise error

    monkeypatch.setattr(faust_internals.driver.AIOKafkaConsumerThread, "_fetch_records", fails)
    thread = object.__new__(faust_internals._Thread)
    thread.prefetching = SimpleNamespace(asking=nullcontext)
    return asyncio.run(thread._fetch_records(None))


def test_a_fetch_that_comes_before_a_rebalances_seek_brings_nothing(monkeypatch):
    assert fetch_that_meets(NoOffsetForPartitionError(), monkeypatch) == {}


def test_a_fetch_of_deleted_events_is_not_passed_over(monkeypatch):
    with pytest.raises(OffsetOutOfRangeError):
        fetch_that_meets(OffsetOutOfRangeError(), monkeypatch)
