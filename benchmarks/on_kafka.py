"""A worker on a local Kafka broker."""

import time
from argparse import Namespace
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.campus import CLASS_SIZE, has_attendance, register
from benchmarks.costs import Cost, Costs, cost_to
from benchmarks.history import workspace_with_history
from benchmarks.processes import running_broker, running_workers, wait_until
from benchmarks.workload import SOURCE, Workload
from earlybell.producers.publisher import publish


def worker(folder: Path, enrolments: int, options: Namespace) -> Costs:
    workload = Workload(enrolments // CLASS_SIZE, enrolments, 0, history_days=21)
    marks = register([*zip(workload.course_of, workload.students, strict=True)], datetime.now(UTC))
    with running_broker() as address, workspace_with_history(workload, address) as workspace:
        started = time.monotonic()
        with running_workers(workspace) as (own,):
            cost = Cost(time.monotonic() - started, own.cpu_seconds(), own.megabytes(peak=True))
            yield "`worker`, from its start until idle for a second", cost

            def send_registers() -> None:
                publish(workspace.log, SOURCE, marks)
                wait_until(lambda: has_attendance(workspace, len(marks)), [own], every=0.1)

            yield "A day's registers, until scored", cost_to(own, send_registers, "Registers")
