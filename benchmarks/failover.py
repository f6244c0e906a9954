"""From the SIGKILL of one of two workers until every course that it had is scored again.

The store is PostgreSQL. At the kill, a student of each of those courses clicks, and the store is
polled until all those clicks show in their standings.
"""

import argparse
import json
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sqlalchemy import func, select

from benchmarks.history import workspace_with_history
from benchmarks.processes import (
    EARLYBELL,
    ROOT,
    Worker,
    environment,
    running_broker,
    running_workers,
    wait_until,
)
from benchmarks.workload import GRACE_MINUTES, SOURCE, ZONE, Workload
from earlybell.events import Activity
from earlybell.producers.publisher import publish
from earlybell.settings import Settings
from earlybell.store.schema.core import standings
from earlybell.workspace import Workspace
from scripts.local_postgres import Postgres

LEAD_SECONDS = 8  # Of load before the kill, so that there is unsaved work to do again.
SEND_SECONDS = 0.1


def move_history(workload: Workload, settings: Settings) -> None:
    """As an operator would move from a data folder to a cluster."""
    with workspace_with_history(workload, None) as embedded, TemporaryDirectory() as folder:
        file = str(Path(folder, "history.ebk"))
        for command, own in (
            (["backup", file], embedded.settings),
            (["restore", file, "--latest"], settings),
        ):
            subprocess.run(
                [*EARLYBELL, *command],
                cwd=ROOT,
                env=environment(own),
                stdout=sys.stderr,
                check=True,
            )


@contextmanager
def light_load(workspace: Workspace, workload: Workload, rate: int) -> Iterator[None]:
    done, random = threading.Event(), np.random.default_rng(0)

    def keep_sending() -> None:
        while not done.wait(SEND_SECONDS):
            instants = np.full(round(rate * SEND_SECONDS), time.time())
            publish(workspace.log, SOURCE, workload.events_at(instants, uuid.uuid4().hex, random))

    with ThreadPoolExecutor(1) as thread:
        sending = thread.submit(keep_sending)
        try:
            yield
        finally:
            done.set()
        sending.result()


def fail_over(
    workspace: Workspace, workload: Workload, probes: dict[str, int], victim: Worker, heir: Worker
) -> dict[str, float]:
    owned = victim.samples("earlybell_consumer_lag_messages")
    numbers = {int(each.labels["partition"]) for each in owned}
    lost = {name: at for name, at in probes.items() if workspace.log.partition_of(name) in numbers}
    students = [workload.students[at] for at in lost.values()]
    query = select(func.sum(standings.c.activity)).where(standings.c.student.in_(students))

    def clicks() -> int:
        with workspace.database.reading() as connection:
            return int(connection.scalar(query))

    before, name = clicks(), uuid.uuid4().hex
    victim.kill()
    killed = time.time()
    publish(
        workspace.log,
        SOURCE,
        [Activity(**workload.about(at, name, killed)) for at in lost.values()],
    )
    wait_until(lambda: clicks() > before, [heir], every=0.25)
    first = time.time() - killed
    wait_until(lambda: clicks() == before + len(lost), [heir], every=0.25)
    return {
        "courses": len(lost),
        "enrolments": sum(course in lost for course in workload.course_of),
        "first_s": round(first, 1),
        "all_s": round(time.time() - killed, 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--courses", type=int, default=8_000)
    parser.add_argument("--enrolments", type=int, default=200_000)
    parser.add_argument("--rate", type=int, default=200, help="events a second")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    workload = Workload(options.courses, options.enrolments, 0)
    with running_broker() as address, Postgres() as postgres:
        settings = Settings(
            database=postgres.new_database(),
            kafka=address,
            timezone=ZONE,
            grace_minutes=GRACE_MINUTES,
        )
        move_history(workload, settings)
        probes = {course: at for at, course in enumerate(workload.course_of)}
        workload.keenness[list(probes.values())] = 0  # The load leaves these students alone.
        with Workspace(settings) as workspace:
            for _ in range(options.runs):
                with (
                    running_workers(workspace, 2, retrain_hours=0) as workers,
                    light_load(workspace, workload, options.rate),
                ):
                    time.sleep(LEAD_SECONDS)
                    print(json.dumps(fail_over(workspace, workload, probes, *workers)), flush=True)


if __name__ == "__main__":
    main()
