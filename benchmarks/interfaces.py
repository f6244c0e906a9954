"""Each way to use earlybell, on a small input and on one ten times the size.

It prints the tables of docs/reference/performance.md, and each step on standard error.
benchmarks/intake.py has the gateway's routes, and benchmarks/pages.py the pages under load.
"""

import argparse
import compileall
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks import commands, connectors, exports, on_kafka, python_api, visits
from benchmarks.costs import Cost, Costs
from benchmarks.processes import ROOT

GROWTH = 10
USUAL_FORMATS = (
    *("events.jsonl", "xapi.jsonl", "log-report.csv", "log-report.xlsx"),
    *("moodle-gradebook.xlsx", "marks.csv", "roster.csv", "oneroster"),
)


class Group(NamedTuple):
    title: str
    measure: Callable[[Path, int, argparse.Namespace], Costs]
    small: int
    unit: str = "enrolments"


GROUPS = {
    "files": Group("A file", commands.files, 10_000, "rows"),
    "listings": Group("Commands that list", commands.listings, 5_000),
    "upkeep": Group("Commands that change", commands.upkeep, 5_000),
    "python": Group("Python", python_api.frames, 5_000),
    "site": Group("The site", visits.site, 5_000),
    "course": Group("One course after 200 days", visits.long_course, 200, "students"),
    "kafka": Group("On Kafka", on_kafka.worker, 5_000),
    "connectors": Group("A connector", connectors.syncs, 1_000),
    "models": Group("A finished term", commands.models, 200),
}


def slowest(group: Group, size: int, options: argparse.Namespace) -> dict[str, Cost]:
    rows: dict[str, Cost] = {}
    with TemporaryDirectory() as folder:
        for name, cost in group.measure(Path(folder), size, options):
            rows[name] = max(cost, rows.get(name, cost))
    return rows


def print_table(group: Group, options: argparse.Namespace) -> None:
    size = round(group.small * options.scale)
    small, large = (slowest(group, own, options) for own in (size, size * GROWTH))
    title = f"{group.title}, {size:,} and {size * GROWTH:,} {group.unit}"
    print(f"| {title} | Small, s | Large, s | Large, CPU s | Peak MB |\n|---|--:|--:|--:|--:|")
    for name, cost in large.items():
        times = (f"{own:.{1 + (own < 1)}f}" for own in (small[name].seconds, *cost[:2]))
        print(f"| {name} | {' | '.join(times)} | {cost.megabytes:,} |")
    print(flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for option, choices, default, help_ in (
        ("--only", GROUPS, GROUPS, "which tables"),
        ("--formats", exports.FORMATS, USUAL_FORMATS, "for files"),
        ("--commands", ("convert", "ingest"), ["ingest"], "for files"),
    ):
        parser.add_argument(option, nargs="+", choices=choices, default=default, help=help_)
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size")
    parser.add_argument("--effort", type=float, default=1, help="as training_effort")
    options = parser.parse_args()
    compileall.compile_dir(ROOT / "earlybell", quiet=1)  # As installing it does.
    for name in options.only:
        print_table(GROUPS[name], options)


if __name__ == "__main__":
    main()
