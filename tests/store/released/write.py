"""Writes the stored formats of a release. It must be run with that release's code:

git worktree add ../release 0729268
PYTHONPATH=../release .venv/bin/python tests/store/released/write.py tests/store/released/0.1.0
"""

import json
import os
import subprocess
import sys
import tarfile
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from earlybell.log.journal import Journal
from earlybell.store.accounts import change_account
from earlybell.store.casework import Action, Step, act_on_cases
from earlybell.store.credentials import Kind, issue
from earlybell.store.database import Database
from earlybell.store.scope import Viewer
from earlybell.web.passwords import hash_password

TUTOR, PASSWORD = "tutor@example.org", "only for these tests"
CENTURY = 100 * 365 * 86_400


def run(*arguments, check=True):
    command = [sys.executable, "-m", "earlybell", *map(str, arguments)]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=check)
    return done.stdout if check else done.returncode


def event(kind, day, student=None, **fields):
    about = {"course": "BIO101"} | ({"student": student} if student else {})
    fields = {"type": kind, "time": f"2025-09-{day:02d}T10:00:00Z", **about, **fields}
    return json.dumps({"id": f"{kind} {day} {student}", **fields}) + "\n"


def keep_folder(path):
    with tarfile.open(path, "w:xz") as folder:
        for name in "earlybell.db", "journal.db":
            assert not Path(f"earlybell-data/{name}-wal").exists()
            folder.add(f"earlybell-data/{name}", name)


def write(out):
    students = [f"student-{number:02d}" for number in range(30)]
    past = "--courses", 2, "--enrolments", 160, "--weeks", 5, "--failing", 0.3
    Path("past.jsonl").write_text(run("simulate", *past, "--start", "2025-01-06"))
    run("ingest", "past.jsonl")
    run("train")
    run("models", "promote", json.loads(run("models", "--format", "json"))[-1]["version"])

    events = [event("course", 1, start="2025-09-01", end="2025-12-12")]
    events += [event("assessment", 1, assessment="Essay", due="2025-09-10T17:00:00Z")]
    for number, each in enumerate(students[2:]):
        events += [event("submission", 9, each, assessment="Essay")]
        events += [event("mark", 14, each, assessment="Essay", score=0.6 + number / 100)]
        events += [event("activity", day, each, count=1 + number % 5) for day in range(1, 29)]
    Path("term.jsonl").write_text("".join(events))
    rows = (f"BIO101,{each},Name {each[-2:]},{each}@example.org\n" for each in students)
    Path("roster.csv").write_text("course,student,name,email\n" + "".join(rows))
    run("ingest", "term.jsonl", "roster.csv")
    run("accounts", "add", "head@example.org", "--admin")
    run("accounts", "add", TUTOR, "--course", "BIO101")
    run("forget", "student-29", "--yes")
    facts = {"tutor": TUTOR, "password": PASSWORD, "source": run("sources", "add", "lms").strip()}
    case = json.loads(run("alerts", "--course", "BIO101", "--open", "--format", "json"))[0]
    with closing(Database(Path("earlybell-data"))) as database, database.writing() as connection:
        step, now = Step(Action.CONTACTED, "Rang her at home."), time.time()
        act_on_cases(connection, Viewer(TUTOR, TUTOR, False), [case["id"]], step, now, 0)
        change_account(connection, TUTOR, password=hash_password(PASSWORD))
        facts["token"] = issue(connection, Kind.TOKEN, TUTOR, now, CENTURY)
    for listing in "students", "alerts", "scores":
        facts[listing] = json.loads(run(listing, "--course", "BIO101", "--format", "json"))
    facts["export"] = json.loads(run("export-student", "student-05"))
    (out / "listings.json").write_text(json.dumps(facts, separators=(",", ":")))
    with closing(Journal(Path("earlybell-data"))) as journal:
        journal.append("file", [("", event("activity", 29, "student-05", count=1000).encode())])
    run("backup", out / "backup.ebk")
    keep_folder(out / "folder.tar.xz")

    # The release stops at this event, at every start.
    Path("leave.jsonl").write_text(event("leave", 20, "student-01", end="9999-12-31"))
    assert run("ingest", "leave.jsonl", check=False) and run("ingest", "roster.csv", check=False)
    with closing(Database(Path("earlybell-data"))), closing(Journal(Path("earlybell-data"))):
        pass  # Which empties the logs that the crash left.
    keep_folder(out / "stuck.tar.xz")


if __name__ == "__main__":
    (target := Path(sys.argv[1]).resolve()).mkdir()
    os.environ["PYTHONPATH"] = str(Path(os.environ["PYTHONPATH"]).resolve())
    os.environ["EARLYBELL_TRAINING_EFFORT"] = "0.05"
    with TemporaryDirectory() as scratch:
        os.chdir(scratch)
        write(target)
