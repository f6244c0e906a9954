"""From Kafka's receipt of an event to its stored score, and to its alert on the alerts topic.

A real worker takes an open-loop load. Another process polls the store for a sample of the
clicks, and reads the alerts that failing marks raise with a bare consumer.
"""

import argparse
import json
import sys
import time
from datetime import date

import numpy as np

from benchmarks import stored
from benchmarks.history import workspace_with_history
from benchmarks.load import Load, plan
from benchmarks.midnight import Midnight, seconds_to_start
from benchmarks.processes import (
    EARLYBELL,
    ROOT,
    Process,
    Worker,
    environment,
    running_broker,
    running_workers,
    wait_until,
)
from benchmarks.wire import Sender
from benchmarks.workload import DAYS, SOURCE, YESTERDAY, Workload
from earlybell.log.messages import FILE_SOURCE
from earlybell.models.blend import load_starter
from earlybell.producers.publisher import publish
from earlybell.producers.simulator import Campus
from earlybell.store.models import Registry
from earlybell.workspace import Workspace
from scripts.local_kafka import LIGHT_USE

CASES = ("trickle", "steady", "swap", "retraining", "close")
TRICKLE = 10
TRAINING_LEAD_SECONDS = 5  # Its imports are not what is measured.
LONGEST_CLOSE_SECONDS = 60


def through_a_swap(workspace: Workspace, worker: Worker, load: Load, seconds: int) -> int:
    """Another model is promoted a quarter of the way in. Returns how many it has rescored."""
    blend, registry = load_starter(), Registry(workspace.database)
    blend.card.intercept += 0.01
    dumped = blend.dump()
    registry.add(blend.version, dumped, "The starter, nudged.", time.time())

    def swap() -> None:
        time.sleep(seconds / 4)
        registry.promote(blend.version, time.time())
        time.sleep(seconds * 3 / 4)
        rescored.append(stored.scored_by(workspace, blend.version))

    rescored: list[int] = []
    load.run(swap)
    serving = [each.labels["version"] for each in worker.samples("earlybell_model_info")]
    if serving != [blend.version]:
        sys.exit("The worker did not take up the new model.")
    return rescored[0]


def while_retraining(workspace: Workspace, load: Load) -> None:
    """At the priority that a worker gives its own trainings, and too long to finish."""
    settings = workspace.settings.model_copy(update={"training_effort": 100})
    command = ["nice", "-n", "10", *EARLYBELL, "train"]
    with Process(command, cwd=ROOT, env=environment(settings), stdout=sys.stderr) as training:
        time.sleep(TRAINING_LEAD_SECONDS)
        load.run()
        if training.poll() is not None:
            sys.exit("The training ended before the load did.")


def publish_a_finished_term(workspace: Workspace) -> None:
    for events in Campus(date.fromordinal(YESTERDAY - 200), DAYS, 0, 3, 300, 8).events():
        publish(workspace.log, FILE_SOURCE, events)


def measure(workspace: Workspace, workload: Workload, options: argparse.Namespace) -> dict:
    cases, seconds, results = [case for case in CASES if case in options.only], options.seconds, {}
    marked = [case for case in cases if case != "close"]
    shares = np.array_split(list(workload.absentees().values()), len(marked) or 1)
    plans = {
        case: plan(workload, TRICKLE if case == "trickle" else options.rate, seconds, own.tolist())
        for case, own in zip(marked, shares, strict=False)
    }
    changes: dict[str, object] = {"retrain_hours": 0}
    publish(workspace.log, SOURCE, workload.usual_day(YESTERDAY))
    if "retraining" in cases:
        publish_a_finished_term(workspace)
    if "close" in cases:
        plans["close"] = plan(workload, options.rate, LONGEST_CLOSE_SECONDS)
        before = seconds_to_start(workload) + len(marked) * (seconds + 6)
        midnight = Midnight(before + options.spare_seconds)
        changes["grace_minutes"] = midnight.grace_minutes
    with (
        Sender(workspace.settings.kafka, workspace.log.events) as sender,
        running_workers(workspace, **changes) as (worker,),
    ):
        for case in cases:
            load = Load(workspace, sender, plans.pop(case))
            if case == "close":
                results[case] = midnight.measure(workspace, [worker], load)
            else:
                cpu, more = worker.cpu_seconds(), {}
                if case == "swap":
                    more["rescored"] = through_a_swap(workspace, worker, load, seconds)
                elif case == "retraining":
                    while_retraining(workspace, load)
                else:
                    load.run()
                more["cpu_s"] = round(worker.cpu_seconds() - cpu, 1)
                results[case] = load.figures() | more
                wait_until(lambda: worker.is_idle(0.5), [worker])
            print(case, json.dumps(results[case]), file=sys.stderr)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--courses", type=int, default=2_000)
    parser.add_argument("--enrolments", type=int, default=50_000)
    parser.add_argument("--rate", type=int, default=10_000, help="events a second")
    parser.add_argument("--seconds", type=int, default=20, help="of each case")
    parser.add_argument("--spare-seconds", type=int, default=0, help="more, before the close")
    options = parser.parse_args()
    workload = Workload(options.courses, options.enrolments, 0)
    sys.setswitchinterval(0.001)  # The sender and the watchers are threads.
    with (
        running_broker(LIGHT_USE) as address,
        workspace_with_history(workload, address) as workspace,
    ):
        print(json.dumps(measure(workspace, workload, options)))


if __name__ == "__main__":
    main()
