"""The demo: a simulated campus in its sixth week, and then live."""

import asyncio
import itertools
import random
import threading
import time
import webbrowser
from collections import Counter
from datetime import date, timedelta
from typing import Any

from msgspec.structs import replace

from earlybell.cli.demo_people import fill_campus
from earlybell.cli.listings import show_alerts
from earlybell.cli.output import progress, say
from earlybell.days import DAY_SECONDS
from earlybell.errors import EarlybellError
from earlybell.events import Activity, AnyEvent, Mark
from earlybell.producers.publisher import Backfill, publish
from earlybell.producers.simulator import PREFIX, Campus
from earlybell.settings import Settings
from earlybell.settings.intake import IntakeSettings
from earlybell.settings.site import SiteSettings
from earlybell.store.cases import listings
from earlybell.store.engine.database import read_meta, write_meta
from earlybell.store.people.credentials import Kind, issue
from earlybell.streams.core.course import Course
from earlybell.workspace import Workspace

SOURCE = "simulator"
DAYS_OF_HISTORY = 38
ALERTS_SHOWN = 12
BEAT_SECONDS, BEATS_TO_A_SETBACK = 0.5, 60


def demo_settings(settings: Settings) -> Settings:
    """Simulated students must not reach a real broker, mailbox or chat, nor real files the demo."""
    defaults = dict(IntakeSettings.model_construct()) | dict(SiteSettings.model_construct())
    return settings.model_copy(update=defaults).embedded()


class Demo:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        if any(not name.startswith(PREFIX) for name in workspace.checkpoints.course_names()):
            raise EarlybellError(
                f"{workspace.settings.data} holds real courses. Give the demo a folder of its own."
            )
        today = date.fromordinal(workspace.days.of(time.time()))
        with workspace.database.writing() as connection:
            start = read_meta(connection, "demo") or str(today - timedelta(DAYS_OF_HISTORY))
            write_meta(connection, "demo", start)
        self._campus = Campus(date.fromisoformat(start), workspace.days, attendance=True)
        self._published_until = 0.0
        # One service for history and the present, so that the models' running quality carries over.
        self._service = workspace.service()
        self._service.worker.rules.quality.prepare()

    def catch_up(self) -> None:
        say("Simulating a campus. None of its students is real.")
        workspace, now = self.workspace, time.time()
        backfill = Backfill(workspace.log, SOURCE, workspace.days)
        for events in self._campus.events(last=self._day(now)):
            backfill.publish([event for event in events if event.time.timestamp() <= now])
        backfill.close(now, workspace.settings.grace_minutes * 60)
        self._published_until = now
        with progress("Scoring") as advance:
            asyncio.run(self._service.drain(advance))

    def summarise(self) -> None:
        with self.workspace.database.reading() as connection:
            students = listings.students(connection)
            alerts = listings.alerts(connection, self.workspace.days)
        statuses = Counter(student["status"] for student in students)
        print("The latest alerts on the simulated campus:\n")
        show_alerts(alerts[-ALERTS_SHOWN:])
        print(
            f"\nSimulated: {self.workspace.results(SOURCE)['applied']:,} events, "
            f"{len(students):,} enrolments in {self._campus.courses} courses, "
            f"{len(alerts)} alerts, {statuses['alert']} open cases, "
            f"{statuses['watch']} on the watch list.",
            flush=True,
        )

    def serve(self, open_browser: bool) -> None:
        from earlybell.cli.serving import Server

        server = Server("serve", self.workspace.settings, self.workspace.database, self._service)
        server.add_everything(self.workspace, simulated=True)
        server.add_job(self._keep_moving)
        with self.workspace.database.writing() as connection:
            now = time.time()
            logins = fill_campus(connection, self._campus.build(), now, self.workspace.days)

            def link(login: str) -> str:
                return server.link(issue(connection, Kind.DEMO, login, now, DAY_SECONDS))

            opened = link(next(iter(logins.values())))
            printed = [f"{role}:\n{link(login)}" for role, login in logins.items()]
        say("\nEach of these links signs you in once.\n\n" + "\n\n".join(printed))
        if open_browser:
            threading.Thread(target=webbrowser.open, args=[opened], daemon=True).start()
        server.run()

    async def _keep_moving(self) -> None:
        """Publish each simulated event as its time comes, and a few more to be worth watching."""
        days, chance = self.workspace.days, random.Random()
        day, events = -1, list[AnyEvent]()
        for beat in itertools.count():
            if day != self._day(self._published_until):
                day = self._day(self._published_until)
                events = await asyncio.to_thread(next, self._campus.events(day, day))
            await asyncio.sleep(BEAT_SECONDS)
            now = min(time.time(), days.start(self._campus.start.toordinal() + day + 1))
            due = [each for each in events if self._published_until <= each.time.timestamp() < now]
            if clicks := [each for each in events if isinstance(each, Activity)]:
                due.append(replace(chance.choice(clicks), id=f"extra-{now}", time=days.moment(now)))
            if beat % BEATS_TO_A_SETBACK == BEATS_TO_A_SETBACK // 3:
                due += await asyncio.to_thread(self._setback, chance, now)
            publish(self.workspace.log, SOURCE, due)
            self._published_until = now

    def _setback(self, chance: random.Random, now: float) -> list[Mark]:
        """A low mark for someone whose risk is up, in a course that has an alert to spend."""
        workspace = self.workspace
        for name in chance.sample(names := workspace.checkpoints.course_names(), len(names)):
            caseload = Course(name, workspace.days, workspace.checkpoints).head.caseload
            with workspace.database.reading() as connection:
                rows = [row for row in listings.students(connection, [name]) if row["enrolled"]]
            clear = [row["student"] for row in rows if row["status"] != "alert"]
            if clear and caseload.affordable(workspace.days.of(now)):
                student, time_ = chance.choice(clear[:3]), workspace.days.moment(now)
                head: dict[str, Any] = {"id": f"setback-{now}", "time": time_, "course": name}
                return [Mark(**head, student=student, assessment="Assignment 1", score=0.12)]
        return []

    def _day(self, instant: float) -> int:
        return self.workspace.days.of(instant) - self._campus.start.toordinal()
