"""From Kafka's receipt of an event to its stored score, under a steady load on a real worker.

The load is open-loop, one event to a message. The times are the worker's own histogram.
"""

import argparse
import asyncio
import json
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2
import numpy as np
from aiokafka import AIOKafkaProducer
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import select

from benchmarks.pipeline import send_singly
from benchmarks.workload import Workload
from earlybell.log.topics import Topics
from earlybell.settings import Settings
from earlybell.store.database import Database
from earlybell.store.schema.core import courses
from earlybell.workspace import Workspace
from scripts.local_kafka import Broker, free_port

SENDS_A_SECOND = 50


def histogram(port: int) -> dict[str, float]:
    families = text_string_to_metric_families(httpx2.get(f"http://127.0.0.1:{port}/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return {
        each.labels["le"]: each.value
        for each in samples
        if each.name == "earlybell_receipt_to_score_seconds_bucket"
    }


async def load(topics: Topics, address: str, workload: Workload, rate: int, seconds: int) -> None:
    random, started = np.random.default_rng(rate), time.time()
    sends = min(SENDS_A_SECOND, rate)
    pieces = [
        workload.events_at(np.full(rate, started + second), f"live-{started}-{second}", random)
        for second in range(seconds)
    ]
    events, size = [event for piece in pieces for event in piece], rate // sends
    async with AIOKafkaProducer(bootstrap_servers=address, max_batch_size=100_000) as producer:
        started = time.time()
        for number in range(sends * seconds):
            await asyncio.sleep(started + number / sends - time.time())
            await send_singly(producer, topics, events[number * size : (number + 1) * size])


def measure(settings: Settings, workload: Workload, rates: list[int], seconds: int) -> dict:
    port, results = free_port(), {}
    command = (
        "worker",
        "--adopt-log",
        "--data",
        settings.data,
        "--kafka",
        settings.kafka,
        "--port",
        str(port),
    )
    with (
        closing(Topics(settings)) as topics,
        subprocess.Popen([sys.executable, "-m", "earlybell", *command]) as worker,
    ):
        try:
            wait_for_yesterdays_close(settings, workload)
            for rate in rates:
                before = histogram(port)
                asyncio.run(load(topics, settings.kafka, workload, rate, seconds))
                while (after := histogram(port))["+Inf"] - before["+Inf"] < rate * seconds:
                    time.sleep(0.5)
                shares = {
                    bound: (after[bound] - before[bound]) / (after["+Inf"] - before["+Inf"])
                    for bound in after
                }
                results[rate] = {"under_250_ms": round(shares["0.25"], 4)} | {
                    f"p{percent}_under_s": next(
                        bound for bound in shares if shares[bound] >= percent / 100
                    )
                    for percent in (50, 99)
                }
        finally:
            worker.terminate()
    return results


def wait_for_yesterdays_close(settings: Settings, workload: Workload) -> None:
    with closing(Database(settings.data)) as database:
        while True:
            with database.reading() as connection:
                rows = connection.execute(select(courses.c.closed, courses.c.stale)).all()
            if all(closed > workload.day and not stale for closed, stale in rows):
                return
            time.sleep(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rates", type=int, nargs="+", default=[10, 1_000, 10_000])
    parser.add_argument("--seconds", type=int, default=30)
    options, workload = parser.parse_args(), Workload(2_000, 50_000, 0)
    with TemporaryDirectory() as scratch, Broker(Path(scratch, "kafka")) as broker:
        with Workspace(Settings(data=Path(scratch))) as workspace:
            workload.prepare(workspace)
        settings = Settings(data=Path(scratch), kafka=broker.address)
        print(json.dumps(measure(settings, workload, options.rates, options.seconds)))


if __name__ == "__main__":
    main()
