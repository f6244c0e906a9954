"""Reads JSON of any format that we know, item by item. Files and HTTP share this."""

import re
from collections.abc import Callable, Iterator
from datetime import date
from typing import Any, get_args

import msgspec

from earlybell.events import (
    INTERNAL,
    UNREADABLE,
    AnyEvent,
    decoder,
    encoder,
    why_unreadable,
    why_untimely,
)
from earlybell.producers.chunks import Skip
from earlybell.producers.formats import caliper, openedx, xapi
from earlybell.producers.formats.canvas import live_events
from earlybell.producers.formats.moodle import log_table
from earlybell.producers.formats.translation import Translation, part
from earlybell.producers.parsing.ids import digest

MAX_DEPTH = 100
OWN_TYPES = {kind.__struct_config__.tag: kind for kind in get_args(AnyEvent)}
_NO_ID = "-"
_NAMES = ("id", "course", "student", "assessment", "resource")
_ENVELOPES = ("statements", "data")
BATCH = re.compile(rb'"(?:statements|data)"\s{0,9}:\s{0,99}\[')  # It may hold an envelope.

Json = dict[str, Any]
Reader = Callable[[Json, Translation], None]
_decode = msgspec.json.Decoder().decode
_decode_list = msgspec.json.Decoder(list[msgspec.Raw]).decode
_decode_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def unpack(document: bytes, depth: int = 0) -> Iterator[bytes]:
    """The items of an array or an envelope, unread, so that a bad one spoils no other."""
    start = document[:64].lstrip()[:1] or document.lstrip()[:1]
    if start == b"[" and depth < 3:
        has_envelopes = bool(BATCH.search(document))
        for item in map(bytes, _decode_list(document)):
            if has_envelopes or item[:1] == b"[":
                yield from unpack(item, depth + 1)
            else:
                yield item
        return
    fields = _decode_fields(document) if start == b"{" else {}
    if depth == 0 and not fields:
        _decode(document)
    for name in _ENVELOPES:
        is_list = name in fields and memoryview(fields[name])[0] == ord("[")
        if is_list and not ("name" in fields or "type" in fields):
            yield from map(bytes, _decode_list(fields[name]))
            return
    yield document


def parse(text: bytes) -> Json:
    try:
        item = _decode(text)
    except UNREADABLE as error:
        raise ValueError(why_unreadable(error)) from None
    if type(item) is not dict:
        raise ValueError("it is not a JSON object")
    if text.count(b"{") + text.count(b"[") > MAX_DEPTH and _is_too_deep(item):
        raise ValueError(f"nested too deeply: more than {MAX_DEPTH} levels")
    return item


def read_item(text: bytes, place: str, out: Translation, reader: Reader | None = None) -> None:
    """Add an item's events, or the reason why it has none."""
    try:
        item = parse(text)
        (reader or reader_of(item))(item, out)
    except (Skip, ValueError) as problem:
        out.set_aside(problem, place, text)


def reader_of(item: Json) -> Reader:
    if "verb" in item or "verb" in part(item, "statement"):
        return read_statement
    if "eventTime" in item or "@context" in item or ("action" in item and "actor" in item):
        return caliper.read_event
    if "body" in item and ("metadata" in item or "attributes" in item):
        return live_events.read_live_event
    if "eventname" in item:
        return log_table.read_row
    if "type" not in item and (
        "event_type" in item or "username" in item or ("name" in item and "timestamp" in item)
    ):
        return openedx.read_tracking_event
    if "actor" in item:
        return read_statement
    if str(item.get("id")).startswith(("http", "urn:")) and str(item.get("type"))[:1].isupper():
        return read_own_event if "time" in item else caliper.read_event
    return read_own_event


def read_statement(item: Json, out: Translation) -> None:
    statement = part(item, "statement") or item  # Some stores wrap each one in their export.
    xapi.read_statement(statement, xapi.statement_id(statement, out), out)


def read_own_event(written: Json, out: Translation) -> None:
    """Accepts what has one meaning: any letter case, numeric ids, numbers in quotes, nulls."""
    fields = {name.lower(): value for name, value in written.items() if value not in (None, "")}
    fields |= {name: str(fields[name]) for name in _NAMES if type(fields.get(name)) is int}
    if "due" in fields and re.fullmatch(r"\d{4}-\d\d-\d\d", str(fields["due"])):
        fields["due"] = out.options.deadline_on(date.fromisoformat(fields["due"]))
    if isinstance(fields.get("type"), str):
        fields["type"] = fields["type"].lower()
    if out.prefix:
        fields |= _prefixed(fields, out.prefix)
    if out.options.only_course and fields.get("type") not in ("void", "alias", "forget"):
        fields.setdefault("course", out.options.only_course)
    # msgspec works out a union afresh for each call, which costs more than all the rest.
    kind = OWN_TYPES.get(str(fields.get("type")), AnyEvent)
    _refuse_internal(kind, out)
    try:
        event: AnyEvent = msgspec.convert({"id": _NO_ID} | fields, kind, strict=False)
    except msgspec.ValidationError as error:
        raise ValueError(why_unreadable(error)) from None
    if "id" not in fields:
        event.id = out.numbered(digest(encoder.encode(event).decode()))
    _accept(event, out)


def read_exact_event(text: bytes, out: Translation) -> bool:
    """The fast way for our own events. False if the text needs `read_item`."""
    if out.prefix:
        return False
    try:
        _accept(decoder.decode(text), out)
    except (ValueError, RecursionError):
        return False
    return True


def _prefixed(fields: Json, prefix: str) -> Json:
    """The ids of people and courses. A value of the wrong type is left to be refused."""

    def with_prefix(value: object) -> object:
        return prefix + value if type(value) is str and value else value

    named = ("course", "came_as", "student", "name")
    found = {name: with_prefix(fields[name]) for name in named if name in fields}
    if type(fields.get("ids")) is list:
        found["ids"] = [*map(with_prefix, fields["ids"])]
    return found


def _accept(event: AnyEvent, out: Translation) -> None:
    if reason := why_untimely(event, out.options.now):
        raise ValueError(reason)
    _refuse_internal(type(event), out)
    out.chunk.events.append(event)


def _refuse_internal(kind: object, out: Translation) -> None:
    if not out.is_file and kind in INTERNAL:
        raise ValueError("only earlybell itself may write this type of event")


def _is_too_deep(item: object) -> bool:
    level = [item]
    for _ in range(MAX_DEPTH):
        inside = (each.values() if type(each) is dict else each for each in level)
        level = [each for own in inside for each in own if type(each) in (dict, list)]  # type: ignore[attr-defined]
    return bool(level)
