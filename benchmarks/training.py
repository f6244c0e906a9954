"""The peak memory of `earlybell train`, on a campus whose courses have all finished."""

import argparse
import json
import os
import shutil
import sys
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.history import prepared
from benchmarks.processes import EARLYBELL, environment
from benchmarks.workload import DAYS, YESTERDAY, Workload
from earlybell.events import AnyEvent, CourseDates, Outcome
from earlybell.settings import Settings


class FinishedTerm(Workload):
    """It ended two days ago, and the keener a student was, the likelier they passed."""

    def history(self) -> Iterator[list[AnyEvent]]:
        yield from super().history()
        end = YESTERDAY - 1
        evening = DAYS.end(end) - 1
        dates = {"start": date.fromordinal(YESTERDAY - self.history_days)}
        dates |= {"end": date.fromordinal(end), "time": DAYS.moment(evening)}
        yield [CourseDates(id="ended", course=course, **dates) for course in self.courses]
        passed = np.random.default_rng(1).normal(self.keenness, 0.2) > 0.3
        yield [
            Outcome(**self.about(each, "outcome", evening), passed=has_passed)
            for each, has_passed in enumerate(passed.tolist())
        ]


def measure(settings: Settings) -> dict:
    process = os.posix_spawn(sys.executable, [*EARLYBELL, "train"], environment(settings))
    _, status, usage = os.wait4(process, 0)
    if status:
        sys.exit("The training failed.")
    return {"peak_mb": usage.ru_maxrss * 1024 // 10**6, "cpu_s": round(sum(usage[:2]))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--courses", type=int, default=2_000)
    parser.add_argument("--enrolments", type=int, default=200_000)
    parser.add_argument("--days", type=int, default=42, help="of the term")
    parser.add_argument("--effort", type=float, default=1.0, help="training_effort")
    options = parser.parse_args()
    term = FinishedTerm(options.courses, options.enrolments, 0, options.days)
    with TemporaryDirectory() as folder:
        shutil.copytree(prepared(term), folder, dirs_exist_ok=True)
        settings = Settings(data=Path(folder), database=None, training_effort=options.effort)
        print(json.dumps(measure(settings)))


if __name__ == "__main__":
    main()
