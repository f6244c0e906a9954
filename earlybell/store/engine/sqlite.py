"""The store as a SQLite file in the data folder."""

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy import URL, Connection, create_engine, event

FILE_NAME = "earlybell.db"
_PASSING = "SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN"


class Sqlite:
    def __init__(self, folder: Path, create: bool) -> None:
        self._folder, self.name = folder, str(folder)
        if create:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Closing a descriptor of the file would drop the locks of this process's connections.
            if not self.exists():
                (folder / FILE_NAME).touch(mode=0o600)
        url = URL.create("sqlite", database=str(folder / FILE_NAME))
        # Parameters stay out of error messages: they are students' ids.
        # The last connection used comes first: another's write empties a connection's cache.
        self.engine = create_engine(
            url, connect_args={"timeout": 60}, hide_parameters=True, pool_use_lifo=True
        )
        event.listen(self.engine, "connect", self._configure)

    def exists(self) -> bool:
        return (self._folder / FILE_NAME).exists()

    def begin_reading(self, connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN")

    def begin_writing(
        self, connection: Connection, durable: bool, partitions: Collection[int], alone: bool
    ) -> None:
        connection.exec_driver_sql(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    @contextmanager
    def exclusively(self, job: str) -> Iterator[bool]:
        lock = FileLock(self._folder / f"{job}.lock", timeout=0)
        with suppress(Timeout):
            lock.acquire()
        try:
            yield lock.is_locked
        finally:
            lock.release()

    def scrub(self, connection: Connection) -> bool:
        return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()

    def has_other_users(self) -> bool:
        with closing(sqlite3.connect(self._folder / FILE_NAME, timeout=1)) as connection:
            try:  # Each connection to a file in WAL mode holds a shared lock while it is open.
                connection.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
            except sqlite3.OperationalError:
                return True
        return False

    def diagnose(self, error: BaseException) -> tuple[str, bool]:
        return str(error), getattr(error, "sqlite_errorname", "").startswith(_PASSING)

    def _configure(self, connection: sqlite3.Connection, _: object) -> None:
        connection.isolation_level = None  # The driver would begin transactions too late.
        if connection.execute("PRAGMA journal_mode").fetchone()[0] != "wal":
            # Of two that switch a new file at once, SQLite fails one and does not let it wait.
            with FileLock(self._folder / "creation.lock"):
                connection.execute("PRAGMA journal_mode = WAL")
        connection.executescript(
            "PRAGMA secure_delete = ON; PRAGMA synchronous = FULL;"
            "PRAGMA journal_size_limit = 80000000; PRAGMA cache_size = -24000;"
            "PRAGMA wal_autocheckpoint = 16000; PRAGMA temp_store = MEMORY"
        )
