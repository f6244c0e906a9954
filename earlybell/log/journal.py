"""The log when there is no broker: one partition, in a SQLite file."""

import sqlite3
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import zstandard

from earlybell.errors import EarlybellError, StoreUnavailable
from earlybell.log.messages import EVERYWHERE_HEADER, Batch, Message, source_headers

FORMAT = 1
BATCH_BYTES = 4_000_000
MESSAGE_BYTES = 1_000_000

_SCHEMA = """
PRAGMA auto_vacuum = FULL;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA secure_delete = ON;
PRAGMA journal_size_limit = 16000000;
CREATE TABLE IF NOT EXISTS journal (one INTEGER PRIMARY KEY, format INTEGER, identity TEXT);
CREATE TABLE IF NOT EXISTS messages (
    position INTEGER PRIMARY KEY AUTOINCREMENT, received INTEGER, source TEXT, body BLOB
);
"""


class Journal:
    """Any process may append; the one that runs the agents reads and trims."""

    partitions = 1

    def __init__(self, folder: Path) -> None:
        self._db = sqlite3.connect(folder / "journal.db", timeout=60, check_same_thread=False)
        self._lock = threading.Lock()
        self._db.executescript(_SCHEMA)
        with self._db:
            self._db.execute(
                "INSERT OR IGNORE INTO journal VALUES (1, ?, ?)", (FORMAT, uuid.uuid4().hex)
            )
        found, identity = self._db.execute("SELECT format, identity FROM journal").fetchone()
        if found > FORMAT:
            raise EarlybellError(f"The journal in {folder} was written by a newer earlybell.")
        self.identity = f"journal {identity}"

    def partition_of(self, course: str) -> int:
        return 0

    def append(self, source: str, packs: Sequence[tuple[str, bytes]]) -> None:
        bodies: list[bytearray] = []
        for _, lines in packs:
            if not bodies or len(bodies[-1]) > MESSAGE_BYTES:
                bodies.append(bytearray())
            bodies[-1] += lines
        received = int(time.time() * 1000)
        rows = [(received, source, zstandard.compress(body, 1)) for body in bodies]
        with self._writing():
            self._db.executemany("INSERT INTO messages VALUES (NULL, ?, ?, ?)", rows)

    def end(self) -> int:
        """The offset after the last message ever appended."""
        with self._lock:
            last = self._db.execute("SELECT seq FROM sqlite_sequence").fetchone()
        return last[0] + 1 if last else 0

    def read(self, offset: int) -> Batch:
        messages, size = [], 0
        with self._lock:
            rows = self._db.execute(
                "SELECT * FROM messages WHERE position >= ? ORDER BY position", (offset,)
            )
            for position, received, source, body in rows:
                lines = zstandard.decompress(body)
                headers = [*source_headers(source), EVERYWHERE_HEADER]
                messages.append(Message(position, received, headers, lines))
                size += len(lines)
                if size > BATCH_BYTES:
                    break
            rows.close()
        return Batch(0, offset, messages, self.end() if messages else offset, size)

    def trim(self, offset: int) -> None:
        """Drop the messages that a checkpoint has made needless."""
        with self._writing():
            self._db.execute("DELETE FROM messages WHERE position < ?", (offset,))

    def scrub(self) -> bool:
        """Empty SQLite's own log, where deleted rows linger. False if a reader is in the way."""
        with self._lock:
            return not self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            with self._lock, self._db:
                yield
        except sqlite3.OperationalError as error:  # The disk is full, or the file is locked.
            raise StoreUnavailable(f"The journal could not be written: {error}.") from None
