"""The broker and the database go away. Every process must outlast it, with no restart."""

import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from statistics import mode

from kafka import KafkaAdminClient

from chaos.run import Run
from chaos.waiting import expect
from scripts.local_kafka import Broker, Cluster
from scripts.local_postgres import OWNER, Postgres

DOWN_SECONDS = 4
DISK_BYTES = 64 << 20


class CannotRun(Exception):
    """This machine does not allow the fault."""


def crash_broker(broker: Broker, postgres: Postgres) -> None:
    broker.kill()
    broker.start()


def restart_broker(broker: Broker, postgres: Postgres) -> None:
    broker.stop()
    broker.start()


def crash_database(broker: Broker, postgres: Postgres) -> None:
    postgres.kill()
    time.sleep(DOWN_SECONDS)
    postgres.start()


def restart_database(broker: Broker, postgres: Postgres) -> None:
    postgres.stop()
    time.sleep(DOWN_SECONDS)
    postgres.start()


@contextmanager
def lose_leader(cluster: Cluster, topics: list[str]) -> Iterator[None]:
    """The broker that leads the most falls silent, as when its machine dies. It never returns."""
    with closing(KafkaAdminClient(bootstrap_servers=cluster.address)) as admin:
        partitions = [
            each for topic in admin.describe_topics(topics) for each in topic["partitions"]
        ]
    expect(all(len(each["replica_nodes"]) == 3 for each in partitions), "a topic is not replicated")
    leader = cluster.brokers[mode(each["leader_id"] for each in partitions)]
    leader.process.send_signal(signal.SIGSTOP)
    yield
    leader.kill()


def full_disk(run: Run) -> float:
    """The tables of clicks move to a small disk, which fills up, and is then given room."""
    deployment, space = run.deployment, f"small_{run.seed}"
    with small_disk() as disk:
        (tables := disk / "tables").mkdir(mode=0o700)
        shutil.chown(tables, run.postgres.folder.stat().st_uid)
        run.postgres.execute(f"CREATE TABLESPACE {space} OWNER {OWNER} LOCATION '{tables}'")
        try:
            deployment.sql(f"ALTER TABLE day_chunks SET TABLESPACE {space}")
            run.await_moment()
            ballast = fill(disk)
            run.wait_for(
                "a worker to say that the disk is full",
                lambda: any("No space left" in each.output() for each in deployment.workers),
            )
            time.sleep(DOWN_SECONDS)
            ballast.unlink()
            return run.recovery()
        finally:
            deployment.sql("ALTER TABLE day_chunks SET TABLESPACE pg_default")
            run.postgres.execute(f"DROP TABLESPACE {space}")


@contextmanager
def small_disk() -> Iterator[Path]:
    """A filesystem of its own, so that filling it touches nothing else."""
    with tempfile.TemporaryDirectory(prefix="earlybell-disk-") as folder:
        mount = ["mount", "-t", "tmpfs", "-o", f"size={DISK_BYTES},mode=755", "tmpfs", folder]
        if (done := subprocess.run(mount, capture_output=True, text=True)).returncode:
            raise CannotRun(f"it needs to mount a tmpfs: {done.stderr.strip()}")
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk: Path) -> Path:
    """Take all the room on a small disk. Returns the file that holds it."""
    assert disk.is_mount() and shutil.disk_usage(disk).total <= DISK_BYTES
    with (ballast := disk / "ballast").open("wb", buffering=0) as file, suppress(OSError):
        while True:
            file.write(bytes(1 << 20))
    return ballast
