"""Faust as its guide has it: a Record, an agent and a Table, with orjson and uvloop."""

import logging
from datetime import datetime

import faust
import uvloop
from job import ADDRESS, DONE_AT, PARTITIONS, TOPIC, WARM_AT, clicks_in, say, with_clicks


class Event(faust.Record, serializer="json", coerce=True):
    type: str
    id: str
    time: datetime
    course: str
    student: str
    channel: str = "other"
    count: int = 1


logging.disable(logging.INFO)  # Or it builds debug records for each message, and drops them.
uvloop.install()
app = faust.App(
    f"faust-{TOPIC}",
    broker=f"kafka://{ADDRESS}",
    store="memory://",
    producer_linger=0.1,  # By default, each change to the table is a request of its own.
    producer_max_batch_size=500_000,
    topic_partitions=PARTITIONS,
    stream_recovery_delay=0,
    table_standby_replicas=0,
    web_enabled=False,
)
windows = app.Table("windows", partitions=PARTITIONS)


@app.agent(app.topic(TOPIC, key_type=bytes, key_serializer="raw", value_type=Event))
async def count(events):
    seen = 0
    async for event in events:
        if event.type == "activity":
            key, day = f"{event.course}/{event.student}", event.time.toordinal()
            windows[key] = with_clicks(windows.get(key), day, event.channel, event.count)
        seen += 1
        if seen in (WARM_AT, DONE_AT):
            await app.producer.flush()  # The table's changelog.
            say(seen)
            if seen == DONE_AT:
                say(clicks_in(windows.values()))


faust.Worker(app, loglevel="ERROR", quiet=True, redirect_stdouts=False).execute_from_commandline()
