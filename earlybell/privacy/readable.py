"""An export as tables in plain words, addressed to the student. Nothing in it is left out."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, datetime
from typing import Any, NamedTuple

from earlybell.days import Days
from earlybell.privacy.remembered import remembered_in_words
from earlybell.privacy.wording import ACTIONS, COURSE_PARTS, FACTS, HEADINGS, PARTS, Part

Record = dict[str, Any]
_MOMENTS = {"time", "closed", "contacted", "due", "worsened", "shown", "lapsed", "taken", "held"}
_DAYS = {"day", "last_active", "as_of", "snoozed_until", "next_due", "end"}
_SHARES = {"score", "attendance", "next_deadline"}
_SCORES = {"risk", "disengaging"}
_MOST_COLUMNS = 8
_LAST_STAND_IN_YEAR = 2000  # Readers date this early what has no date.


class Cell(NamedTuple):
    text: str
    place: float | str | None  # What it is sorted by.


class Section(NamedTuple):
    title: str
    about: str
    headings: list[str]
    rows: list[list[Cell]]


class Chapter(NamedTuple):
    title: str
    sections: list[Section]
    problem: str = ""


def chapters_of(held: Record, days: Days) -> Iterator[Chapter]:
    cases = sorted(held.get("cases", ()), key=lambda case: case["time"])
    numbers = {case["id"]: number for number, case in enumerate(cases, 1)}

    def in_words(name: str) -> list[Record]:
        rows = cases if name == "cases" else held[name]
        reword: dict[str, Callable[[Any], Record]] = {
            "ids": lambda id_: {"student": id_},
            "cases": lambda row: {"alert": row["id"], **row, "kind": _spaced(row["kind"])},
            "steps": _with_its_action,
            "referral_news": _with_its_action,
            "remembered": lambda row: remembered_in_words(row, days),
            "held_events": lambda row: row | {"event": _fields_of(row["event"])},
        }
        own = map(reword.get(name, dict), rows)
        return [
            row | {"alert": numbers[row["alert"]]} if row.get("alert") in numbers else row
            for row in own
        ]

    parts = PARTS | {
        name: Part("Records of the system", _spaced(name), "")
        for name in held.keys() - {*PARTS, "courses"}
    }
    chapters: dict[str, list[Section]] = {}
    for name, part in parts.items():
        if name in held:
            chapters.setdefault(part.chapter, []).extend(_sections(part, in_words(name)))
    *first, last = [Chapter(*each) for each in chapters.items()]
    courses = list(map(_course, held.get("courses", ())))
    yield from (*first, *courses, last) if first else (last, *courses)


def _course(held: Record) -> Chapter:
    name, titles = held["course"], held.get("assessment_titles", {})
    title = f"{held['title']} ({name})" if "title" in held else f"Course {name}"
    if "not_included" in held:
        return Chapter(title, [], f"This course could not be read. {held['not_included']}")
    rows = held | {"facts": [_fact(fact, titles) for fact in held["facts"]]}
    parts = COURSE_PARTS | {
        name: Part("", _spaced(name), "")
        for name in held.keys() - {*COURSE_PARTS, "course", "title", "assessment_titles"}
    }
    own = (_sections(part, rows[name]) for name, part in parts.items() if rows[name])
    return Chapter(title, [section for each in own for section in each])


def _with_its_action(row: Record) -> Record:
    return row | {"action": ACTIONS.get(row["action"], row["action"])}


def _fact(fact: Record, titles: dict[str, str]) -> Record:
    details = {name: value for name, value in fact.items() if name not in ("time", "fact")}
    if (id_ := details.get("assessment")) in titles:
        details["assessment"] = f"{titles[id_]} ({id_})"
    if "name" in details:
        said = [f"{_spaced(details['name'])}: {_cell('', details['value']).text}"]
    else:
        texts = ((name, _cell(name, value).text) for name, value in details.items())
        said = [f"{HEADINGS.get(name, _spaced(name))}: {text}" for name, text in texts if text]
    what = FACTS.get(fact["fact"], _spaced(fact["fact"]))
    return {"time": fact["time"], "fact": what, "details": said}


def _sections(part: Part, rows: list[Record]) -> Iterator[Section]:
    """One table or, if that would be too wide to read, one for each row."""
    names = dict.fromkeys(name for row in rows for name in row)
    columns = {
        part.headings.get(name) or HEADINGS.get(name, _spaced(name)): cells
        for name in sorted(names, key=lambda name: name == "id")
        for cells in [[_cell(name, row.get(name)) for row in rows]]
        if any(each.text for each in cells)
    }
    table = [list(cells) for cells in zip(*columns.values(), strict=True)]
    if len(columns) <= _MOST_COLUMNS:
        yield Section(part.title, part.about, list(columns), table)
        return
    for at, cells in enumerate(table):
        pairs = zip(columns, cells, strict=True)
        lines = [[Cell(name, name), Cell(own.text, own.text)] for name, own in pairs if own.text]
        title = f"{part.title}: {cells[0].text}"
        yield Section(title, "" if at else part.about, ["What", "Value"], lines)


def _cell(name: str, value: Any) -> Cell:
    if value is None or value == "":
        return Cell("", None)
    if isinstance(value, bool):
        return Cell("Yes" if value else "No", value)
    if isinstance(value, dict | list):
        text = "\n".join(map(str, value.values() if isinstance(value, dict) else value))
        return Cell(text, text)
    if name in _MOMENTS:
        moment = datetime.fromisoformat(value)
        if moment.year <= _LAST_STAND_IN_YEAR:
            return Cell("No date", 0)
        return Cell(f"{moment.day} {moment:%b %Y, %H:%M}", moment.timestamp())
    if name in _DAYS:
        day = date.fromisoformat(value)
        return Cell(f"{day.day} {day:%b %Y}", day.toordinal())
    if isinstance(value, float):
        text = (
            f"{value * 100:.4g}%"
            if name in _SHARES
            else f"{value:.3f}"
            if name in _SCORES
            else f"{value:g}"
        )
        return Cell(text, value)
    return Cell(str(value), value)


def _fields_of(event: str) -> list[str]:
    with suppress(ValueError, AttributeError):
        return [f"{_spaced(name)}: {value}" for name, value in json.loads(event).items()]
    return [event]


def _spaced(name: str) -> str:
    return name[:1].upper() + name[1:].replace("_", " ")
