"""Says whose access files have changed, and what access waits for the operator."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection, insert, select

from earlybell.days import DAY_SECONDS, Days, iso
from earlybell.store.engine.database import read_meta
from earlybell.store.people.grants import Grant, read_origins
from earlybell.store.people.unconfirmed import waiting_for_confirmation
from earlybell.store.schema.people import access_changes
from earlybell.words import plural

RECENT_DAYS = 7
CHANGE_FIELDS = "time", "files", "tutor", "change"
_MOST_SHOWN = 20
_ALL_CHANGES = "`earlybell accounts changes` lists all."


class Change(NamedTuple):
    tutor: str
    words: str


def changes_between(before: set[Grant], after: set[Grant]) -> list[Change]:
    changes = []
    for verb, grants in ("loses", before - after), ("gains", after - before):
        counts = Counter((each.tutor, each.course, bool(each.student)) for each in grants)
        for (tutor, course, has_students), count in sorted(counts.items()):
            if not course:
                what = plural(count, "personal tutee")
            elif has_students:
                what = f"{plural(count, 'student')} in {course}"
            else:
                what = f"the whole of course {course}"
            changes.append(Change(tutor, f"{verb} {what}"))
    return changes


def record_changes(
    connection: Connection, changes: list[Change], paths: Sequence[Path | str], now: float
) -> list[str]:
    """Returns what to tell the operator."""
    by_tutor = defaultdict(list)
    for tutor, words in changes:
        by_tutor[tutor].append(words)
    files = _some([*dict.fromkeys(Path(each).name for each in paths)], 5)
    rows = [
        {"time": now, "files": files, "tutor": tutor, "change": "; ".join(words)}
        for tutor, words in sorted(by_tutor.items())
    ]
    if rows:
        connection.execute(insert(access_changes), rows)
    return _shown([f"Access: {row['tutor']} {row['change']}." for row in rows])


def access_findings(connection: Connection, days: Days, now: float) -> list[str]:
    """For `status`: what waits for the operator, and what files have changed lately."""
    findings = []
    logins, sources = waiting_for_confirmation(connection)
    if logins or sources:
        names = _some([*logins, *(f"source {name}" for name in sources)], _MOST_SHOWN)
        findings.append(
            f"Since the restore, these are off until `earlybell accounts confirm`: {names}."
        )
    if tutors := sorted({own.grant.tutor for own in read_origins(connection, certain=False)}):
        findings.append(
            "An earlier release may have given these tutors more than a roster's `tutor` column "
            f"meant: {_some(tutors, _MOST_SHOWN)}. Ingest the rosters again, or check each with "
            "`earlybell accounts show`, then `accounts withdraw` or `accounts confirm`."
        )
    own = access_changes.c
    recent = select(access_changes).where(own.time > now - RECENT_DAYS * DAY_SECONDS)
    return findings + _shown(
        [
            f"Access changed on {iso(days.of(row.time))} by {row.files}: {row.tutor} {row.change}."
            for row in connection.execute(recent.order_by(own.time.desc(), own.id))
        ]
    )


def list_changes(connection: Connection) -> list[dict[str, str]]:
    days, own = Days(read_meta(connection, "timezone") or "UTC"), access_changes.c
    return [
        row._asdict() | {"time": days.moment(int(row.time)).isoformat()}
        for row in connection.execute(
            select(*(own[name] for name in CHANGE_FIELDS)).order_by(own.time.desc(), own.id)
        )
    ]


def _some(names: list[str], most: int) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def _shown(lines: list[str]) -> list[str]:
    more = len(lines) - _MOST_SHOWN
    return lines[:_MOST_SHOWN] + [f"{more:,} more changes of access. {_ALL_CHANGES}"] * (more > 0)
