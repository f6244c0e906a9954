"""All that is held on a person, as plain values."""

import math
from datetime import date
from typing import Any

import msgspec
import numpy as np
from sqlalchemy import Connection, Table, select

from earlybell.days import Days, iso
from earlybell.models.inputs import BANDS, TRAITS
from earlybell.privacy.person import BY_ALERT, BY_STUDENT, Person, find_person
from earlybell.store.engine.database import Database
from earlybell.store.intake import privacy as intake_privacy
from earlybell.store.schema.core import cases, outbox, standings, withheld
from earlybell.store.schema.people import course_titles
from earlybell.store.state.blobs import score_fields, unpack_scores
from earlybell.store.state.checkpoints import Checkpoints
from earlybell.streams.core.blame import describe, is_a_courses_fault
from earlybell.streams.core.course import Course
from earlybell.streams.core.history.entries import COUNT_BITS, ROW_SHIFT, parts
from earlybell.streams.core.history.fact_codes import attendance_fields
from earlybell.streams.core.history.facts import IN_POINTS, OF_ASSESSMENTS, ROLES, Kind
from earlybell.streams.core.history.history import History
from earlybell.streams.core.history.openings import KEY_SHIFT, rows_of

_INSTANTS = {"time", "closed", "contacted", "due", "worsened", "shown", "lapsed", "taken"}
_DAYS = {"day", "last_active", "as_of", "snoozed_until", "next_due"}


def export_person(database: Database, student: str) -> dict[str, Any]:
    """Empty, but for `ids`, if nothing is held."""
    days, checkpoints = Days(database.timezone()), Checkpoints(database)
    with database.reading() as connection:
        person = find_person(connection, student)
        held: dict[str, list[dict[str, Any]]] = {
            table.name: _rows(connection, table, person)
            for table in (standings, cases, *BY_STUDENT, outbox, withheld, *BY_ALERT)
        }
        titles = {row.course: row.title for row in connection.execute(select(course_titles))}
        held |= intake_privacy.held_on(connection, person.ids)
        held["rejected_input"] = [
            kept._asdict() | {"text": kept.text.decode(errors="backslashreplace")}
            for kept in person.rejected_input(connection)
        ]
    held = {name: [_readable(row, days) for row in rows] for name, rows in held.items()}
    held["courses"] = []
    for name in person.courses(checkpoints):
        try:
            own = _course(Course(name, days, checkpoints).history, checkpoints, person)
        except Exception as error:
            if not is_a_courses_fault(error):
                raise
            own = {"course": name, "not_included": describe(error)}
        held["courses"].append(own | ({"title": titles[name]} if name in titles else {}))
    return {"ids": sorted(person.ids)} | {name: rows for name, rows in held.items() if rows}


def _rows(connection: Connection, table: Table, person: Person) -> list[dict[str, Any]]:
    return [row._asdict() for row in connection.execute(select(table).where(person.rows_in(table)))]


def _readable(row: dict[str, Any], days: Days) -> dict[str, Any]:
    for name, value in row.items():
        if value is not None and name in _INSTANTS:
            row[name] = days.moment(int(value)).isoformat()
        elif value is not None and name in _DAYS:
            row[name] = iso(value)
        elif value is not None and name == "reasons":
            row[name] = msgspec.json.decode(value)
    return row


def _course(history: History, checkpoints: Checkpoints, person: Person) -> dict[str, Any]:
    rows = [history.students[id_] for id_ in person.ids if id_ in history.students]
    activity = []
    for day, (cells, counts) in sorted(history.ledger.clicks_by_day(), key=lambda each: each[0]):
        own = np.isin(cells >> ROW_SHIFT - COUNT_BITS, rows)
        for cell, count in zip(cells[own].tolist(), counts[own].tolist(), strict=True):
            _, channel, feed, _ = parts(cell << COUNT_BITS)
            activity.append({"day": iso(day), "channel": channel, "feed": feed, "count": count})
    opened = {
        (day, key)
        for day, openings in history.ledger.openings_by_day()
        for key in (openings[np.isin(rows_of(openings), rows)] >> KEY_SHIFT).tolist()
    }
    facts = sorted(
        (time, Kind(kind), item, value)
        for kind, found in history.facts.unmerged().items()
        for own in [found.take(np.isin(found.rows, rows))]
        for time, item, value in zip(own.times, own.items, own.values.tolist(), strict=True)
        if (kind, value) != (Kind.MARKED, IN_POINTS)  # The raw mark is a fact of its own.
    )
    scores = [
        {"day": iso(day), **score_fields(record, 6), "model": model}
        for _, day, model, blob in checkpoints.scores(history.name)
        for closed in [unpack_scores(blob)]
        for record in closed[np.isin(closed["row"], rows)].tolist()
    ]
    work = {item for _, kind, item, _ in facts if kind in OF_ASSESSMENTS}
    titled = sorted(work.intersection(history.facts.all_of(Kind.TITLE).items.tolist()))
    return {
        "course": history.name,
        "assessment_titles": {history.labels.names[item]: history.title(item) for item in titled},
        "activity": activity,
        "opened": [{"day": iso(day), "resource_hash": key} for day, key in sorted(opened)],
        "facts": [
            _readable({"time": time, "fact": kind.name.lower()}, history.days)
            | _particulars(history, kind, item, value)
            for time, kind, item, value in facts
        ],
        "scores": scores,
    }


def _particulars(history: History, kind: Kind, item: int, value: float) -> dict[str, Any]:
    labels, number = history.labels.names, value if math.isfinite(value) else None
    match kind:
        case Kind.ON_LEAVE:
            return {"end": date.fromordinal(int(value)).isoformat()}
        case Kind.OUTCOME:
            return {"passed": bool(item), "band": BANDS[item], "score": number}
        case Kind.SUBMITTED:
            return {"assessment": labels[item]}
        case Kind.ATTENDANCE:
            said = attendance_fields(labels[item], value, history.days)
            return said | {"held": said["held"].isoformat()}
        case Kind.ENROLLED if item or value:
            return {"role": ROLES[item], "undated": bool(value)}
        case Kind.STAFF if item:
            return {"unconfirmed": True}
        case Kind.MARKED if number is None:
            return {"assessment": labels[item], "withheld": True}
        case Kind.MARKED | Kind.UNCONFIRMED_SCORE:
            return {"assessment": labels[item], "score": number}
        case Kind.POINTS | Kind.UNCONFIRMED_POINTS:
            return {"assessment": labels[item], "points": number}
        case Kind.TOTAL:
            return {"points" if item else "score": number}
        case Kind.DATE_ONLY:
            return _readable({"assessment": labels[item], "due": number}, history.days)
        case Kind.OWN_DUE:
            own = {"assessment": labels[item], "due": number, "exempt": value == math.inf}
            return _readable(own, history.days)
        case Kind.TRAIT:
            return {"name": TRAITS[item], "value": number}
        case Kind.ATTRIBUTE:
            return {"name": labels[item], "value": labels[int(value)]}
    return {}
