"""The Python API. Each call is a program of its own, so its time includes the imports."""

import sys
from argparse import Namespace
from pathlib import Path

from benchmarks.campus import campus_in, write_results
from benchmarks.costs import Cost, Costs, run
from earlybell.settings import Settings


def run_python(settings: Settings, code: str, says: str) -> Cost:
    return run(settings, f"import earlybell; {code}", says=says, program=(sys.executable, "-c"))


def run_call(settings: Settings, call: str) -> Cost:
    """It must give some rows."""
    return run_python(settings, f"print('Rows:', len(earlybell.open().{call}))", "Rows: [1-9]")


def frames(folder: Path, enrolments: int, options: Namespace) -> Costs:
    with campus_in(folder, enrolments) as (workspace, courses):
        settings = workspace.settings
        for call in "courses()", "students()", "alerts()", "scores()":
            yield f"`{call}`", run_call(settings, call)
        yield "`features()`", run_call(settings, f"features({courses[0].name!r}, 14)")
        run(settings, "ingest", write_results(folder / "results.jsonl", courses))
        yield "`outcomes()`", run_call(settings, "outcomes()")
