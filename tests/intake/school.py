"""A workspace whose log is processed here, by a worker that takes no time to start."""

import time
from unittest.mock import patch

from sqlalchemy import select

from earlybell.intake.files import ingest_paths
from earlybell.intake.status import read_status
from earlybell.settings import Settings
from earlybell.store.schema import people
from earlybell.workspace import Workspace
from tests.campus import Campus
from tests.intake.samples import options, save
from tests.programs import setting_for


class School(Campus):
    def __init__(self, folder, place=None, **settings):
        super().__init__(place or folder / "data")
        self.folder, self.now = folder, time.time()
        settings = Settings(
            **{"data": folder / "data"} | setting_for(self.database.place) | settings
        )
        if settings.database:  # Which goes with no journal.
            self.log.close = lambda: None
            with patch("earlybell.workspace.open_log", return_value=self.log):
                self.workspace = Workspace(settings.model_copy(update={"kafka": "memory:0"}))
        else:
            self.workspace = Workspace(settings)
        self.journal, self.workspace.log = self.workspace.log, self.log

    def close(self):
        self.workspace.log = self.journal
        self.workspace.__exit__()
        self.database.close()

    def save(self, name, *lines):
        return save(self.folder, name, *lines)

    def ingest(self, *paths, **given):
        receipt = ingest_paths(self.workspace, paths, options(**given))
        self.catch_up()
        return receipt

    def catch_up(self):
        self.now = time.time()
        self.process()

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
