"""Breaks earlybell under load, on servers of its own. See docs/reference/faults.md."""

import argparse
import logging
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from itertools import groupby
from pathlib import Path
from statistics import median

from chaos.plan import FAULTS, LAST_FAULTS, OUTAGES, ROUND, choose, deal
from chaos.suite import Outcome, Suite
from scripts.local_kafka import LIGHT_USE, Broker
from scripts.local_postgres import Postgres

NAMES = [each.__name__ for each in (*OUTAGES, *FAULTS, *LAST_FAULTS)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m chaos", description=__doc__)
    parser.add_argument(
        "--seeds", type=int, default=len(OUTAGES) * ROUND, help="how many (%(default)s)"
    )
    parser.add_argument("--first", type=int, default=0, help="the first seed (%(default)s)")
    parser.add_argument(
        "--faults", nargs="+", choices=NAMES, metavar="NAME", help=f"only: {', '.join(NAMES)}"
    )
    options = parser.parse_args()
    if options.seeds < 1 or options.first < 0:
        parser.error("--seeds must be at least 1, and --first at least 0")
    for few in OUTAGES, LAST_FAULTS:
        if (
            len(names := [each.__name__ for each in few if each.__name__ in (options.faults or ())])
            > 1
        ):
            parser.error(f"choose one of {', '.join(names)}")
    seeds = list(range(options.first, options.first + options.seeds))
    plans = [choose(seed, options.faults) if options.faults else deal(seed) for seed in seeds]
    logging.getLogger("kafka").setLevel(logging.CRITICAL)
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    folder, started = Path(tempfile.mkdtemp(prefix="earlybell-chaos-")), time.monotonic()
    print(f"Logs are in {folder}, and are kept if a seed fails.", flush=True)
    outcomes: list[Outcome] = []
    with Broker(folder / "kafka", java_options=LIGHT_USE) as broker, Postgres() as postgres:
        suite = Suite(folder, broker, postgres, seeds)
        for _, together in groupby(plans, lambda plan: plan.seed // ROUND):
            for outcome in suite.carry_out(list(together)):
                outcomes.append(outcome)
                print(f"{time.monotonic() - started:5.0f} s  {describe(outcome)}", flush=True)
        shutil.copy(postgres.log, folder)
    summarise(outcomes)
    if any(outcome.failure for outcome in outcomes):
        sys.exit(f"Logs are in {folder}. Run one seed again with --first SEED --seeds 1.")
    shutil.rmtree(folder)


def describe(outcome: Outcome) -> str:
    met = [f"{name} {seconds:.1f} s" for name, seconds in outcome.recoveries.items()]
    met += [f"{name} NOT RUN ({why})" for name, why in outcome.not_run.items()]
    verdict = f"FAILED at {outcome.stage}. {outcome.failure}" if outcome.failure else "passed"
    return f"seed {outcome.plan.seed}: {', '.join([*met, verdict])}"


def summarise(outcomes: list[Outcome]) -> None:
    passed = [outcome for outcome in outcomes if not outcome.failure]
    print("\n| Fault | Passed | Of | Median recovery, s | Longest, s |\n|---|---|---|---|---|")
    for name in NAMES:
        if dealt := sum(name in outcome.plan.names() for outcome in outcomes):
            times = [outcome.recoveries[name] for outcome in passed if name in outcome.recoveries]
            figures = f"{median(times):.1f} | {max(times):.1f}" if times else " | "
            print(f"| `{name}` | {len(times)} | {dealt} | {figures} |")
    checked: Counter[str] = sum((outcome.checked for outcome in passed), Counter())
    print(
        f"\n{len(passed)} of {len(outcomes)} seeds passed, with {checked['events']:,} events and "
        f"{checked['cases']:,} cases. {checked['announced']:,} alerts reached the topic, with "
        f"{checked['repeated']:,} repeats."
    )


if __name__ == "__main__":
    main()
