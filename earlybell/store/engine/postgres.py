"""The store on a PostgreSQL server, which any number of processes share."""

import time
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.errors import LockNotAvailable
from sqlalchemy import Connection, create_engine
from sqlalchemy.exc import OperationalError

from earlybell.errors import EarlybellError
from earlybell.store.engine.postgres_values import ADAPTERS
from earlybell.store.schema.core import metadata

PATIENCE_SECONDS = 60
# How long a writer may leave the server waiting before it counts as frozen, and is cut off.
WORKER_STALL_SECONDS, OTHER_STALL_SECONDS = 5, 20

_DEFAULTS: dict[str, Any] = {  # The URL may set others.
    "application_name": "earlybell",
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 5,
    "tcp_user_timeout": 15_000,
}
# Or the server would keep a vanished client's connection, and its job's lock, for two hours.
_SERVER_KEEPALIVES = (
    "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 4"
)
# Advisory locks. Among the writers', 0 is for those who write alone, and n + 1 for partition n.
_WRITERS, _JOBS = 0x6562_0001, 0x6562_0002
# The server's idle timeout misses a client that froze half-way through sending a statement.
_CUT_OFF_FROZEN = f"""
SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
WHERE locktype = 'advisory' AND classid = {_WRITERS} AND granted
  AND datname = current_database() AND wait_event_type = 'Client'
  AND clock_timestamp() - state_change > interval '1 s'
      * CASE objid WHEN 0 THEN {OTHER_STALL_SECONDS} ELSE {WORKER_STALL_SECONDS} END
"""
_OTHER_USERS = """
SELECT count(*) FROM pg_stat_activity
WHERE datname = current_database() AND pid <> pg_backend_pid()
  AND application_name IN ('earlybell', current_setting('application_name'))
"""
# SQLSTATEs: connection, read-only standby, cut off, deadlock, resources, lock, shutdown, I/O.
_PASSING = "08", "25006", "25P03", "40", "53", "55P03", "57", "58"


class Postgres:
    def __init__(self, url: str) -> None:
        try:
            self._options: dict[str, Any] = _DEFAULTS | conninfo_to_dict(url)
        except psycopg.Error:  # Its message would quote the password.
            raise EarlybellError(
                "The database setting is not a valid PostgreSQL URL. Check its parameters, and "
                "percent-encode the password."
            ) from None
        self._options["client_encoding"] = "UTF8"
        host, port, name = (self._options.get(part, "") for part in ("host", "port", "dbname"))
        self.name = f"PostgreSQL at {host or 'localhost'}:{port or 5432}/{name}"
        self.engine = create_engine(
            "postgresql+psycopg://", creator=self._connect, pool_pre_ping=True, hide_parameters=True
        )

    def exists(self) -> bool:
        return True

    def begin_reading(self, connection: Connection) -> None:
        connection.exec_driver_sql(
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL jit = off;"
            "SET LOCAL idle_in_transaction_session_timeout = '10min'"
        )

    def begin_writing(
        self, connection: Connection, durable: bool, partitions: Collection[int], alone: bool
    ) -> None:
        # Always in this order, and before any row is touched: so no two writers deadlock.
        locks = [0] * alone + [number + 1 for number in sorted(set(partitions))]
        stall = WORKER_STALL_SECONDS if partitions else PATIENCE_SECONDS
        opening = [
            "BEGIN ISOLATION LEVEL READ COMMITTED",
            "SET LOCAL jit = off",
            f"SET LOCAL idle_in_transaction_session_timeout = '{stall}s'",
            *([] if durable else ["SET LOCAL synchronous_commit = off"]),
            "SET LOCAL lock_timeout = '1s'",
            *(f"SELECT pg_advisory_xact_lock({_WRITERS}, {lock})" for lock in locks),
            f"SET LOCAL lock_timeout = '{PATIENCE_SECONDS}s'",
        ]
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                connection.exec_driver_sql(";".join(opening))
                return
            except OperationalError as error:
                if not isinstance(error.orig, LockNotAvailable) or time.monotonic() > deadline:
                    raise
            connection.exec_driver_sql("ROLLBACK")
            connection.exec_driver_sql(_CUT_OFF_FROZEN)

    @contextmanager
    def exclusively(self, job: str) -> Iterator[bool]:
        with self.engine.connect() as connection:
            take = f"SELECT pg_try_advisory_lock({_JOBS}, {zlib.crc32(job.encode()) >> 1})"
            try:
                yield bool(connection.exec_driver_sql(take).scalar())
            finally:
                connection.invalidate()  # The lock ends with the connection.

    def scrub(self, connection: Connection) -> bool:
        tables = map(connection.dialect.identifier_preparer.quote, metadata.tables)
        connection.exec_driver_sql(f"VACUUM (TRUNCATE false) {', '.join(tables)}")
        return True

    def has_other_users(self) -> bool:
        with self.engine.connect() as connection:
            for _ in range(20):  # A connection that has just been closed lingers a moment.
                if not connection.exec_driver_sql(_OTHER_USERS).scalar():
                    return False
                time.sleep(0.1)
        return True

    def diagnose(self, error: BaseException) -> tuple[str, bool]:
        if isinstance(error, psycopg.Error) and error.sqlstate:
            # The rest of the message may quote a row.
            return str(error.diag.message_primary), error.sqlstate.startswith(_PASSING)
        return str(error).partition("\n")[0], isinstance(error, psycopg.OperationalError)

    def _connect(self) -> psycopg.Connection:
        # Transactions are begun here, not by the driver. Plans are made for each call's values.
        connection = psycopg.connect(
            **self._options, autocommit=True, prepare_threshold=None, context=ADAPTERS
        )
        if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
            connection.close()
            raise EarlybellError(f"{self.name} is in {encoding}. Create it with ENCODING 'UTF8'.")
        connection.execute(_SERVER_KEEPALIVES)
        return connection
