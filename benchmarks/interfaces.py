"""Each command as a process of its own, on a small input and on one ten times the size.

Growth is the ratio of their CPU times: over ten, the command grows faster than its job.
benchmarks/intake.py has the gateway's routes, and benchmarks/pages.py the pages and the API.
"""

import argparse
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import NamedTuple

from benchmarks import exports, stored
from benchmarks.history import workspace_with_history
from benchmarks.processes import (
    EARLYBELL,
    ROOT,
    Process,
    Worker,
    environment,
    running_workers,
    wait_until,
)
from benchmarks.workload import DAYS, SOURCE, YESTERDAY, Workload
from earlybell.events import encoder
from earlybell.producers.publisher import publish
from earlybell.producers.simulator import Campus
from earlybell.settings import Settings

GROWTH = 10
CLASS_SIZE = 25


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: int


Measure = Callable[[Path, int, argparse.Namespace], Iterator[tuple[str, Cost]]]


def run(settings: Settings, *arguments: object, says: str = "") -> Cost:
    """It must succeed, and what it prints must match `says`."""
    command, started, megabytes = [*EARLYBELL, *map(str, arguments)], time.monotonic(), 0
    with TemporaryFile() as said:
        out = subprocess.DEVNULL if arguments[0] == "convert" else said
        process = Process(command, cwd=ROOT, env=environment(settings), stdout=out, stderr=said)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            with suppress(IndexError):  # It is ending. The peak in `wait4` starts from our own.
                megabytes = process.megabytes(peak=True)
            time.sleep(0.01)
        seconds, (_, process.returncode, usage) = time.monotonic() - started, ended
        said.seek(0)
        text = said.read().decode()
    if process.returncode or not re.search(says, text):
        sys.exit(f"{' '.join(command)} said:\n{text[-2000:]}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, megabytes)


def files(name: str, folder: Path, rows: int, options: argparse.Namespace) -> Iterator:
    exports.FORMATS[name](path := folder / name, rows)
    course = ("--course", "7") if "gradebook" in name else ()
    for command in options.commands:
        cost = run(
            Settings(data=folder / "data"),
            command,
            path,
            *course,
            says=r"\b[1-9][\d,]* (converted|applied).* 0 rejected",
        )
        yield f"{command} {name}", cost


def store(folder: Path, enrolments: int, options: argparse.Namespace) -> Iterator:
    workload = Workload(enrolments // CLASS_SIZE, enrolments, 0)
    course, student = workload.course_of[-1], workload.students[-1]
    with workspace_with_history(workload, None) as workspace:
        for name, says, *arguments in (
            ("--help", "Usage", "--help"),
            ("status", "", "status"),
            ("students", student, "students"),
            ("students --format csv", student, "students", "--format", "csv"),
            ("students --format json", student, "students", "--format", "json"),
            ("students --course", student, "students", "--course", course),
            ("alerts", "course-", "alerts"),
            ("scores", student, "scores"),
            ("export-student", course, "export-student", student),
            ("backup", "", "backup", folder / "backup"),
            ("forget", "Forgotten", "forget", student, "--yes"),
        ):
            yield name, run(workspace.settings, *arguments, says=says)
        elsewhere = workspace.settings.model_copy(update={"data": folder / "restored"})
        yield "restore", run(elsewhere, "restore", folder / "backup", "--latest")


def recovery(folder: Path, enrolments: int, options: argparse.Namespace) -> Iterator:
    workload = Workload(enrolments // CLASS_SIZE, enrolments, 0)
    events = workload.usual_day(YESTERDAY)
    with workspace_with_history(workload, None) as workspace:
        wanted, started = stored.clicks(workspace) + sum(e.count for e in events), time.monotonic()
        with running_workers(workspace) as (worker,):  # Which ends with SIGKILL.
            yield "worker, until idle for a second", _cost_of(worker, started)
            publish(workspace.log, SOURCE, events)
        started = time.monotonic()
        with Worker(workspace.settings) as worker:
            wait_until(lambda: stored.clicks(workspace) == wanted, [worker], every=0.1)
            yield "after a kill, until a day's events are scored", _cost_of(worker, started)


def _cost_of(worker: Worker, started: float) -> Cost:
    return Cost(time.monotonic() - started, worker.cpu_seconds(), worker.megabytes(peak=True))


def term(folder: Path, enrolments: int, options: argparse.Namespace) -> Iterator:
    settings = Settings(data=folder / "data", training_effort=options.effort)
    campus = Campus(date.fromordinal(YESTERDAY - 200), DAYS, 7, 4, enrolments)
    *taught, tested = (course.name for course in campus.build())
    with (path := folder / "term.jsonl").open("wb") as file:
        file.writelines(map(encoder.encode_lines, campus.events()))
    yield "simulate", run(settings, "simulate", "--enrolments", enrolments, says="outcome")
    yield "ingest a term", run(settings, "ingest", path, says=" 0 rejected")
    yield "report", run(settings, "report", path, "--course", tested, "--out", folder / "r.html")
    yield "train", run(settings, "train", says="Model")
    courses = "--train", ",".join(taught), "--test", tested
    yield "backtest", run(settings, "backtest", path, *courses, "--out", folder, says="ROC-AUC")


def table(folder: Path, rows: int, options: argparse.Namespace) -> Iterator:
    exports.as_csv(exports.student_table, path := folder / "students.csv", rows)
    settings = Settings(data=folder / "data", training_effort=options.effort)
    columns = "--target", "G3", "--pass-mark", 10, "--sequence", "G1,G2"
    yield "compare", run(settings, "compare", path, *columns, "--out", folder, says="claim")


# What to measure, and the size of its small input.
GROUPS: dict[str, tuple[Measure, int, str]] = {
    **{name: (partial(files, name), 10_000, "rows") for name in exports.FORMATS},
    "store": (store, 5_000, "enrolments"),
    "recovery": (recovery, 5_000, "enrolments"),
    "term": (term, 200, "enrolments"),
    "table": (table, 200, "students"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=["files", *GROUPS], default=GROUPS)
    commands = "convert", "ingest"
    parser.add_argument(
        "--commands", nargs="+", choices=commands, default=commands, help="for files"
    )
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size")
    parser.add_argument("--effort", type=float, default=1, help="as training_effort")
    options = parser.parse_args()
    chosen = {*options.only, *(exports.FORMATS if "files" in options.only else ())}
    print("| Command | Large input | Small, s | Large, s | Large, CPU s | Growth | Peak MB |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for measure, size, unit in (GROUPS[name] for name in GROUPS if name in chosen):
        costs, size = [], round(size * options.scale)
        for own in size, size * GROWTH:
            with TemporaryDirectory() as folder:
                costs.append(dict(measure(Path(folder), own, options)))
        for name, large in costs[1].items():
            small = costs[0][name]
            growth = large.cpu_seconds / small.cpu_seconds
            figures = (f"{each:.1f}" for each in (small.seconds, *large[:2], growth))
            cells = name, f"{size * GROWTH:,} {unit}", *figures, f"{large.megabytes:,}"
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
