"""What the routes of one running site share."""

import asyncio
import hmac
import logging
import threading
import time
from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache
from typing import Annotated, Any, TypeVar

from cachetools import TLRUCache, TTLCache
from fastapi import Depends, Request
from sqlalchemy import Connection

from earlybell.days import Days
from earlybell.errors import EarlybellError
from earlybell.intake.course_status import check_courses
from earlybell.intake.terms import latest_runs
from earlybell.models.blend import Blend
from earlybell.settings import Settings
from earlybell.store.cases.census import Census
from earlybell.store.engine.database import Database, read_meta
from earlybell.store.people.scope import Viewer
from earlybell.store.people.unit_filters import Names, unit_choices
from earlybell.store.people.viewings import record_viewing
from earlybell.store.state.checkpoints import Checkpoints
from earlybell.store.state.editions import ending_edition, identities_edition
from earlybell.streams.core.blame import describe, is_a_courses_fault
from earlybell.web.classroom import Classroom
from earlybell.web.kept import Kept
from earlybell.web.passwords import Throttle
from earlybell.web.search import Directory
from earlybell.web.table import Listing
from earlybell.web.trends import EarlierRisks

SAME_VIEWING_SECONDS = 300  # Live pages reload themselves; that is one look, not sixty.
CLASSROOM_SECONDS = 4
COURSES_A_SECOND = 50  # See Kept.
CHOICES_SECONDS = 600
NAMES_A_SECOND = 500
T = TypeVar("T")

logger = logging.getLogger(__name__)


class UnreadableCourse(EarlybellError):
    def __init__(self, course: str) -> None:
        super().__init__(
            f"The activity and marks of {course} cannot be read until whoever runs earlybell has "
            "repaired it. Its cases are still in the inbox."
        )


class Site:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        checkpoints: Checkpoints,
        blend: Callable[[], Blend],
        clock: Callable[[], float] = time.time,
        simulated: bool = False,
    ) -> None:
        self.settings, self.database, self.blend, self.clock = settings, database, blend, clock
        self.simulated = simulated
        self.days, self.checkpoints = Days(settings.timezone), checkpoints
        with database.reading() as connection:
            self._secret = f"{read_meta(connection, 'secret')}".encode()
        self.throttle = Throttle()
        self.stopping = asyncio.Event()
        self._lock = threading.Lock()
        self._archive_at = lru_cache(1)(self._read_archive)
        self._kept: TLRUCache[tuple[Hashable, float], Any] = TLRUCache(
            64, lambda key, _, now: now + key[1], clock
        )
        self._earlier_risks = EarlierRisks(database)
        self.census = Kept(self._read_census, self._last_erasure)
        self.directory = Kept(self._read_directory, self._last_erasure, NAMES_A_SECOND)
        self.course_checks = Kept(
            lambda: check_courses(database, self.archive(), clock()),
            self._last_erasure,
            COURSES_A_SECOND,
        )
        self.latest_runs = Kept(
            lambda: latest_runs(self.archive(), self.days, checkpoints.course_names()),
            self._last_erasure,
            COURSES_A_SECOND,
        )
        self._choices: TTLCache[Hashable, Names] = TTLCache(2000, CHOICES_SECONDS, clock)
        self._viewed: TTLCache[Hashable, bool] = TTLCache(50_000, SAME_VIEWING_SECONDS, clock)

    @property
    def today(self) -> int:
        return self.days.of(self.clock())

    def key_for(self, purpose: str) -> str:
        """A secret that is the same in every process of the installation."""
        return hmac.digest(self._secret, purpose.encode(), "sha256").hex()

    def lately(self, key: Hashable, seconds: float, make: Callable[[], T]) -> T:
        """What `make` gave for this key within so many seconds, or gives now."""
        with self._lock:
            value: T | None = self._kept.get((key, seconds))
        if value is None:
            value = make()
            with self._lock:
                self._kept[key, seconds] = value
        return value

    def archive(self) -> Checkpoints:
        """With the ids that workers, which may be other processes, have joined or erased."""
        with self.database.reading() as connection:
            edition = identities_edition(connection)
        return self._archive_at(edition)

    def classroom(self, course: str) -> Classroom:
        return self.lately(
            ("classroom", course), CLASSROOM_SECONDS, lambda: self.read_classroom(course)
        )

    def read_classroom(self, course: str) -> Classroom:
        """Not kept for the next page, so it suits a course that is about to change."""
        grace, least = self.settings.grace_minutes * 60, self.settings.attendance_threshold
        try:
            return Classroom(course, self.days, self.archive(), self.clock(), grace, least)
        except Exception as error:
            if not is_a_courses_fault(error):
                raise
            logger.error("Course %r cannot be shown. %s", course, describe(error))
            raise UnreadableCourse(course) from None

    def log_viewing(
        self, viewer: Viewer, what: str, students: Iterable[str], course: str | None = None
    ) -> None:
        """Called before the answer is sent: what cannot be logged is not shown."""
        look = viewer.tutor, what, course
        with self._lock:
            new = [each for each in dict.fromkeys(students) if (look, each) not in self._viewed]
        if new:
            with self.database.writing(alone=False) as connection:
                record_viewing(connection, self.clock(), *look, new)
            with self._lock:
                self._viewed.update({(look, each): True for each in new})

    def unit_choices(self, connection: Connection, viewer: Viewer) -> Names:
        """For the menus of a list. On a large campus they are slow to find, and so are kept."""
        key = viewer, ending_edition(connection, "sight")
        with self._lock:
            found = self._choices.get(key) if self.census.is_long else None
        if found is None:
            found = unit_choices(connection, viewer)
            with self._lock:
                self._choices[key] = found
        return found

    def log_listing(
        self, viewer: Viewer, what: str, listing: Listing[Any], course: str | None = None
    ) -> None:
        """Of a table whose rows have a `student`."""
        students = [row.student for row in listing.rows]
        self.log_viewing(viewer, "CSV export" if listing.is_export else what, students, course)

    def _last_erasure(self) -> str | None:
        with self.database.reading() as connection:
            return ending_edition(connection, "records")

    def _read_census(self) -> Census:
        with self.database.reading() as connection:
            return Census(connection, self._earlier_risks)

    def _read_directory(self) -> Directory:
        with self.database.reading() as connection:
            return Directory(connection)

    def _read_archive(self, edition: Hashable) -> Checkpoints:
        archive = Checkpoints(self.database)
        archive.refresh_identities()
        return archive


def home_of(request: Request, site: Site) -> str:
    """The address at which people, and other sites, find the pages."""
    return (site.settings.site_url or str(request.base_url)).rstrip("/")


async def _site_of(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


TheSite = Annotated[Site, Depends(_site_of)]
