"""Reads earlybell's own events: JSON Lines, plain or gzipped."""

import codecs
import gzip
import io
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from xxhash import xxh3_64_intdigest

from earlybell.errors import EarlybellError
from earlybell.events import (
    UNREADABLE,
    AnyEvent,
    Rejection,
    decoder,
    encoder,
    why_unreadable,
    why_untimely,
)
from earlybell.log.messages import FILE_SOURCE
from earlybell.producers.reading import CHUNK_EVENTS, OTHER_COURSE, Chunk, ReadOptions

MAX_LINE_BYTES = 262_144
_NO_ID = "-"
_NAMES = ("id", "course", "student", "assessment", "resource")


class LineParser:
    """Parses the lines of one file, and gives an id to those without."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._repeats: Counter[int] = Counter()

    def parse(self, line: bytes) -> AnyEvent:
        """The line's event, or a ValueError that says what is wrong with it."""
        try:
            try:
                event = decoder.decode(line)
            except msgspec.ValidationError:
                event = self._parse_loosely(msgspec.json.decode(line, type=dict[str, Any]))
        except UNREADABLE as error:
            raise ValueError(why_unreadable(error)) from None
        if reason := why_untimely(event, self._options.now):
            raise ValueError(reason)
        return event

    def _parse_loosely(self, written: dict[str, Any]) -> AnyEvent:
        """Accept what has one meaning: any letter case, numeric ids, numbers in quotes, nulls."""
        fields = {name.lower(): value for name, value in written.items() if value not in (None, "")}
        fields |= {name: str(fields[name]) for name in _NAMES if type(fields.get(name)) is int}
        if isinstance(fields.get("type"), str):
            fields["type"] = fields["type"].lower()
        if len(self._options.courses) == 1:
            fields.setdefault("course", self._options.courses[0])
        event: AnyEvent = msgspec.convert({"id": _NO_ID} | fields, AnyEvent, strict=False)
        if "id" not in fields:
            content = xxh3_64_intdigest(encoder.encode(event))
            self._repeats[content] += 1
            event.id = f"{content:016x}-{self._repeats[content]}"
        return event


def read_jsonl(path: Path, options: ReadOptions) -> Iterator[Chunk]:
    parser, chunk, size = LineParser(options), Chunk(), max(1, path.stat().st_size)
    with path.open("rb") as file:
        for number, line in enumerate(_lines(path, file), start=1):
            if line.isspace() or not line:
                continue
            try:
                if len(line) > MAX_LINE_BYTES:
                    raise ValueError(f"the line is longer than {MAX_LINE_BYTES:,} bytes")
                event = parser.parse(line)
            except ValueError as error:
                place = f"{path.name}:{number}"
                chunk.rejections.append(Rejection(FILE_SOURCE, place, str(error), line.rstrip()))
            else:
                if options.courses and event.course not in options.courses:
                    chunk.skipped[OTHER_COURSE] += 1
                else:
                    chunk.events.append(event)
            if len(chunk.events) + len(chunk.rejections) >= CHUNK_EVENTS:
                chunk.progress = file.tell() / size if file.seekable() else 0.0
                yield chunk
                chunk = Chunk()
    chunk.progress = 1.0
    yield chunk


def _lines(path: Path, file: io.BufferedReader) -> Iterator[bytes]:
    """Lines, with any that is too long cut just past the limit."""
    stream = (
        io.BufferedReader(gzip.GzipFile(fileobj=file)) if file.peek(2)[:2] == b"\x1f\x8b" else file
    )
    try:
        head = stream.peek(4096)
        _refuse_other_formats(path, head.removeprefix(codecs.BOM_UTF8))
        if head.startswith(codecs.BOM_UTF8):
            stream.read(len(codecs.BOM_UTF8))
        while line := stream.readline(MAX_LINE_BYTES + 1):
            yield line
            while len(line) > MAX_LINE_BYTES and not line.endswith(b"\n"):
                line = stream.readline(MAX_LINE_BYTES + 1)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise EarlybellError(f"{path} is a damaged gzip file: {error}") from None


def _refuse_other_formats(path: Path, head: bytes) -> None:
    """One message for a file of the wrong kind, rather than a rejection for each line."""
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise EarlybellError(f"{path} is UTF-16 text. Save it as UTF-8.")
    lines = [line.strip() for line in head.splitlines() if line.strip()]
    if lines and not any(line.startswith(b"{") and len(line) > 1 for line in lines):
        raise EarlybellError(
            f"{path} is not a format that earlybell reads. Give JSON Lines (one event object on "
            "each line), or the folder or zip that holds OULAD's files."
        )
