"""A school with a connector to a stand-in, on a clock of its own."""

import math
from unittest.mock import patch

from earlybell.intake.connectors.managing import add_connector, check_connection
from earlybell.intake.connectors.syncing import sync_connector
from earlybell.intake.files import ingest_paths
from earlybell.producers.chunks import ReadOptions
from earlybell.store.intake.connectors import Connector, connector_named
from earlybell.streams.core.course import Course
from earlybell.streams.core.features.cohort import cohort_on
from tests.connectors.made_up import NOW
from tests.connectors.stand_in import TOKEN
from tests.intake.school import School


class Connected(School):
    def __init__(self, folder, place=None, now=NOW, **settings):
        super().__init__(folder, place, secret_key="k" * 32, **settings)
        self.now, self.days = now, self.workspace.days
        self.restart()

    def connect(self, site, name="lms", **choices):
        with self.database.writing() as connection:
            given = Connector(name, site.platform, site.address, **choices)
            add_connector(connection, self.workspace.settings, given, TOKEN)
        return self

    def connector(self, name="lms"):
        with self.database.reading() as connection:
            return connector_named(connection, name)

    def check(self):
        return check_connection(self.workspace.settings, self.connector(), self.now)

    def sync(self, hours_later=0.0, name="lms"):
        self.now += hours_later * 3600
        with patch("time.time", return_value=self.now):
            try:
                return sync_connector(self.workspace, name, clock=lambda: self.now)
            finally:
                self.process()

    def take(self, *paths, **given):
        with patch("time.time", return_value=self.now):
            ingest_paths(self.workspace, paths, ReadOptions(self.days, self.now, **given))
            self.process()

    def open_cases(self):
        return {each["student"]: each for each in self.alerts() if each["status"] == "open"}

    def work_of(self, student, course="7"):
        """By title: their mark, their deadline, and whether the work is done and is missed."""
        history = Course(course, self.days, self.checkpoints).history
        cohort = cohort_on(history, self.days.of(self.now))
        row = history.students.merges.get(row := history.students[str(student)], row)
        own = cohort.work.of_student(row)
        return {
            history.title(item): {
                "mark": None if math.isnan(own.marks[at]) else round(float(own.marks[at]), 4),
                "due": own.due[at],
                "done": bool(own.done[at]),
                "missed": bool(own.missed[at]),
            }
            for at, item in enumerate(cohort.work.items.tolist())
        }
