"""Two courses with real alerts, and the site served over them."""

import asyncio
import re
import threading
from contextlib import contextmanager
from functools import cache

import httpx2
import uvicorn
from sqlalchemy import select

from earlybell.days import DAY_SECONDS
from earlybell.settings import Settings
from earlybell.store.engine.database import put
from earlybell.store.people.accounts import add_account, change_account, grant
from earlybell.store.people.credentials import Kind, issue
from earlybell.store.schema.core import cases
from earlybell.store.schema.people import course_titles, people
from earlybell.store.state.checkpoints import Checkpoints
from earlybell.web.app import listen
from earlybell.web.context import Site
from earlybell.web.passwords import hash_password
from earlybell.web.site import site_app
from tests.campus import Campus, at, on, starter
from tests.programs import setting_for

PASSWORD = "only for these tests"
BIO, ART = "BIO101", "ART/2 &?"
ADMIN, BIO_TUTOR, ART_TUTOR, MENTOR = (f"{n}@example.org" for n in ("head", "bio", "art", "mentor"))
# The first is silent in both courses and is the mentor's tutee. The others, in one each.
BOTH, BIO_ONLY, ART_ONLY = "both-7001", "bio-7002", "art-7003"
NAMES = {BOTH: "Émile Twocourse", BIO_ONLY: "Bea Biologist", ART_ONLY: "Arno Artist"}
NOW = at(17, 2).timestamp()
hashed = cache(hash_password)
_ROUTES_BY_UPLOAD_LIMIT = {}  # The one setting that routes hold.


class School(Campus):
    def open(self):
        self.classes = {
            BIO: [BOTH, BIO_ONLY, *(f"b{number:02d}" for number in range(48))],
            ART: [BOTH, ART_ONLY, *(f"a{number:02d}" for number in range(48))],
        }
        events = []
        for course, students in self.classes.items():
            self.students, own = students, {"course": course}
            events += [self.event("course", day=-5, start=on(0), end=on(97), **own)]
            events += [self.event("enrolment", each, day=-5, **own) for each in self.students]
            for name, due in ("Essay", 8), ("Project", 30):
                due = at(due, 23).isoformat()
                events += [self.event("assessment", day=-5, assessment=name, due=due, **own)]
            for number, each in enumerate(self.students[2:]):
                essay = own | {"assessment": "Essay"}
                events += [self.event("submission", each, 8, **essay)]
                events += [self.event("mark", each, 12, score=0.6 + number / 200, **essay)]
            for day in range(17):
                events += self.clicks(day, absent=NAMES if day > 1 else (), **own)
        self.now = NOW
        self.send(*events)
        self.wait(hours=0.01)
        with self.database.writing() as connection:
            put(connection, people, [(k, v, f"{k}@example.org") for k, v in NAMES.items()])
            put(connection, course_titles, [(BIO, "Biology"), (ART, "Drawing")])
            for login, courses, tutees in (
                (ADMIN, [], []),
                (BIO_TUTOR, [BIO], []),
                (ART_TUTOR, [ART], []),
                (MENTOR, [], [BOTH]),
            ):
                add_account(connection, login, f"Dr {login[:-12].title()}", login == ADMIN)
                change_account(connection, login, password=hashed(PASSWORD))
                grant(connection, login, courses, tutees)
        return self


def case_of(database, course, student):
    own = cases.c.course == course, cases.c.student == student
    with database.reading() as connection:
        return connection.execute(select(cases).where(*own)).one()


@contextmanager
def listening(app):
    """Yields the address at which a real server runs the app."""
    listener = listen("127.0.0.1", 0)
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off"))
    thread = threading.Thread(target=asyncio.run, args=[server.serve([listener])])
    thread.start()
    try:
        yield url
    finally:
        server.should_exit = server.force_exit = True
        thread.join()


class Visitor(httpx2.Client):
    def __init__(self, url, **options):
        super().__init__(base_url=url, verify=False, timeout=60, **options)  # It is plain HTTP.

    def submit(self, path, **fields):
        """As a browser posts a form."""
        csrf = re.search(r'name="csrf" value="([^"]+)"', self.get("/login").text)[1]
        return self.post(path, data={"csrf": csrf, **fields})

    def text(self, path, **query):
        answer = self.get(path, params=query or None)
        assert answer.status_code == 200, answer.text
        return answer.text

    def words(self, path, **query):
        return " ".join(re.sub(r"<[^>]+>", " ", self.text(path, **query)).split())


class Served:
    def __init__(self, database, now=NOW + 60, **settings):
        self.database, self.now = database, now
        settings = Settings(**setting_for(database.place), **settings)
        self.site = Site(
            settings,
            database,
            Checkpoints(database),
            starter,
            lambda: self.now,
        )
        self.app, self._visitors = site_app(self.site), []
        # FastAPI works a route out when it is first asked for, which is most of a short test.
        router = self.app.router
        router.routes = [*_ROUTES_BY_UPLOAD_LIMIT.setdefault(settings.upload_mb, router.routes)]

    @contextmanager
    def running(self):
        with listening(self.app) as self.url:
            yield self
            for visitor in self._visitors:
                visitor.close()

    def nobody(self, **options):
        self._visitors.append(Visitor(self.url, **options))
        return self._visitors[-1]

    def key(self, kind, login):
        with self.database.writing() as connection:
            return issue(connection, kind, login, self.now, DAY_SECONDS)

    def signed_in(self, login):
        visitor = self.nobody()
        assert visitor.get("/welcome", params={"key": self.key(Kind.DEMO, login)}).is_redirect
        return visitor

    def caller(self, login):
        return self.nobody(headers={"Authorization": f"Bearer {self.key(Kind.TOKEN, login)}"})

    def case(self, course, student):
        return case_of(self.database, course, student)
