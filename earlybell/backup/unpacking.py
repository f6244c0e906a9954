"""Turns a backup into a data folder of its own, and reads the erasures out of one."""

from contextlib import closing
from pathlib import Path
from typing import BinaryIO

from sqlalchemy import column, insert, table

from earlybell.backup.file import Heading, Rows, damaged, read_parts
from earlybell.errors import EarlybellError
from earlybell.identities import Forgotten
from earlybell.log.journal import Journal
from earlybell.store.database import Database
from earlybell.store.identities import forgetting_key
from earlybell.store.migrations import upgrade
from earlybell.store.schema import OLDEST_FORMAT
from earlybell.store.schema.core import metadata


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


def read_erasures(file: BinaryIO, name: str) -> Forgotten:
    _, parts = read_parts(file, name)
    kept = [p for p in parts if isinstance(p, Rows) and p.table in ("meta", "forgotten")]
    meta = {key: value for p in kept if p.table == "meta" for key, value in p.rows}
    hashes = {row[0] for part in kept if part.table == "forgotten" for row in part.rows}
    return Forgotten(forgetting_key(meta["secret"]), hashes)
