"""One worker with a large campus and a term's history: start, memory, idling and a day's close."""

import argparse
import json
import sys
import time

from benchmarks.history import workspace_with_history
from benchmarks.load import Load, plan
from benchmarks.midnight import Midnight, seconds_to_start
from benchmarks.processes import running_broker, running_workers
from benchmarks.wire import Sender
from benchmarks.workload import SOURCE, YESTERDAY, Workload
from earlybell.producers.publisher import publish
from earlybell.workspace import Workspace
from scripts.local_kafka import LIGHT_USE

SETTLING_SECONDS = 2
IDLE_SECONDS = 8
LONGEST_CLOSE_SECONDS = 180


def measure(workspace: Workspace, workload: Workload, rate: int, spare_seconds: int) -> dict:
    results = {"store_mb": (workspace.settings.data / "earlybell.db").stat().st_size // 10**6}
    publish(workspace.log, SOURCE, workload.usual_day(YESTERDAY))
    sends = plan(workload, rate, LONGEST_CLOSE_SECONDS)
    before = seconds_to_start(workload) + SETTLING_SECONDS + IDLE_SECONDS + spare_seconds
    midnight, started = Midnight(before), time.monotonic()
    with (
        Sender(workspace.settings.kafka, workspace.log.events) as sender,
        running_workers(workspace, retrain_hours=0, grace_minutes=midnight.grace_minutes) as own,
    ):
        (worker,) = own
        results["start_and_a_day_of_events_s"] = round(time.monotonic() - started, 1)
        time.sleep(SETTLING_SECONDS)
        cpu = worker.cpu_seconds()
        time.sleep(IDLE_SECONDS)
        results["idle_cpu_percent"] = round((worker.cpu_seconds() - cpu) / IDLE_SECONDS * 100, 1)
        results["idle_mb"] = worker.megabytes()
        print(json.dumps(results), file=sys.stderr)
        results |= midnight.measure(workspace, [worker], Load(workspace, sender, sends))
        return results | {"peak_mb": worker.megabytes(peak=True)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--courses", type=int, default=8_000)
    parser.add_argument("--enrolments", type=int, default=200_000)
    parser.add_argument("--days", type=int, default=100, help="of history")
    parser.add_argument("--rate", type=int, default=1_000, help="events a second during the close")
    parser.add_argument("--spare-seconds", type=int, default=0, help="more, before the close")
    options = parser.parse_args()
    workload = Workload(options.courses, options.enrolments, 0, options.days)
    sys.setswitchinterval(0.001)  # The sender and the watchers are threads.
    with (
        running_broker(LIGHT_USE) as address,
        workspace_with_history(workload, address) as workspace,
    ):
        print(json.dumps(measure(workspace, workload, options.rate, options.spare_seconds)))


if __name__ == "__main__":
    main()
