"""A first sync and an idle one, against the tests' stand-ins for Moodle and Canvas.

The stand-in is a process of its own and answers at once, so a real site adds its own time for each
request. Scoring is not included: it follows the sync, as it follows any file.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.costs import Cost, Costs
from benchmarks.processes import megabytes_of
from earlybell.intake.connectors.managing import add_connector
from earlybell.intake.connectors.syncing import sync_connector
from earlybell.settings import Settings
from earlybell.store.intake.connectors import Connector
from earlybell.workspace import Workspace
from tests.connectors.canvas import Canvas
from tests.connectors.made_up import NOW, Course, usual_course
from tests.connectors.moodle import Moodle
from tests.connectors.stand_in import TOKEN, StandIn

PLATFORMS = {"moodle": Moodle, "canvas": Canvas}
COURSES_A_STUDENT = 4
MISSING_ONE_IN = 10


def campus(courses: int, enrolments: int) -> list[Course]:
    """Each has a teacher and three assignments. A tenth of a class has missed the last one due."""
    size, made = enrolments // courses, []
    for number in range(courses):
        first = 100_000 + number // COURSES_A_STUDENT * size
        made.append(usual_course(number + 2, range(first, first + size), 10 + number // 2))
        for student in range(first, first + size):
            if student % MISSING_ONE_IN == 0:
                del made[-1].tasks[1].handed[student], made[-1].tasks[1].marks[student]
    return made


def measure(site: StandIn, folder: Path) -> dict:
    settings, figures = Settings(data=folder, database=None, kafka=None), {}
    with Workspace(settings) as workspace:
        with workspace.database.writing() as connection:
            add_connector(
                connection, settings, Connector("lms", site.platform, site.address), TOKEN
            )
        for name, hours in ("first", 0), ("idle", 1):
            wall, cpu = time.perf_counter(), time.process_time()
            report = sync_connector(workspace, "lms", clock=lambda hours=hours: NOW + 3600 * hours)
            if report.failed or report.rejected:
                raise SystemExit(f"The {name} sync was not whole: {report}")
            figures[name] = {
                "wall_s": round(time.perf_counter() - wall, 2),
                "cpu_s": round(time.process_time() - cpu, 2),
                "requests": report.requests,
                "courses_read": report.read,
                "events": report.events,
            }
    return figures | {"peak_mb": megabytes_of(os.getpid(), peak=True)}


def syncs(folder: Path, enrolments: int, options: argparse.Namespace) -> Costs:
    """For benchmarks/interfaces.py. It runs this file, so that the memory is the sync's alone."""
    for platform in PLATFORMS:
        given = "--platform", platform, "--courses", enrolments // 25, "--enrolments", enrolments
        command = [sys.executable, "-m", __name__, *map(str, given)]
        figures = json.loads(subprocess.check_output(command))
        for name in "first", "idle":
            cost = Cost(figures[name]["wall_s"], figures[name]["cpu_s"], figures["peak_mb"])
            yield f"{platform.title()}'s {name} sync, without scoring", cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--platform", choices=PLATFORMS, default="moodle")
    parser.add_argument("--courses", type=int, default=2_000)
    parser.add_argument("--enrolments", type=int, default=50_000)
    options = parser.parse_args()
    site = PLATFORMS[options.platform]()
    site.most_a_page = 100

    def serve() -> None:
        site.courses = {each.id: each for each in campus(options.courses, options.enrolments)}
        site.serve_forever()

    multiprocessing.get_context("fork").Process(target=serve, daemon=True).start()
    with TemporaryDirectory() as folder:
        print(json.dumps(measure(site, Path(folder))))


if __name__ == "__main__":
    main()
