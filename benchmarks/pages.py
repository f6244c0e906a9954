"""How long each page takes over HTTP, on a large simulated campus, while events flow.

python -m benchmarks.pages [--data DIR]    # DIR keeps the campus for the next run
python -m benchmarks.pages --cpu           # CPU time in one process, with no events: for busy cores
"""

import argparse
import gc
import html
import itertools
import random
import re
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

import httpx2
import numpy as np
from fastapi.testclient import TestClient
from sqlalchemy import func, select

from benchmarks.campus import DAYS_IN, LLB, SOURCE, enrolments_in, fill, settings_for
from benchmarks.processes import running_site
from earlybell.events import Activity
from earlybell.producers.publisher import publish
from earlybell.producers.simulator import SimulatedCourse
from earlybell.store.models import Registry
from earlybell.store.people.credentials import Kind, issue
from earlybell.store.schema.core import cases, standings
from earlybell.store.state.checkpoints import Checkpoints
from earlybell.streams.runtime.champion import load_serving
from earlybell.web.context import Site
from earlybell.web.rendering import link
from earlybell.web.site import site_app
from earlybell.workspace import Workspace

NOTE = {"action": "note", "note": "Rang them."}
WARM_UP_SECONDS = 120
ROUND_SECONDS = 6  # Longer than a course's state is kept, so that each round reads it again.
ADMIN, TUTOR = "Administrator", "Tutor of 5 courses"
VIEWERS = {
    ADMIN: "administrator",
    TUTOR: "tutor",
    "Adviser of 500": "adviser",
    "Head of a department": "head",
    "Head of a programme": "director",
}
LISTS = {
    "Inbox": "/inbox",
    "Inbox, a year, by name": "/inbox?year=2&order=name",
    "Students": "/students",
    "Students, searched": "/students?q=student+12",
    "Students, by name": "/students?order=name",
    "Students, a year's watch list": "/students?year=2&only=watch&order=-trend",
    "Campus": "/campus",
    "Campus, a programme": f"/campus?programme={LLB}",
    "Follow-up": "/follow-up",
    "Referrals": "/referrals",
}
LEADERS = ADMIN, "Head of a department", "Head of a programme"
LEADERS_LISTS = {"Overdue": "/overdue", "Overdue, by name": "/overdue?order=name"}


def keep_clicking(
    workspace: Workspace, courses: list[SimulatedCourse], rate: int, stop: threading.Event
) -> None:
    everyone = enrolments_in(courses)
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


def sign_in(
    workspace: Workspace, new_client: Callable[[], httpx2.Client]
) -> dict[str, httpx2.Client]:
    """By who they are. "API" has the administrator's token."""
    clients, now = {}, time.time()
    for who, login in VIEWERS.items():
        with workspace.database.writing() as connection:
            key = issue(connection, Kind.DEMO, login, now, 60)
        clients[who] = new_client()
        assert clients[who].get(link("/welcome", key=key), follow_redirects=False).is_redirect
    clients["API"] = new_client()
    with workspace.database.writing() as connection:
        token = issue(connection, Kind.TOKEN, "administrator", now, 3600)
    clients["API"].headers["Authorization"] = f"Bearer {token}"
    return clients


def visits(
    clients: dict[str, httpx2.Client], courses: list[SimulatedCourse], chance: random.Random
) -> Iterator[tuple[str, str, str]]:
    """One round: each page's name, who asks for it, and its address."""
    for who in VIEWERS:
        for name, path in (LISTS | (LEADERS_LISTS if who in LEADERS else {})).items():
            yield name, who, path
        for name, page in ("Course", "/campus"), ("Student", "/students"):
            linked = re.findall(rf'href="(/{name.lower()}\?[^"]+)"', clients[who].get(page).text)
            if linked:
                yield name, who, html.unescape(chance.choice(linked))
        ticked = re.findall(r'name="student" value="([^"]+)"', clients[who].get("/inbox").text)
        for name, action in ("Drafts for a page of students", "draft"), ("Assign them", "assign"):
            yield name, who, "/many?" + urlencode({"action": action, "student": ticked}, doseq=True)
    yield "A referral", ADMIN, link("/referral", id=chance.randint(1, 10))
    largest, other = (link("/course", id=course.name) for course in courses[:2])
    yield "Course, the largest", TUTOR, largest
    yield "Course, searched and sorted", TUTOR, f"{other}&q=student&order=-mark"
    yield "Course, the largest, as CSV", TUTOR, largest.replace("?", ".csv?")
    for name in "System", "Access log", "Account":
        yield name, ADMIN, "/" + name.lower().replace(" ", "-")
    case = clients["API"].get("/api/cases?status=open&limit=1").json()["items"][0]["id"]
    for name, path in (
        ("1,000 students", "/api/students?limit=1000"),
        ("a student", f"/api/students/{chance.choice(courses).students[0]}"),
        ("1,000 alerts", "/api/alerts?limit=1000"),
        ("1,000 open cases", "/api/cases?status=open&limit=1000"),
        ("a case", f"/api/cases/{case}"),
        ("a step", f"/api/cases/{case}/steps"),
    ):
        yield f"API: {name}", "API", path


