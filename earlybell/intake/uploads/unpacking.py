"""Puts an upload's files on disk for the readers, and looks them over first."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from earlybell.errors import EarlybellError
from earlybell.producers.formats.jsonl import is_json
from earlybell.producers.parsing.inputs import Input, folders_in
from earlybell.producers.parsing.sheets import open_sheets
from earlybell.store.engine.database import Database
from earlybell.store.intake.uploads import Upload, copy_file

UNPACKED_TIMES = 5  # Zipped files may hold so many times the limit on an upload.
_MOST_INSIDE = 200
_MOST_HEADINGS, _LONGEST_HEADING = 200, 200


def write_files(database: Database, upload: Upload, folder: Path) -> list[Path]:
    """Each has a folder of its own, as two may have one name, and a name can show the course."""
    paths = [folder / str(at) / name for at, name in enumerate(upload.files)]
    for at, path in enumerate(paths):
        path.parent.mkdir()
        with database.reading() as connection, path.open("wb") as file:
            copy_file(connection, upload.id, at, file)
    return paths


def refuse_if_too_much(paths: Sequence[Path], limit_mb: int) -> None:
    files, room = list(_inputs(paths)), limit_mb * UNPACKED_TIMES << 20
    if len(files) > _MOST_INSIDE:
        raise EarlybellError(f"An upload may hold {_MOST_INSIDE} files, and these are more.")
    for file in files:
        with file.open() as stream:
            while piece := stream.read(1 << 20):
                if (room := room - len(piece)) < 0:
                    raise EarlybellError(
                        f"Unpacked, these files are over {limit_mb * UNPACKED_TIMES:,} MB. "
                        "Upload a shorter period at a time."
                    )


def headings_in(paths: Sequence[Path], encoding: str) -> list[str]:
    """For the tutor to say which column is which."""
    found: list[str] = []
    for file in _inputs(paths):
        with suppress(EarlybellError):  # The reading will say why.
            if file.is_workbook or not is_json(file):
                for sheet in open_sheets(file, encoding, lambda cells: sum(map(bool, cells))):
                    found += (each for each in sheet.header if 0 < len(each) <= _LONGEST_HEADING)
    return list(dict.fromkeys(found))[:_MOST_HEADINGS]


def _inputs(paths: Sequence[Path]) -> Iterator[Input]:
    return (file for path in paths for folder in folders_in(path) for file in folder)
