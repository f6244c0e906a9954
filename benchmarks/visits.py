"""What people wait for on a site that has just started: first visits, forms, uploads, launches.

benchmarks/pages.py has the lists for each kind of viewer, once the site is warm.
"""

import html
import re
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import httpx2

from benchmarks import exports
from benchmarks.campus import (
    LLB,
    TEAM,
    campus_in,
    enrolments_in,
    has_attendance,
    register,
    write_results,
)
from benchmarks.costs import Cost, Costs, cost_to, run
from benchmarks.pages import ADMIN, TUTOR, sign_in
from benchmarks.processes import Worker, running_site, wait_until
from benchmarks.python_api import run_call
from earlybell.events import encoder
from earlybell.intake.sources import new_source
from earlybell.producers.simulator import SimulatedCourse
from earlybell.web.lti.registration import described
from earlybell.web.lti.registration import register as register_platform
from earlybell.web.pages.steps import MOST_TICKED
from earlybell.web.rendering import link
from earlybell.web.setup.sections import SECTIONS
from earlybell.workspace import Workspace
from tests.web.lti_platform import CLIENT, StandIn, member
from tests.web.school import Visitor, listening
from tests.web.uploading import field_in

LONG_COURSE_DAYS, CLICKS_A_DAY = 200, 6
EVENTS_A_POST = 1000
_HEAD = "Head of a programme"


class Browsing:
    """Signed-in people, whose requests are timed. Each must succeed."""

    def __init__(self, workspace: Workspace, server: Worker) -> None:
        self.workspace, self.server = workspace, server
        self.clients = sign_in(workspace, lambda: Visitor(server.url))
        self.answer: httpx2.Response

    def get(self, path: str, who: str = ADMIN, says: str = "") -> Cost:
        return self._ask(who, "GET", path, says)

    def post(self, path: str, who: str = ADMIN, **fields: object) -> Cost:
        """As a browser does, to the page that follows."""
        csrf = field_in(self.clients[who].get("/account").text, "csrf")
        return self._ask(who, "POST", path, "", data={"csrf": csrf, **fields})

    def call(self, path: str, **body: object) -> Cost:
        return self._ask("API", "POST", path, "", json=body)

    def settle(self) -> None:
        """So that the next request is not charged for what was begun in the background."""
        wait_until(lambda: self.server.is_idle(0.6), [self.server])

    def _ask(self, who: str, method: str, path: str, says: str, **sent: Any) -> Cost:
        def ask() -> None:
            self.answer = self.clients[who].request(method, path, follow_redirects=True, **sent)

        cost = cost_to(self.server, ask, f"{method} {path} ({who})")
        assert self.answer.url.path != "/login", f"{path} led to the sign-in page."
        assert says in self.answer.raise_for_status().text, f"{path} does not say {says!r}."
        return cost


@contextmanager
def _browsing(folder: Path, *sizes: int) -> Iterator[tuple[Browsing, list[SimulatedCourse]]]:
    with campus_in(folder, *sizes) as (workspace, courses), running_site(workspace.settings) as own:
        yield Browsing(workspace, own), courses


