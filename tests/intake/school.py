"""A workspace whose log is processed here, by a worker that takes no time to start."""

import time

from sqlalchemy import select

from earlybell.intake.files import ingest_paths
from earlybell.intake.status import read_status
from earlybell.settings import Settings
from earlybell.store.schema import people
from earlybell.workspace import Workspace
from tests.campus import Campus
from tests.intake.samples import options, save


class School(Campus):
    def __init__(self, folder, **settings):
        super().__init__(folder / "data")
        self.folder, self.now = folder, time.time()
        self.workspace = Workspace(Settings(data=folder / "data", **settings))
        self.journal, self.workspace.log = self.workspace.log, self.log

    def close(self):
        self.workspace.log = self.journal
        self.workspace.__exit__()

    def save(self, name, *lines):
        return save(self.folder, name, *lines)

    def ingest(self, *paths, **given):
        receipt = ingest_paths(self.workspace, paths, options(**given))
        self.now = time.time()
        self.process()
        return receipt

    def activity(self):
        self.process()
        return {row["student"]: row["activity"] for row in self.standings()}

    def enrolled(self):
        return {row["student"] for row in self.standings() if row["enrolled"]}

    def table(self, name):
        with self.database.reading() as connection:
            return sorted(map(tuple, connection.execute(select(getattr(people, name)))))

    def status(self):
        return read_status(self.database, time.time())
