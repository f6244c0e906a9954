"""An aiokafka consumer that only counts its messages."""

import asyncio

from aiokafka import AIOKafkaConsumer
from job import ADDRESS, DONE_AT, TOPIC, WARM_AT, say


async def main() -> None:
    options = {"group_id": f"bare-{TOPIC}", "auto_offset_reset": "earliest"}
    async with AIOKafkaConsumer(TOPIC, bootstrap_servers=ADDRESS, **options) as consumer:
        seen = 0
        for mark in WARM_AT, DONE_AT:
            while seen < mark:
                # Small lists: a whole fetch of records at once keeps the garbage collector busy.
                fetched = await consumer.getmany(timeout_ms=1000, max_records=500)
                seen += sum(map(len, fetched.values()))
            say(seen)
        say(seen)
        await asyncio.Event().wait()


asyncio.run(main())