def site(folder: Path, enrolments: int, options: Namespace) -> Costs:
    with _browsing(folder, enrolments) as (people, courses):
        yield from _first_visits(people)
        yield from _casework(people, courses)
        yield from _attendance(people, courses)
        yield from _upload(people, folder / "log.csv", rows=2 * enrolments)
        yield from _launch(people, students=enrolments // 25)
        yield from _term_dates(people)
        run(people.workspace.settings, "ingest", write_results(folder / "results.jsonl", courses))
        people.settle()
        yield "Review, the first time", people.get("/review", says="Alerts reached")
        for path, who in ("/review", ADMIN), ("/review?file=1", ADMIN), ("/review", _HEAD):
            yield "Review again, or as a file", people.get(path, who, says="Alerts reached")


def long_course(folder: Path, students: int, options: Namespace) -> Costs:
    with _browsing(folder, students, LONG_COURSE_DAYS, 1, CLICKS_A_DAY) as (people, (course,)):
        one, another = (link("/student", id=id_) for id_ in course.students[:2])
        page = link("/course", id=course.name)
        people.get("/inbox")
        people.settle()
        yield "The course's page", people.get(page, says=course.name)
        yield "Its CSV", people.get(page.replace("?", ".csv?"), says=course.students[0])
        time.sleep(5)  # A course is kept for a few seconds.
        for path in one, another:
            yield "A student's page", people.get(path, says=course.name)
        exporting = {"student": course.students[0], "as": "page"}
        yield "A student's export, as a page", people.post("/setup/privacy/export", **exporting)
        settings = people.workspace.settings
        yield "`features()` in Python", run_call(settings, f"features({course.name!r}, 190)")


def _first_visits(people: Browsing) -> Costs:
    for name, *paths in (
        ("Students, Campus or a search, the first time", "/students", "/campus", "/students?q=s+1"),
        (
            "Inbox, Overdue, Follow-up or Referrals",
            "/inbox",
            "/overdue",
            "/follow-up",
            "/referrals",
        ),
        ("Status, the first time", "/setup/status"),
        ("System, or another set-up page", "/system", *(own.router.prefix for own in SECTIONS)),
        ("All students, as CSV", "/students.csv"),
    ):
        for path in paths:
            yield name, people.get(path)
        people.settle()


def _casework(people: Browsing, courses: list[SimulatedCourse]) -> Costs:
    cases = people.clients["API"].get("/api/cases?status=open&limit=1000").json()["items"]
    ticked = [*{case["student"]: None for case in cases}][:MOST_TICKED]
    until, many = str(datetime.now(UTC).date() + timedelta(7)), "A step or drafts for 200 students"
    yield many, people.get(str(httpx2.URL("/many.csv", params={"student": ticked})))
    for step in {"action": "contacted"}, {"action": "snooze", "until": until}:
        yield many, people.post("/many/steps", student=ticked, **step)
    yield (
        many,
        people.post("/many/steps", student=ticked, action="assign", assignee="administrator"),
    )

    with_case, name = {case["student"] for case in cases}, "A referral's steps, by form or API"
    course = courses[0]
    first, second = [id_ for id_ in course.students if id_ not in with_case][:2]
    about = {"course": course.name, "note": "Please call."}
    yield name, people.post("/student/steps", student=first, action="refer", team=TEAM, **about)
    yield name, people.post("/referral/steps", referral=1, action="take up")
    yield name, people.call("/api/cases", student=second, **about)
    yield name, people.call("/api/referrals/1/steps", action="reply", note="Called.")
    yield name, people.get("/api/referrals?limit=1000", "API")
    yield "Giving a programme", people.post("/setup/accounts/grant", login="head", programme=LLB)


def _attendance(people: Browsing, courses: list[SimulatedCourse]) -> Costs:
    workspace, server = people.workspace, people.server
    with workspace.database.writing() as connection:
        token = new_source(connection, "registers", "", time.time())
    marks = register(enrolments_in(courses), datetime.now(UTC))
    starts = range(0, len(marks), EVENTS_A_POST)
    bodies = [encoder.encode(marks[start : start + EVENTS_A_POST]) for start in starts]

    def post_all() -> None:
        with Visitor(server.url, headers={"Authorization": f"Bearer {token}"}) as feed:
            for body in bodies:
                feed.post("/events", content=body).raise_for_status()
        wait_until(lambda: has_attendance(workspace, len(marks)), [server], every=0.1)

    yield "A day's registers by HTTP, until scored", cost_to(server, post_all, "POST /events")
    people.settle()


def _upload(people: Browsing, path: Path, rows: int) -> Costs:
    """The CPU time leaves out the process that reads the files."""
    exports.as_csv(exports.log_report, path, rows)
    tutor, meanwhile = people.clients[TUTOR], list[Cost]()

    def wait_for(address: str) -> str:
        while "Refresh" in (answer := tutor.get(address, follow_redirects=True)).headers:
            meanwhile.append(people.get("/inbox"))
            time.sleep(0.5)
        return answer.raise_for_status().text

    def upload() -> None:
        form = {"csrf": field_in(tutor.get("/upload").text, "csrf"), "course": ""}
        sent = tutor.post("/upload", data=form, files={"files": (path.name, path.read_bytes())})
        address = sent.headers["location"]
        named = re.findall(r'type="hidden" name="named" value="([^"]*)"', wait_for(address))
        answers = {"id": address.partition("=")[2], "named": list(map(html.unescape, named))}
        tutor.post("/upload/check", data=form | answers | {"action": "add"})
        assert "Spread of risk" in wait_for(address), "The upload did not reach its course's page."

    name = "Uploading a log, until its course's page"
    yield name, cost_to(people.server, upload, "An upload")
    yield "The slowest inbox meanwhile", max(meanwhile)
    people.settle()


def _launch(people: Browsing, students: int) -> Costs:
    workspace, url = people.workspace, people.server.url
    platform = StandIn(SimpleNamespace(url=url, now=time.time(), nobody=lambda: Visitor(url)))
    platform.members = [
        member("teacher", "Instructor"),
        *(member(f"learner-{number}", name=f"Learner {number}") for number in range(students)),
    ]

    def launch() -> None:
        platform.served.now = time.time()
        visitor, page = platform.launch("teacher", "launched")
        while page.raise_for_status().url.path != "/course":
            time.sleep(0.1)
            page = visitor.get(page.url, follow_redirects=True)

    with listening(platform) as platform.url:
        moodle = described("moodle", "moodle", platform.url, CLIENT, deployments=["1"])
        register_platform(workspace.database, workspace.settings, moodle)
        for name in "A class's first LTI launch", "A later launch":
            yield name, cost_to(people.server, launch, name)
            people.settle()


def _term_dates(people: Browsing) -> Costs:
    day = str(datetime.now(UTC).date() + timedelta(14))
    yield "Adding a break to every course", people.post("/setup/terms/breaks", **{"from": day})
