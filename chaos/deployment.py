"""One installation of earlybell, with its own topics and database, run as a supervisor would."""

import os
import re
import signal
import subprocess
import sys
import uuid
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any
from urllib.request import urlopen

import psycopg
from kafka import KafkaConsumer, TopicPartition

from chaos.waiting import Failure, expect, wait_for
from scripts.local_kafka import free_port

ROOT = Path(__file__).parent.parent


class Process:
    """A command that listens on a port. It has a folder of its own: no two share a disk."""

    def __init__(self, folder: Path, arguments: list[str], settings: dict[str, object]) -> None:
        self.name, self._log = folder.name, folder.with_suffix(".log")
        self.url = f"http://127.0.0.1:{(port := free_port())}"
        folder.mkdir()
        with self._log.open("w") as log:
            self.child = subprocess.Popen(
                **_how([*arguments, "--port", str(port)], folder, settings),
                stdout=log,
                stderr=log,
                process_group=0,
            )

    def output(self) -> str:
        return self._log.read_text(errors="replace")

    def get(self, path: str) -> str:
        """Empty if it does not answer."""
        with suppress(OSError), urlopen(self.url + path, timeout=5) as response:
            return str(response.read().decode())
        return ""

    def partitions(self) -> list[int]:
        found = re.findall(r'lag_messages\{partition="(\d+)"', self.get("/metrics"))
        return list(map(int, found))

    def kill(self) -> None:
        """With its children, as when a machine dies."""
        with suppress(ProcessLookupError):
            os.killpg(self.child.pid, signal.SIGKILL)
        self.child.wait()

    def ends(self, status: int, saying: str = "") -> None:
        """Wait for it to exit with this status, and these words in its last line."""
        wait_for(f"{self.name} to exit", lambda: self.child.poll() is not None)
        last = (self.output().splitlines() or [""])[-1]
        expect(
            self.child.returncode == status and re.search(saying, last),
            f"{self.name} should exit with {status}, saying {saying!r}. "
            f"It exited with {self.child.returncode}, saying: {last}",
        )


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
            if process.child.returncode is None:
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
        how = _how(list(arguments), self.folder, self.settings)
        done = subprocess.run(**how, capture_output=True, text=True)
        expect(not done.returncode, f"`{' '.join(arguments)}` failed: {done.stderr}")
        return str(done.stdout)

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
            if (status := process.child.poll()) is not None:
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


def _how(arguments: list[str], folder: Path, settings: dict[str, object]) -> dict[str, Any]:
    outside = {name: value for name, value in os.environ.items() if "EARLYBELL_" not in name}
    own = {f"EARLYBELL_{name.upper()}": str(value) for name, value in settings.items()}
    return {
        "args": [sys.executable, "-m", "earlybell", *arguments],
        "cwd": folder,
        "env": outside | own | {"PYTHONPATH": str(ROOT)},
    }
