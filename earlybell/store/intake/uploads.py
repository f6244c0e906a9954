"""Keeps a tutor's files, her answers, and what was found in them, until she adds them."""

import secrets
from collections.abc import Collection, Sequence
from enum import StrEnum
from typing import IO, Any

import msgspec
from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, delete, select, true, update

from earlybell.store.engine.database import Database, put
from earlybell.store.schema.uploads import upload_pieces, uploads

KEPT_SECONDS = 2 * 3600  # After the tutor's last step.
_PIECE_BYTES = 1 << 20  # Each is a write of its own, so that no checkpoint waits for a whole file.
_AS_JSON = "files", "answers", "findings"
Answers = dict[str, list[str]]


class State(StrEnum):
    RECEIVING = "receiving"
    READING = "reading"
    WAITING = "waiting"  # For the tutor to answer or confirm.
    ADDING = "adding"
    ADDED = "added"


class Student(Struct):
    id: str
    name: str | None = None
    is_new: bool = False
    has_left: bool = False
    clicks: int = 0
    marks: int = 0
    classes: int = 0


class Work(Struct):
    title: str
    due: int | None = None  # A day.
    submissions: int = 0
    marks: int = 0
    mean: float | None = None  # Of the marks whose maximum is known.
    id: str = ""
    has_raw_marks: bool = False  # Their maximum is not known.


class Findings(Struct):
    """What a reading made of the files. Its lists are cut short, and its counts are not."""

    problem: str = ""  # Why they cannot be added yet.
    headings: list[str] = []
    named_courses: dict[str, str] = {}  # Each course that the files name, with its title.
    chosen_courses: list[str] = []
    title: str = ""
    students: list[Student] = []
    counts: dict[str, int] = {}
    first_day: int | None = None
    last_day: int | None = None
    work: list[Work] = []
    skipped: dict[str, int] = {}
    rejected: list[tuple[str, str]] = []  # A place and a reason.
    notes: list[str] = []
    # Once they are added, what a worker has to reach: a day's close, and a place in the journal.
    closes: int | None = None
    offset: int = 0


class Upload(Struct):
    id: str
    tutor: str
    course: str
    is_new: bool
    state: State
    expires: float
    progress: float
    files: list[str]
    answers: Answers
    findings: Findings
    tries: int = 0


def new_upload_id() -> str:
    return secrets.token_hex(16)


def begin_upload(connection: Connection, upload: Upload) -> None:
    connection.execute(uploads.insert().values(_stored(msgspec.structs.asdict(upload))))


def keep_files(database: Database, id_: str, files: Sequence[IO[bytes]]) -> None:
    for at, file in enumerate(files):
        for number, piece in enumerate(iter(lambda own=file: own.read(_PIECE_BYTES), b"")):  # type: ignore[misc]
            with database.writing(durable=False, alone=False) as connection:
                put(connection, upload_pieces, [(id_, at, number, piece)])


def copy_file(connection: Connection, id_: str, file: int, to: IO[bytes]) -> None:
    own = upload_pieces.c
    query = select(own.content).where(own.upload == id_, own.file == file).order_by(own.number)
    to.writelines(connection.scalars(query.execution_options(yield_per=4)))


def find_upload(connection: Connection, id_: str) -> Upload | None:
    return next(iter(_uploads(connection, uploads.c.id == id_)), None)


def unfinished_uploads(connection: Connection, tutor: str, now: float) -> list[Upload]:
    own = uploads.c
    return _uploads(connection, (own.tutor == tutor) & (own.state != State.ADDED) & ~_over(now))


def due_uploads(connection: Connection) -> list[tuple[str, str]]:
    """The id and course of each that is to be read or added, in the order that they asked."""
    own = uploads.c
    query = select(own.id, own.course).where(own.state.in_([State.READING, State.ADDING]))
    return [(id_, course) for id_, course in connection.execute(query.order_by(own.expires))]


def change_upload(connection: Connection, id_: str, was: State, **values: object) -> bool:
    """False if it has gone, or is no longer in that state."""
    still = uploads.c.id == id_, uploads.c.state == was
    changed = connection.execute(update(uploads).where(*still).values(_stored(values)))
    if changed.rowcount and values.get("state") is State.ADDED:
        connection.execute(delete(upload_pieces).where(upload_pieces.c.upload == id_))
    return bool(changed.rowcount)


def expired_uploads(connection: Connection, now: float) -> list[str]:
    return list(connection.scalars(select(uploads.c.id).where(_over(now))))


def uploads_to(connection: Connection, course: str) -> list[str]:
    return list(connection.scalars(select(uploads.c.id).where(uploads.c.course == course)))


def discard_uploads(connection: Connection, ids: Collection[str] | None = None) -> None:
    """With None, every one."""
    connection.execute(delete(uploads).where(true() if ids is None else uploads.c.id.in_(ids)))
    orphaned = upload_pieces.c.upload.not_in(select(uploads.c.id))
    connection.execute(delete(upload_pieces).where(orphaned))


def _over(now: float) -> ColumnElement[bool]:
    return uploads.c.expires <= now


def _uploads(connection: Connection, which: ColumnElement[bool]) -> list[Upload]:
    found = []
    for row in connection.execute(select(uploads).where(which).order_by(uploads.c.expires)):
        values = {
            str(name): msgspec.json.decode(value) if name in _AS_JSON else value
            for name, value in row._asdict().items()
        }
        found.append(msgspec.convert(values, Upload))
    return found


def _stored(values: dict[str, Any]) -> dict[str, Any]:
    return {
        name: msgspec.json.encode(value).decode() if name in _AS_JSON else value
        for name, value in values.items()
    }
