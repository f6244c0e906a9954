"""Opens what a user gives: files, plain or gzipped, in folders and zips."""

import gzip
import io
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import NamedTemporaryFile
from typing import IO

from earlybell.errors import EarlybellError

_GZIP, _ZIP, _OLD_EXCEL = b"\x1f\x8b", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}


class Input:
    def __init__(self, name: str, size: int, open_raw: Callable[[], IO[bytes]]) -> None:
        self.name, self._size, self._open_raw = name, max(1, size), open_raw
        self._raw: IO[bytes] | None = None

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            with self._open_raw() as self._raw:
                is_gzip = self._raw.read(2) == _GZIP
                self._raw.seek(0)
                yield io.BufferedReader(gzip.GzipFile(fileobj=self._raw)) if is_gzip else self._raw
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise EarlybellError(f"{self.name} is a damaged gzip file: {error}") from None
        except (zipfile.BadZipFile, NotImplementedError) as error:
            raise EarlybellError(f"{self.name} is a damaged zip: {error}") from None

    def head(self, size: int) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def whole(self, limit: int) -> bytes:
        pieces, size = [], 0
        with self.open() as stream:
            while piece := stream.read(1 << 24):
                pieces.append(piece)
                if (size := size + len(piece)) > limit:
                    raise EarlybellError(
                        f"{self.name} is larger than {limit:,} bytes. "
                        "JSON Lines and CSV files may be of any size."
                    )
        return b"".join(pieces)

    def progress(self) -> float:
        return self._raw.tell() / self._size if self._raw and not self._raw.closed else 1.0

    @property
    def is_workbook(self) -> bool:
        return self.head(4) in (_ZIP, _OLD_EXCEL)


def must_exist(path: Path) -> None:
    if not path.exists():
        hint = " Standard input is not read: save it as a file." * (str(path) == "-")
        raise EarlybellError(f"{path} does not exist.{hint}")


def folders_in(path: Path) -> list[list[Input]]:
    """The files at a path, with those of one folder together."""
    must_exist(path)
    if path.is_dir():
        shown = sorted(each for each in path.iterdir() if not is_hidden(each.name))
        boxes = [
            each for each in shown if is_box(each) and not (each.is_dir() and each.is_symlink())
        ]
        files = [_file(each) for each in shown if each.is_file() and each not in boxes]
        return [files, *(folder for box in boxes for folder in folders_in(box))]
    if not is_box(path):
        return [[_file(path)]]
    archive = zipfile.ZipFile(path)
    folders: dict[PurePosixPath, list[Input]] = {}
    for entry in archive.infolist():
        member = PurePosixPath(entry.filename)
        if entry.flag_bits & 1:
            raise EarlybellError(f"{path} has a password. Unpack it first.")
        if not entry.is_dir() and not any(map(is_hidden, member.parts)):
            file = Input(member.name, entry.file_size, partial(archive.open, entry))
            folders.setdefault(member.parent, []).append(file)
    return list(folders.values())


def is_box(path: Path) -> bool:
    """A folder, or a zip that is not a workbook."""
    if not path.is_file() or not zipfile.is_zipfile(path):
        return path.is_dir()
    try:
        with zipfile.ZipFile(path) as archive:
            return _WORKBOOK_PARTS.isdisjoint(archive.namelist())
    except zipfile.BadZipFile as error:
        raise EarlybellError(f"{path} is a damaged zip: {error}") from None


def is_hidden(name: str) -> bool:
    return name.startswith((".", "~$", "__MACOSX"))


def _file(path: Path) -> Input:
    if path.is_file():
        return Input(path.name, path.stat().st_size, lambda: path.open("rb"))
    # A pipe can be read only once, and telling its format is a reading.
    copy = NamedTemporaryFile(prefix="earlybell-")  # noqa: SIM115 - deleted with the Input
    with path.open("rb") as pipe:
        shutil.copyfileobj(pipe, copy)
    copy.flush()
    return Input(path.name, copy.tell(), lambda: Path(copy.name).open("rb"))
