"""A school that has read some of the real site's downloads, on the day when they were made."""

from datetime import UTC, datetime
from unittest.mock import patch
from zoneinfo import ZoneInfo

from earlybell.days import Days
from earlybell.intake.files import ingest_paths
from earlybell.producers.chunks import ReadOptions
from earlybell.web.classroom import Classroom
from tests.intake.school import School

ZONE = "Europe/London"
NOW = datetime(2027, 1, 4, 20, tzinfo=UTC).timestamp()


class Downloaded(School):
    def __init__(self, folder, shared):
        super().__init__(folder, timezone=ZONE)
        self._downloads, self.days = shared / "formats/moodle-4.3/downloads", Days(ZONE)
        self.restart()

    def take(self, *names, **given):
        options = ReadOptions(self.days, NOW, timezone=ZoneInfo(ZONE), **given)
        with patch("time.time", return_value=NOW):
            receipt = ingest_paths(self.workspace, [self._downloads / n for n in names], options)
            self.catch_up()
        assert not receipt.failures and not any("unknown" in why for why in receipt.skipped)
        return receipt

    def standings_in(self, course="2"):
        return {row["student"]: row for row in self.standings() if row["course"] == course}

    def markbook(self, course="2"):
        return Classroom(course, self.days, self.checkpoints, NOW).markbook

    def alerts_of(self, student, course="2"):
        return [a for a in self.alerts() if (a["course"], a["student"]) == (course, student)]
