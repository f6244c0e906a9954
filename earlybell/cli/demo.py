"""The demo: a simulated campus in its sixth week, and then live."""

import asyncio
import time
from collections import Counter
from datetime import date, timedelta

from earlybell.cli.listings import show_alerts
from earlybell.cli.output import progress, say
from earlybell.errors import EarlybellError
from earlybell.producers.publisher import Backfill, publish
from earlybell.producers.simulator import PREFIX, Campus
from earlybell.store import listings
from earlybell.store.database import read_meta, write_meta
from earlybell.workspace import Workspace

SOURCE = "simulator"
DAYS_OF_HISTORY = 38
ALERTS_SHOWN = 12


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
        self._campus = Campus(date.fromisoformat(start), workspace.days)
        self._published_until = 0.0

    def catch_up(self) -> None:
        say("Simulating a campus. None of its students is real.")
        workspace, now = self.workspace, time.time()
        backfill = Backfill(workspace.log, SOURCE, workspace.days)
        for events in self._campus.events(last=self._day(now)):
            backfill.publish([event for event in events if event.time.timestamp() <= now])
        backfill.close(now, workspace.settings.grace_minutes * 60)
        self._published_until = now
        with progress("Scoring") as advance:
            workspace.process_journal(advance)

    def summarise(self) -> None:
        with self.workspace.database.reading() as connection:
            students = list(listings.students(connection))
            alerts = list(listings.alerts(connection, self.workspace.days))
        statuses = Counter(student["status"] for student in students)
        print("The latest alerts on the simulated campus:\n")
        show_alerts(alerts[-ALERTS_SHOWN:])
        print(
            f"\nSimulated: {self.workspace.results(SOURCE)['applied']:,} events, "
            f"{len(students):,} enrolments in {self._campus.courses} courses, "
            f"{len(alerts)} alerts, {statuses['alert']} open cases, {statuses['watch']} on the watch list.",
            flush=True,
        )

    async def keep_moving(self) -> None:
        """Publish each simulated event as its time comes."""
        while True:
            day = self._day(self._published_until)
            events = await asyncio.to_thread(next, self._campus.events(day, day))
            while self._day(self._published_until) == day:
                await asyncio.sleep(0.5)
                now = min(
                    time.time(), self.workspace.days.start(self._campus.start.toordinal() + day + 1)
                )
                due = [
                    event
                    for event in events
                    if self._published_until <= event.time.timestamp() < now
                ]
                publish(self.workspace.log, SOURCE, due)
                self._published_until = now

    def _day(self, instant: float) -> int:
        return self.workspace.days.of(instant) - self._campus.start.toordinal()
