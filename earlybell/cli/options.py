"""Options that several commands take."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from earlybell.errors import EarlybellError

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from earlybell.settings import Settings
    from earlybell.store.engine.database import Database
    from earlybell.workspace import Workspace


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


Data = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The data folder.  [default: earlybell-data]")
]
Kafka = Annotated[
    str | None,
    typer.Option(metavar="HOST:PORT", help="Queue events in Kafka, not in the data folder."),
]
Port = Annotated[int | None, typer.Option(help="Where to listen for HTTP.  [default: 8000]")]
Courses = Annotated[
    list[str] | None,
    typer.Option("--course", metavar="ID", help="Only this course. May be repeated."),
]
Formatted = Annotated[
    Format, typer.Option("--format", case_sensitive=False, help="How to print it.")
]


def settings_from(**flags: object) -> "Settings":
    from earlybell.settings import load_settings

    return load_settings(**flags)


def store_in(data: Path | None, create: bool = False) -> "Database":
    from earlybell.store.engine.database import Database

    return Database(settings_from(data=data).store, create)


@contextmanager
def connected(
    data: Path | None, create: bool = False, read_only: bool = False
) -> Iterator["Connection"]:
    with (
        closing(store_in(data, create)) as database,
        database.reading() if read_only else database.writing() as connection,
    ):
        yield connection


def existing_workspace(settings: "Settings") -> "Workspace":
    """For a command that must not make a store where there is none."""
    from earlybell.store.engine.database import Database
    from earlybell.workspace import Workspace

    Database(settings.store, create=False).close()
    return Workspace(settings)


def check_page_path(option: str, path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm") or not path.parent.is_dir():
        raise EarlybellError(f"{option} takes an .html file in a folder that exists, not {path}.")


def split_commas(values: Iterable[str] | None) -> tuple[str, ...]:
    return tuple(
        part.strip() for value in values or () for part in value.split(",") if part.strip()
    )
