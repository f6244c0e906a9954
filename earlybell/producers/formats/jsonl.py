"""Reads files of JSON: an item on each line, or one document."""

import codecs
import io
import re
from collections.abc import Iterator

from earlybell.errors import EarlybellError
from earlybell.events import UNREADABLE, why_unreadable
from earlybell.producers.chunks import Chunk, ReadOptions
from earlybell.producers.formats.items import BATCH, read_exact_event, read_item, unpack
from earlybell.producers.formats.translation import Translation
from earlybell.producers.parsing.inputs import Input

MAX_LINE_BYTES = 262_144
MAX_DOCUMENT_BYTES = 1_000_000_000
_HEAD_BYTES = 2 * MAX_LINE_BYTES
_OPENING = re.compile(rb'\s*(?:\{\s*["}\'\w]|\[\s*[{\[\]])')
_WHOLE_LINE = re.compile(
    rb'(?:^\[?|^[^\s"{}][^\n"{}]{0,200} )\{ ?"[^\n]*\}\]?[ \t\r]*$', re.MULTILINE
)


def is_json(file: Input) -> bool:
    head = _head(file)
    has_items = _OPENING.match(head) or _WHOLE_LINE.search(head)
    return bool(has_items) or not re.sub(rb"(?m)^#.*", b"", head).strip()


def read_json(file: Input, options: ReadOptions) -> Iterator[Chunk]:
    out, are_own = Translation(options), True
    if not file.head(_HEAD_BYTES).strip():
        out.chunk.notes.append(f"{file.name} is empty.")
    for number, text in _document(file) or _lines(file, out):
        if not (are_own and read_exact_event(text, out)):
            read_item(text, f"{file.name}:{number}", out)
            are_own = b'"course"' in text
        if out.is_full:
            yield out.take(file.progress())
    yield out.take()


def _head(file: Input) -> bytes:
    return file.head(_HEAD_BYTES).removeprefix(codecs.BOM_UTF8).replace(b"\r", b"\n")


def _document(file: Input) -> list[tuple[str, bytes]] | None:
    """None if the file is to be read by lines."""
    head = _head(file).strip()
    first = head.partition(b"\n")[0]
    has_lines = bool(_WHOLE_LINE.search(head))
    if not _OPENING.match(head) or (has_lines and first.startswith(b'{"') and first != head):
        return None
    text = file.whole(MAX_DOCUMENT_BYTES).removeprefix(codecs.BOM_UTF8)
    is_one_line = b"\n" not in text.strip()
    if is_one_line and first.startswith(b"{") and not BATCH.search(first):
        return None
    # Objects that are laid out over several lines may follow one another.
    documents = [text] if text.lstrip()[:1] == b"[" else re.split(rb"(?<=\n\})\s*(?=\{)", text)
    try:
        items = [item for document in documents for item in unpack(document)]
    except UNREADABLE as error:
        if has_lines or re.match(rb"\{[^\r\n]{4}", first):
            return None
        raise EarlybellError(f"{file.name} is not valid JSON: {why_unreadable(error)}.") from None
    return [(f"item {number}", item) for number, item in enumerate(items, start=1)] or None


def _lines(file: Input, out: Translation) -> Iterator[tuple[int, bytes]]:
    with file.open() as stream:
        # Latin-1 leaves the bytes as they are, and the wrapper knows every line ending.
        read_line, number = io.TextIOWrapper(stream, "latin-1").readline, 0
        while line := read_line(MAX_LINE_BYTES + 1).encode("latin-1"):
            number += 1
            if len(line) > MAX_LINE_BYTES:
                problem = ValueError(f"the line is longer than {MAX_LINE_BYTES:,} bytes")
                out.set_aside(problem, f"{file.name}:{number}", line.rstrip())
                while line and not line.endswith(b"\n"):
                    line = read_line(MAX_LINE_BYTES + 1).encode("latin-1")
            elif line[:1] == b"{" and not BATCH.search(line):
                yield number, line.rstrip()
            else:
                yield from ((number, item) for item in _items_on(line))


def _items_on(line: bytes) -> list[bytes]:
    """A line that is not plainly one item: a comment, a batch, or one behind a logger's prefix."""
    line = line.removeprefix(codecs.BOM_UTF8).strip()
    if line in (b"", b"[", b"]") or line.startswith(b"#"):
        return []
    try:
        return list(unpack(line if _OPENING.match(line) else line[max(0, line.find(b'{"')) :]))
    except UNREADABLE:
        return [line]
