"""Events a second through the whole pipeline, on each transport: `make bench`.

The clock runs from the first batch of a backlog to the last checkpoint, with default settings.
"""

import argparse
import asyncio
import json
import multiprocessing
import os
import shutil
import statistics
import sys
import time
import uuid
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from aiokafka import AIOKafkaProducer

from benchmarks.workload import SOURCE, Workload
from earlybell.events import AnyEvent, close, encoder
from earlybell.log.choice import open_log
from earlybell.log.messages import CLOCK_SOURCE
from earlybell.log.topics import Topics
from earlybell.producers.publisher import publish
from earlybell.settings import Settings
from earlybell.store import listings
from earlybell.workspace import Workspace
from scripts.local_kafka import Broker

BATCH = 200
TRANSPORTS = ("embedded", "kafka_packed", "kafka_single")


async def send_singly(producer: AIOKafkaProducer, topics: Topics, events: list[AnyEvent]) -> None:
    """One event to a message, uncompressed, as a platform's own client would send them."""
    by_partition = defaultdict(list)
    for event in events:
        by_partition[topics.partition_of(event.course)].append(event)
    for partition, own in by_partition.items():
        for start in range(0, len(own), BATCH):
            batch = producer.create_batch()
            for event in own[start : start + BATCH]:
                batch.append(key=event.course.encode(), value=encoder.encode(event), timestamp=None)
            await producer.send_batch(batch, topics.events, partition=partition)


async def fill_singly(topics: Topics, address: str, workload: Workload) -> None:
    async with AIOKafkaProducer(bootstrap_servers=address, max_batch_size=BATCH * 500) as producer:
        for events in workload.busy_day():
            await send_singly(producer, topics, events)


def fill(settings: Settings, workload: Workload, packed: bool) -> None:
    with closing(open_log(settings)) as log:
        if packed:
            for events in workload.busy_day():
                publish(log, SOURCE, events)
        else:
            asyncio.run(fill_singly(log, settings.kafka, workload))
        publish(
            log, CLOCK_SOURCE, [close(name, workload.day, time.time()) for name in workload.courses]
        )


def drain(settings: Settings, workload: Workload) -> float:
    """Seconds to work through the backlog. Checks the counts that it leaves in the store."""
    with Workspace(settings, adopt_log=True) as workspace:
        before, service, times = activity(workspace), workspace.service(), []
        worker, consume = service.worker, service.worker.consume

        async def consume_timed(batch):
            if not times:
                for claim in worker.claims.values():  # As in a worker that has been running.
                    while claim.to_refresh:
                        claim.partition.shelf.open(claim.to_refresh.pop())
                times.append(time.perf_counter())
            await consume(batch)

        def is_closed(claim):
            courses = claim.partition.shelf.courses.values()
            return not claim.busy and all(course.head.closed == workload.day for course in courses)

        async def until_done():
            while not times or not all(map(is_closed, worker.claims.values())):
                await asyncio.sleep(0.05)
            worker.settle()
            times.append(time.perf_counter())

        async def no_clock():  # The backlog holds the busy day's close; the next is not measured.
            return False

        worker.consume, worker.run_clock = consume_timed, no_clock
        asyncio.run(service.run(until_done()))
        assert activity(workspace) - before == workload.clicks
    return times[1] - times[0]


def activity(workspace: Workspace) -> int:
    with workspace.database.reading() as connection:
        return sum(row["activity"] for row in listings.students(connection))


def measure(history: Path, backlog: Settings, workload: Workload, runs: int) -> int:
    """The median rate. Each run is a new process on a fresh copy of the history."""
    rates = []
    for _ in range(runs):
        with TemporaryDirectory() as folder, multiprocessing.get_context("spawn").Pool(1) as pool:
            shutil.copy(history / "earlybell.db", folder)
            if not backlog.kafka:
                shutil.copy(backlog.data / "journal.db", folder)
            settings = backlog.model_copy(update={"data": Path(folder)})
            rates.append(workload.events / pool.apply(drain, (settings, workload)))
    return round(statistics.median(rates))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (
        ("courses", 2_000),
        ("enrolments", 50_000),
        ("events", 2_000_000),
        ("runs", 3),
    ):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--only", nargs="+", choices=TRANSPORTS)
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"  # As the command sets it.
    workload, rates = Workload(options.courses, options.enrolments, options.events), {}
    with TemporaryDirectory() as scratch, Broker(Path(scratch, "kafka")) as broker:
        with Workspace(Settings(data=Path(scratch, "history"))) as workspace:
            workload.prepare(workspace)
        for name in options.only or TRANSPORTS:
            kafka, packed = None if name == "embedded" else broker.address, name != "kafka_single"
            backlog = Settings(
                data=Path(scratch), kafka=kafka, kafka_prefix=f"bench-{uuid.uuid4().hex}"
            )
            fill(backlog, workload, packed)
            rates[name] = measure(Path(scratch, "history"), backlog, workload, options.runs)
            print(name, rates[name], file=sys.stderr)
    print(json.dumps(rates))


if __name__ == "__main__":
    main()
