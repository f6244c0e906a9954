"""Starts a process for each upload that is due, so that scoring and pages never wait for one.

Every site process runs this. A course's uploads share a lane, which one process at a time holds,
so they never overlap. If that process dies, another finds the upload still due and takes it up.
"""

import asyncio
import logging
import pickle
import subprocess
import sys
import threading
import time
import zlib
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from tempfile import TemporaryDirectory

from earlybell.errors import EarlybellError
from earlybell.settings import Settings
from earlybell.store.engine.database import Database
from earlybell.store.intake import uploads as store
from earlybell.store.intake.uploads import Findings, State, Upload

LANES, MOST_TRIES = 3, 2
POLL_SECONDS = 0.5
LONGEST_SECONDS = 15 * 60
_FAILED = (
    "Reading stopped before its end. If the files are very large, upload a shorter period at a "
    "time. Otherwise try again, or tell whoever runs earlybell: the server's log has the cause."
)

logger = logging.getLogger(__name__)


class Runner:
    def __init__(
        self, settings: Settings, database: Database, clock: Callable[[], float] = time.time
    ) -> None:
        self._settings, self._database, self._clock = settings, database, clock
        self._stopping = threading.Event()

    async def keep_running(self) -> None:
        threads, busy = ThreadPoolExecutor(LANES + 1, "uploads"), dict[int, Future[None]]()
        try:
            while True:
                try:
                    for lane in [lane for lane, work in busy.items() if work.done()]:
                        busy.pop(lane).result()
                    for id_, lane in await asyncio.wrap_future(threads.submit(self.due)):
                        if lane not in busy:
                            busy[lane] = threads.submit(self.run, id_, lane)
                except (EarlybellError, OSError) as error:
                    logger.error("Uploads wait: %s", error)
                    await asyncio.sleep(20 * POLL_SECONDS)
                await asyncio.sleep(POLL_SECONDS)
        finally:
            self._stopping.set()
            threads.shutdown()

    def due(self) -> list[tuple[str, int]]:
        """Each with its lane. It also deletes those that have expired."""
        with self._database.reading() as connection:
            expired = store.expired_uploads(connection, self._clock())
            due = store.due_uploads(connection)
        if expired:
            with self._database.writing() as connection:
                store.discard_uploads(connection, expired)
        return [(id_, zlib.crc32(course.encode()) % LANES) for id_, course in due]

    def run(self, id_: str, lane: int) -> None:
        with self._database.exclusively(f"uploads-{lane}") as has_turn:
            with self._database.reading() as connection:
                upload = store.find_upload(connection, id_) if has_turn else None
            if not upload or upload.state not in (State.READING, State.ADDING):
                return
            if upload.tries >= MOST_TRIES:  # This upload may be what made them run out of memory.
                return self._give_up(upload, f"{MOST_TRIES} sites stopped while they read it")
            with self._database.writing() as connection:
                store.change_upload(connection, id_, upload.state, tries=upload.tries + 1)
            if (code := self._supervise(id_)) and not self._stopping.is_set():
                self._give_up(upload, f"its process ended with status {code}")

    def _give_up(self, upload: Upload, why: str) -> None:
        logger.error("An upload failed: %s.", why)
        failed = {"state": State.WAITING, "findings": Findings(problem=_FAILED)}
        with self._database.writing() as connection:
            store.change_upload(connection, upload.id, upload.state, **failed)

    def _supervise(self, id_: str) -> int:
        deadline = time.monotonic() + LONGEST_SECONDS
        with (
            TemporaryDirectory(prefix="earlybell-upload-") as folder,
            subprocess.Popen(
                [sys.executable, "-m", "earlybell.intake.uploads", id_, folder],
                stdin=subprocess.PIPE,  # Anyone on the machine can read a command line.
                start_new_session=True,  # Ctrl-C is for the server, which then ends it.
            ) as process,
        ):
            settings: bytes | None = pickle.dumps(self._settings)
            while process.poll() is None:
                if self._stopping.is_set() or time.monotonic() > deadline:
                    process.kill()
                with suppress(subprocess.TimeoutExpired):
                    process.communicate(settings, POLL_SECONDS)
                settings = None
        return process.returncode
