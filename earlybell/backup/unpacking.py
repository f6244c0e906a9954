"""Turns a backup into a data folder of its own, and reads the erasures out of one."""

from collections import defaultdict
from contextlib import closing
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from sqlalchemy import column, insert, table

from earlybell.backup.file import Heading, Rows, damaged, read_parts
from earlybell.backup.revocations import ACCESS_TABLES, Access, access_in
from earlybell.backup.saving import ACCESS, DISABLED, ERASURES
from earlybell.errors import EarlybellError
from earlybell.identities import Forgotten
from earlybell.log.journal import Journal
from earlybell.store.engine.database import Database
from earlybell.store.migrations import upgrade
from earlybell.store.schema import OLDEST_FORMAT
from earlybell.store.schema.core import metadata
from earlybell.store.state.identities import forgetting_key


def unpack_backup(file: BinaryIO, name: str, folder: Path) -> Heading:
    """The store there is in the backup's format, and is migrated when it is next opened."""
    heading, parts = read_parts(file, name)
    if heading.erasures_only:
        raise EarlybellError(f"{name} holds only erasures. Give it as --erasures, with a backup.")
    if heading.store_format < OLDEST_FORMAT:
        raise damaged(name)
    with (
        closing(Database(folder)) as database,
        closing(Journal(folder)) as journal,
        database.writing(durable=False) as connection,
    ):
        metadata.drop_all(connection)
        upgrade(connection, heading.store_format)
        try:
            for part in parts:
                if isinstance(part, Rows):
                    into = insert(table(part.table, *map(column, part.columns)))
                    connection.exec_driver_sql(str(into.compile(connection)), part.rows)
                else:
                    journal.append(part.source, [("", part.lines)])
        except Exception:
            for _ in parts:  # If damage is the cause, this says so.
                pass
            raise
    return heading


class Erasures(NamedTuple):
    """What a backup or a list of erasures says that a restore must not bring back."""

    taken: float
    forgotten: Forgotten
    access: Access | None  # None in a list of the first release, which did not hold it.


def read_erasures(file: BinaryIO, name: str) -> Erasures:
    heading, parts = read_parts(file, name)
    wanted = {ACCESS, DISABLED, *(each.name for each in (*ERASURES, *ACCESS_TABLES))}
    rows: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
    for part in parts:
        if isinstance(part, Rows) and part.table in wanted:
            rows[part.table] += (dict(zip(part.columns, row, strict=True)) for row in part.rows)

    def values(part: str, field: str) -> frozenset[str]:
        return frozenset(row[field] for row in rows[part])

    key = forgetting_key(next(row["value"] for row in rows["meta"] if row["name"] == "secret"))
    access = None
    if not heading.erasures_only:
        access = access_in(key, lambda own: rows[own.name])
    elif ACCESS in rows:
        access = Access(key, values(ACCESS, "hash"), values(DISABLED, "tutor"))
    return Erasures(heading.taken, Forgotten(key, set(values("forgotten", "hash"))), access)
