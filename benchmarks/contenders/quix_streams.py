"""Quix Streams: a stateful function on RocksDB, with its changelog topic.

State is scoped by the message's key, the course, so no `group_by` has to repartition.
"""

from datetime import datetime

from job import ADDRESS, DONE_AT, TOPIC, WARM_AT, clicks_in, say, with_clicks
from quixstreams import Application, State

seen, latest = 0, {}


def count(event: dict, state: State) -> None:
    if event["type"] == "activity":
        student, day = event["student"], datetime.fromisoformat(event["time"]).toordinal()
        channel, clicks = event.get("channel", "other"), event.get("count", 1)
        latest[student] = window = with_clicks(state.get(student), day, channel, clicks)
        state.set(student, window)


def report(topic: str, partition: int, offset: int) -> None:
    global seen
    seen += 1
    if seen in (WARM_AT, DONE_AT):
        # What `app.stop()` begins with. The rest of a shutdown stays off the clock.
        app._processing_context.commit_checkpoint(force=True)
        say(seen)
        if seen == DONE_AT:
            say(clicks_in(latest.values()))


app = Application(
    ADDRESS,
    consumer_group=f"quix-{TOPIC}",
    auto_offset_reset="earliest",
    commit_interval=20,  # As earlybell's in a backlog. The default, 5, writes more.
    consumer_extra_config={"fetch.queue.backoff.ms": 50},  # The default lets the queue run dry.
    on_message_processed=report,
    loglevel="ERROR",
)
app.dataframe(app.topic(TOPIC, value_deserializer="json")).update(count, stateful=True)
app.run()
