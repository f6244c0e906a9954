"""Reads a request's body into a translation, item by item."""

import codecs
from email import message_from_bytes
from itertools import islice

from earlybell.events import UNREADABLE, why_unreadable
from earlybell.producers.chunks import Skip
from earlybell.producers.formats import xapi
from earlybell.producers.formats.items import Reader, parse, read_item, unpack
from earlybell.producers.formats.translation import Translation
from earlybell.producers.parsing.ids import text_of
from earlybell.web.gateway.refusal import Refusal

MAX_ITEMS = 100_000
NO_ID = "00000000-0000-4000-8000-000000000000"  # Answered for a statement that is not an object.


def items_in(body: bytes, allow_lines: bool = False) -> list[bytes]:
    body = body.removeprefix(codecs.BOM_UTF8)
    try:
        items = list(islice(unpack(body), MAX_ITEMS + 1))
    except UNREADABLE as error:
        items = [line for line in body.split(b"\n", 2 * MAX_ITEMS) if line.strip()]
        if not (allow_lines and len(items) > 1 and any(map(_is_a_line, items[:100]))):
            raise Refusal(400, f"The body is not JSON: {why_unreadable(error)}.") from None
    if len(items) > MAX_ITEMS:
        raise Refusal(413, f"More than {MAX_ITEMS:,} items in one request.")
    return items


def _is_a_line(line: bytes) -> bool:
    return line.startswith(b"{") and line.rstrip().endswith(b"}")


def read_items(
    body: bytes, place: str, reader: Reader, allow_lines: bool, out: Translation
) -> None:
    for number, text in enumerate(items_in(body, allow_lines), start=1):
        read_item(text, f"{place}:{number}", out, reader)


def read_statements(body: bytes, put_id: str | None, out: Translation) -> list[str]:
    """The id of each, whether it was used, skipped or kept aside."""
    items, ids = items_in(body), []
    if body.lstrip()[:1] not in (b"{", b"[", codecs.BOM_UTF8[:1]) or (put_id and len(items) != 1):
        raise Refusal(400, "PUT takes one statement; POST takes one, or an array of them.")
    for text in items:
        ids.append(put_id or NO_ID)
        try:
            statement = parse(text)
            if put_id and text_of(statement.get("id") or put_id).lower() != put_id.lower():
                raise Refusal(400, "The statement's id is not the statementId.")
            ids[-1] = put_id or xapi.statement_id(statement, out)
            xapi.read_statement(statement, ids[-1], out)
        except (Skip, ValueError) as problem:
            out.set_aside(problem, f"xapi:{ids[-1][:64]}", text)
    return ids


def first_part(body: bytes, content_type: str) -> bytes:
    """Statements that have attachments come as the first of several parts."""
    message = message_from_bytes(f"Content-Type: {content_type}\r\n\r\n".encode("latin-1") + body)
    first = next((part for part in message.walk() if not part.is_multipart()), message)
    content = first.get_payload(decode=True)
    return content if isinstance(content, bytes) else b""
