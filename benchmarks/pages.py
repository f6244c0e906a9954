"""How long each page takes over HTTP, on a large simulated campus, while events flow.

python -m benchmarks.pages [--data DIR]    # DIR keeps the campus for the next run
"""

import argparse
import itertools
import os
import random
import re
import subprocess
import sys
import threading
import time
from collections import defaultdict
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2
import numpy as np
from sqlalchemy import func, select

from earlybell.events import Activity
from earlybell.producers.publisher import Backfill, publish
from earlybell.producers.simulator import Campus, SimulatedCourse
from earlybell.settings import Settings
from earlybell.store.engine.database import put, read_meta, write_meta
from earlybell.store.people.accounts import add_account, grant
from earlybell.store.people.credentials import Kind, issue
from earlybell.store.schema.core import cases, standings
from earlybell.store.schema.people import people
from earlybell.web.rendering import link
from earlybell.workspace import Workspace
from scripts.local_kafka import free_port

SOURCE = "benchmark"
NOTE = {"action": "note", "note": "Rang them."}
WARM_UP_SECONDS = 120
ROUND_SECONDS = 6  # Longer than any of the site's caches, so that no page is served from one.


def fill(workspace: Workspace, enrolments: int, days: int) -> list[SimulatedCourse]:
    now = time.time()
    with workspace.database.writing() as connection:
        kept = read_meta(connection, SOURCE)
        start = kept or str(date.fromordinal(workspace.days.of(now)) - timedelta(days))
        write_meta(connection, SOURCE, start)
    campus = Campus(
        date.fromisoformat(start),
        workspace.days,
        courses=enrolments // 200,
        enrolments=enrolments,
        clicks_a_day=0,  # One for each visit: pages read daily sums, whatever their size.
    )
    courses = campus.build()
    if not kept:
        backfill = Backfill(workspace.log, SOURCE, workspace.days)
        for events in campus.events(last=days):
            backfill.publish([each for each in events if each.time.timestamp() <= now])
        backfill.close(now, 0)
        students = {student for course in courses for student in course.students}
        with workspace.database.writing() as connection:
            put(connection, people, [(id_, f"Student {id_}", None) for id_ in students])
        with Workspace(workspace.settings) as scoring:  # It holds the agents' lock until it closes.
            scoring.process_journal()
    return sorted(courses, key=lambda course: -len(course.students))


def environment(workspace: Workspace) -> dict[str, str]:
    own = {name: value for name, value in os.environ.items() if not name.startswith("EARLYBELL_")}
    data = str(workspace.settings.data)
    return own | {"EARLYBELL_DATA": data, "EARLYBELL_CONFIG": os.devnull}