def time_pages(
    clients: dict[str, httpx2.Client],
    courses: list[SimulatedCourse],
    rounds: int,
    clock: Callable[[], float],
    between: Callable[[], object],
) -> dict[tuple[str, str], list[float]]:
    taken, chance = defaultdict(list), random.Random(0)
    for _ in range(rounds):
        began = time.time()
        for name, who, path in visits(clients, courses, chance):
            between()
            client, started = clients[who], clock()
            is_step = path.endswith("/steps")
            (client.post(path, json=NOTE) if is_step else client.get(path)).raise_for_status()
            taken[name, ADMIN if who == "API" else who].append((clock() - started) * 1000)
        time.sleep(max(0, began + ROUND_SECONDS - time.time()))
    return taken


def print_times(taken: dict[tuple[str, str], list[float]]) -> None:
    print(f"| Median (slowest), ms | {' | '.join(VIEWERS)} |\n|---|{'--:|' * len(VIEWERS)}")
    for name in dict.fromkeys(name for name, _ in taken):
        each = (taken.get((name, who)) for who in VIEWERS)
        cells = (f"{np.median(own):.0f} ({max(own):.0f})" if own else "" for own in each)
        print(f"| {name} | {' | '.join(cells)} |")


def measure_cpu(workspace: Workspace, courses: list[SimulatedCourse], rounds: int) -> None:
    """What `serve` reads ahead in the background is read between requests, and timed apart."""
    database = workspace.database
    blend = cache(lambda: load_serving(Registry(database)))
    site = Site(workspace.settings, database, Checkpoints(database), blend)
    for attempt in "first", "again":
        for name, kept in ("census", site.census), ("directory", site.directory):
            started = time.process_time()
            kept.renew()
            print(f"Reading the {name}, {attempt}: {time.process_time() - started:.2f} s")
    app = site_app(site)
    gc.freeze()  # As `serve` does.
    gc.set_threshold(10_000, 100, 100)
    clients = sign_in(workspace, lambda: TestClient(app))
    print_times(
        time_pages(
            clients, courses, rounds, time.process_time, lambda: (site.census(), site.directory())
        )
    )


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
    stop = threading.Event()
    with running_site(workspace.settings) as server:
        threading.Thread(target=keep_clicking, args=(workspace, courses, rate, stop)).start()
        try:
            clients = sign_in(workspace, lambda: httpx2.Client(base_url=server.url, timeout=60))
            warm_up(admin := clients[ADMIN])
            before, started = scored(admin), time.time()
            taken = time_pages(clients, courses, rounds, time.perf_counter, lambda: time.sleep(0.1))
            quick, messages, events = scored(admin) - before
        finally:
            stop.set()
    print_times(taken)
    print(
        f"\nMeanwhile {events / (time.time() - started):,.0f} events a second were applied, "
        f"and {quick / max(1, messages):.1%} of messages were scored within 250 ms."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--enrolments", type=int, default=200_000)
    parser.add_argument("--days", type=int, default=DAYS_IN)
    parser.add_argument("--rate", type=int, default=500, help="events a second")
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--cpu", action="store_true")
    given = parser.parse_args()
    with (
        TemporaryDirectory() as folder,
        Workspace(settings_for(given.data or Path(folder))) as workspace,
    ):
        courses = fill(workspace, given.enrolments, given.days, given.enrolments // 200)
        with workspace.database.reading() as connection:
            stored = connection.scalar(select(func.count()).select_from(standings))
            waiting = connection.scalar(select(func.count()).where(cases.c.closed.is_(None)))
        print(
            f"{stored:,} enrolments in {len(courses):,} courses, the largest of "
            f"{len(courses[0].students):,}; {waiting:,} open cases.\n"
        )
        if given.cpu:
            measure_cpu(workspace, courses, given.rounds)
        elif given.rounds:
            measure(workspace, courses, given.rate, given.rounds)


if __name__ == "__main__":
    main()
