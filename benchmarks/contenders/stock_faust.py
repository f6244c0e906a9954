"""Faust as its guide has it: a Record, an agent and a Table, with orjson and uvloop."""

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


uvloop.install()
app = faust.App(
    f"faust-{TOPIC}",
    broker=f"kafka://{ADDRESS}",
    store="memory://",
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