def keep_clicking(
    workspace: Workspace, courses: list[SimulatedCourse], rate: int, stop: threading.Event
) -> None:
    everyone = [(course.name, student) for course in courses for student in course.students]
    chance, started = random.Random(0), time.time()
    for beat in itertools.count(1):
        if stop.wait(max(0, started + beat / 10 - time.time())):
            return
        now = workspace.days.moment(time.time())
        clicks = [
            Activity(id=f"{now}-{number}", time=now, course=course, student=student)
            for number, (course, student) in enumerate(chance.choices(everyone, k=rate // 10))
        ]
        publish(workspace.log, SOURCE, clicks)


def sign_in(workspace: Workspace, url: str, login: str, courses: list[str]) -> httpx2.Client:
    with workspace.database.writing() as connection:
        add_account(connection, login, admin=not courses)
        grant(connection, login, courses, [])
        key = issue(connection, Kind.DEMO, login, time.time(), 60)
    client = httpx2.Client(base_url=url, timeout=60, follow_redirects=True)
    client.get(link("/welcome", key=key)).raise_for_status()
    return client


def api_client(workspace: Workspace, url: str, login: str) -> httpx2.Client:
    with workspace.database.writing() as connection:
        token = issue(connection, Kind.TOKEN, login, time.time(), 3600)
    return httpx2.Client(base_url=url, timeout=60, headers={"Authorization": f"Bearer {token}"})


def time_pages(
    admin: httpx2.Client,
    tutor: httpx2.Client,
    api: httpx2.Client,
    courses: list[SimulatedCourse],
    rounds: int,
) -> dict[str, list[float]]:
    taken, chance = defaultdict(list), random.Random(0)
    case = api.get("/api/cases?status=open&limit=1").json()["items"][0]["id"]
    for _ in range(rounds):
        began, other = time.time(), chance.choice(courses[2:])
        for name, client, path in (
            ("Inbox, a tutor of 5 courses", tutor, "/inbox"),
            ("Inbox, an administrator", admin, "/inbox"),
            ("Course, the largest", tutor, link("/course", id=courses[0].name)),
            ("Course, searched", tutor, link("/course", id=courses[1].name, q="student 12")),
            ("Student, all courses", admin, link("/student", id=chance.choice(other.students))),
            ("Courses, a tutor", tutor, "/campus"),
            ("Campus", admin, "/campus"),
            ("Follow-up, the campus", admin, "/follow-up"),
            ("System", admin, "/system"),
            ("Access log", admin, "/access-log"),
            ("Course, the largest, as CSV", tutor, link("/course.csv", id=courses[0].name)),
            ("Account", tutor, "/account"),
            ("API: 1,000 students", api, "/api/students?limit=1000"),
            ("API: a student", api, f"/api/students/{other.students[0]}"),
            ("API: 1,000 alerts", api, "/api/alerts?limit=1000"),
            ("API: 1,000 open cases", api, "/api/cases?status=open&limit=1000"),
            ("API: a case", api, f"/api/cases/{case}"),
            ("API: a step", api, f"/api/cases/{case}/steps"),
            ("Metrics", admin, "/metrics"),
        ):
            time.sleep(chance.uniform(0.1, 0.3))
            started = time.perf_counter()
            is_step = path.endswith("/steps")
            (client.post(path, json=NOTE) if is_step else client.get(path)).raise_for_status()
            taken[name].append((time.perf_counter() - started) * 1000)
        time.sleep(max(0, began + ROUND_SECONDS - time.time()))
    return taken


def scored(client: httpx2.Client) -> np.ndarray:
    """Messages scored within 250 ms, and in all; then events applied."""
    text = client.get("/metrics").text
    patterns = (
        r'score_seconds_bucket\{le="0.25"\}',
        r"score_seconds_count",
        rf'events_total\{{result="applied",source="{SOURCE}"\}}',
    )
    return np.array([sum(map(float, re.findall(rf"{each} (\S+)", text))) for each in patterns])


def warm_up(client: httpx2.Client) -> None:
    """After a start, the agents read every course back before they keep pace."""
    started = time.time()
    while time.time() - started < WARM_UP_SECONDS:
        before = scored(client)
        time.sleep(5)
        quick, messages, _ = scored(client) - before
        if quick > messages / 2:
            return
    print("The agents never caught up, so the pages are timed while they are saturated.")


def measure(workspace: Workspace, courses: list[SimulatedCourse], rate: int, rounds: int) -> None:
    port, stop = free_port(), threading.Event()
    url = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "earlybell", "serve", "--port", str(port)]
    server = subprocess.Popen(command, env=environment(workspace))
    try:
        while True:
            if server.poll() is not None:
                sys.exit("The server did not start.")
            with suppress(httpx2.TransportError):
                if httpx2.get(f"{url}/health").is_success:
                    break
            time.sleep(0.5)
        threading.Thread(target=keep_clicking, args=(workspace, courses, rate, stop)).start()
        admin = sign_in(workspace, url, "administrator", [])
        warm_up(admin)
        tutor = sign_in(workspace, url, "tutor", [course.name for course in courses[:5]])
        before, started = scored(admin), time.time()
        api = api_client(workspace, url, "administrator")
        taken = time_pages(admin, tutor, api, courses, rounds)
        quick, messages, events = scored(admin) - before
    finally:
        stop.set()
        server.terminate()
        server.wait()
    print("| Page | Median, ms | Slowest, ms |\n|---|--:|--:|")
    for name, times in taken.items():
        print(f"| {name} | {np.median(times):.0f} | {max(times):.0f} |")
    print(
        f"\nMeanwhile {events / (time.time() - started):,.0f} events a second were applied, "
        f"and {quick / max(1, messages):.1%} of messages were scored within 250 ms."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--enrolments", type=int, default=200_000)
    parser.add_argument("--days", type=int, default=21)
    parser.add_argument("--rate", type=int, default=500, help="events a second")
    parser.add_argument("--rounds", type=int, default=10)
    given = parser.parse_args()
    with (
        TemporaryDirectory() as folder,
        Workspace(
            Settings(data=given.data or Path(folder), kafka=None, database=None)
        ) as workspace,
    ):
        courses = fill(workspace, given.enrolments, given.days)
        with workspace.database.reading() as connection:
            stored = connection.scalar(select(func.count()).select_from(standings))
            waiting = connection.scalar(select(func.count()).where(cases.c.closed.is_(None)))
        print(
            f"{stored:,} enrolments in {len(courses):,} courses, the largest of "
            f"{len(courses[0].students):,}; {waiting:,} open cases.\n"
        )
        if given.rounds:
            measure(workspace, courses, given.rate, given.rounds)


if __name__ == "__main__":
    main()
