"""One installation of earlybell, with its own topics and database, run as a supervisor would."""

import uuid
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import psycopg
from kafka import KafkaConsumer, TopicPartition

from chaos.process import Process
from chaos.waiting import Failure


class Deployment(AbstractContextManager["Deployment"]):
    def __init__(
        self, folder: Path, kafka: str, database: str, partitions: int = 4, **settings: object
    ) -> None:
        self.partitions = partitions
        self.folder, self.kafka, self.database = folder, kafka, database
        self.prefix = f"chaos-{uuid.uuid4().hex}"
        self.events, self.alerts = f"{self.prefix}.events", f"{self.prefix}.alerts"
        self.settings = {
            "kafka": kafka,
            "kafka_prefix": self.prefix,
            "kafka_partitions": partitions,
            "database": database,
            "retrain_hours": 0,
            **settings,
        }
        # What is listed here should be running, so its exit fails the run.
        self.workers: list[Process] = []
        self.gateways: list[Process] = []
        self._started: list[Process] = []
        folder.mkdir(parents=True, exist_ok=True)
        self._store = psycopg.connect(database, autocommit=True)
        self.consumer = KafkaConsumer(bootstrap_servers=kafka, reconnect_backoff_max_ms=1000)

    def __exit__(self, *_: object) -> None:
        for process in self._started:
            process.kill()
        self.consumer.close()
        self.hang_up()

    def ends(self) -> dict[TopicPartition, int]:
        """The offset after the last message, in each partition of the events topic."""
        return dict(
            self.consumer.end_offsets(
                [TopicPartition(self.events, n) for n in range(self.partitions)]
            )
        )

    def command(self, *arguments: str) -> str:
        (process := self.start(*arguments)).ends(0)
        return process.output()

    def start(self, *arguments: str, **settings: object) -> Process:
        folder = self.folder / f"{arguments[0]}-{len(self._started)}"
        self._started.append(Process(folder, list(arguments), self.settings | settings))
        return self._started[-1]

    def add_worker(self, *arguments: str, **settings: object) -> Process:
        self.workers.append(worker := self.start("worker", *arguments, **settings))
        return worker

    def add_gateway(self) -> Process:
        self.gateways = [gateway := self.start("gateway")]
        return gateway

    def release(self, process: Process) -> Process:
        """From now on it may end."""
        self.workers = [each for each in self.workers if each is not process]
        self.gateways = [each for each in self.gateways if each is not process]
        return process

    def check_running(self) -> None:
        for process in *self.workers, *self.gateways:
            if (status := process.status()) is not None:
                raise Failure(f"{process.name} exited with {status}: {process.output()[-400:]}")

    def is_balanced(self) -> bool:
        """Whether each worker has partitions, and each partition one worker."""
        shares = [worker.partitions() for worker in self.workers]
        owned = sorted(number for share in shares for number in share)
        return all(shares) and owned == list(range(self.partitions))

    def sql(self, statement: str, *parameters: object) -> list[tuple[Any, ...]]:
        if self._store.closed:
            self._store = psycopg.connect(self.database, autocommit=True)
        cursor = self._store.execute(statement, parameters or None)
        return cursor.fetchall() if cursor.description else []

    def hang_up(self) -> None:
        """Before an outage. The next statement connects again."""
        self._store.close()
