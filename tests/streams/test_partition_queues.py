"""A partition that is closing days keeps its order, and holds up neither the others nor memory."""

import asyncio

from earlybell.log.messages import Batch, Message
from earlybell.streams.transport import partition_queues


def batch(partition, offset, size=1):
    return Batch(partition, offset, [Message(offset, 0, (), b"x" * size)], offset + 1, size)


class Closing:
    """Partition 0's first batch does not end until it is told to."""

    def __init__(self):
        self.done, self.may_end = [], asyncio.Event()
        self.queues = partition_queues.PartitionQueues(self.consume, asyncio.create_task)

    async def consume(self, batch):
        if (batch.partition, batch.follows) == (0, 0):
            await self.may_end.wait()
        self.done.append((batch.partition, batch.follows))


def test_other_partitions_pass_one_that_is_closing():
    async def run():
        closing = Closing()
        await closing.queues.take([batch(1, 0), batch(0, 0)])
        await closing.queues.take([batch(1, 1), batch(0, 1)])
        assert closing.done == [(1, 0), (1, 1)]
        closing.may_end.set()
        await closing.queues.take([batch(0, 2)])
        await asyncio.sleep(0)
        assert closing.done[2:] == [(0, 0), (0, 1), (0, 2)]

    asyncio.run(run())


def test_no_more_is_taken_while_too_much_is_held_up():
    async def run():
        closing = Closing()
        await closing.queues.take([batch(0, 0)])
        taking = asyncio.create_task(
            closing.queues.take([batch(0, 1, partition_queues.HELD_BYTES + 1)])
        )
        assert not (await asyncio.wait([taking], timeout=0.1))[0]
        closing.may_end.set()
        await taking
        assert closing.done == [(0, 0), (0, 1)]

    asyncio.run(run())
