"""Backup and restore, as commands, on both stores: seconds, peak memory and the file's size."""

import argparse
import os
import subprocess
import sys
import time
import uuid
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.history import prepared
from benchmarks.processes import running_broker
from benchmarks.workload import ZONE, Workload
from scripts.local_postgres import Postgres

# A child's peak counts from its parent's, so a small process stands between.
_MEASURED = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=2);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10)"
)


def measure(what: str, settings: dict[str, object], *arguments: object) -> None:
    variables = {f"EARLYBELL_{name.upper()}": str(value) for name, value in settings.items()}
    command = [sys.executable, "-m", "earlybell", *map(str, arguments)]
    started = time.monotonic()
    peak = subprocess.check_output(
        [sys.executable, "-c", _MEASURED, *command],
        env=os.environ | variables | {"EARLYBELL_TIMEZONE": ZONE},
    )
    print(f"{what}: {time.monotonic() - started:.1f} s, {int(peak)} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--courses", type=int, default=2000)
    parser.add_argument("--enrolments", type=int, default=200_000)
    given = parser.parse_args()
    folder = prepared(Workload(given.courses, given.enrolments, 0))
    with TemporaryDirectory() as scratch, running_broker() as kafka, Postgres() as server:
        file = Path(scratch, "backup")
        cluster = {"database": server.new_database(), "kafka": kafka}
        cluster["kafka_prefix"] = f"bench-{uuid.uuid4().hex}"
        measure("Backup of SQLite", {"data": folder}, "backup", file)
        measure("Restore to SQLite", {"data": Path(scratch, "data")}, "restore", file, "--latest")
        measure("Restore to PostgreSQL", cluster, "restore", file, "--latest")
        measure("Backup of PostgreSQL", cluster, "backup", file)
        sizes = (path.stat().st_size / 1e6 for path in (folder / "earlybell.db", file))
        print("SQLite's file: {:.0f} MB. The backup: {:.0f} MB.".format(*sizes))


if __name__ == "__main__":
    main()
