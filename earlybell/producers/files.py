"""Finds the reader for each path that a user gives."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from zipfile import is_zipfile

from earlybell.errors import EarlybellError
from earlybell.producers.jsonl import read_jsonl
from earlybell.producers.oulad import OuladReader, is_oulad
from earlybell.producers.oulad_tables import OuladTables
from earlybell.producers.reading import Chunk, ReadOptions

_EVENT_FILES = (".jsonl", ".ndjson", ".json", ".gz")


def read_paths(paths: Sequence[Path], options: ReadOptions) -> Iterator[Chunk]:
    """Every path's events, with progress counted over all of them."""
    return _read([reader for path in paths for reader in _readers(path, options)], options)


def _read(readers: list[Iterator[Chunk]], options: ReadOptions) -> Iterator[Chunk]:
    missing = set(options.courses)
    for done, reader in enumerate(readers):
        for chunk in reader:
            chunk.progress = (done + chunk.progress) / len(readers)
            if missing:
                missing -= {event.course for event in chunk.events}
            yield chunk
    if missing:
        raise EarlybellError(
            f"The files hold nothing of course {', '.join(sorted(missing))}. "
            "`earlybell convert` shows how their courses are named."
        )


def _readers(path: Path, options: ReadOptions) -> list[Iterator[Chunk]]:
    if not path.exists():
        raise EarlybellError(f"{path} does not exist.")
    tables = OuladTables(path)
    if is_oulad(tables):
        return [OuladReader(tables, options).read()]
    if path.is_file() and is_zipfile(path):
        raise EarlybellError(f"{path} is a zip that does not hold OULAD's files.")
    if not path.is_dir():
        return [read_jsonl(path, options)]
    files = sorted(file for file in path.iterdir() if file.suffix.lower() in _EVENT_FILES)
    if not files:
        raise EarlybellError(f"{path} holds neither OULAD's files nor JSON Lines files.")
    return [read_jsonl(file, options) for file in files]
