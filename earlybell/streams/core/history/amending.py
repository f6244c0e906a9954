"""The few things that change a course's past: voids, erasure, and joining or parting courses."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

import msgspec
import numpy as np

from earlybell.days import DAY_SECONDS
from earlybell.events import Activity, AnyEvent
from earlybell.identities import ANY_SOURCE, event_key, id_for_key
from earlybell.streams.core.history.entries import NOT_A_CLICK, ROW_SHIFT, parts
from earlybell.streams.core.history.fact_codes import Fact, event_of
from earlybell.streams.core.history.facts import OF_ASSESSMENTS, TAG_SHIFT, WHOLE_CLASS, Kind
from earlybell.streams.core.history.history import History
from earlybell.streams.core.history.ledger import LedgerDay, Origin

_TWO_LABELS = (Kind.ATTRIBUTE, Kind.TITLE)
_NAME_LABELS = (*OF_ASSESSMENTS, Kind.ATTRIBUTE, Kind.ATTENDANCE)


def void(history: History, days: Iterable[int], voided: Mapping[str, np.ndarray]) -> None:
    """Take back events that lie in these days. `voided` has their keys, by whose they may be."""

    def is_voided(ledger_day: LedgerDay) -> np.ndarray:
        keys, found = ledger_day.records()["key"], np.zeros(ledger_day.size, bool)
        for source, own in voided.items():
            is_theirs = ledger_day.came_by(lambda origin: source in (ANY_SOURCE, origin.source))  # noqa: B023
            found |= is_theirs & np.isin(keys, own)
        return found

    _remove(history, map(history.ledger.day, days), is_voided)


def remove_under(history: History, ids: Collection[str]) -> list[int]:
    """Remove what came under these ids of the course. Returns the rows left with no event."""
    before = _people_with_events(history)
    _remove(
        history,
        history.ledger.every_day(),
        lambda ledger_day: ledger_day.came_by(lambda origin: origin.course in ids),
    )
    history.other_ids.difference_update(ids)
    people = history.students.merged(np.arange(len(history.students)))
    rows: list[int] = (
        np.isin(people, [*before - _people_with_events(history)]).nonzero()[0].tolist()
    )
    return rows


def _remove(
    history: History, ledger_days: Iterable[LedgerDay], goes: Callable[[LedgerDay], np.ndarray]
) -> None:
    _ = history.clicks
    keys = np.concatenate(
        [
            np.empty(0, np.uint64),
            *(ledger_day.remove(goes(ledger_day)) for ledger_day in ledger_days),
        ]
    )
    if len(keys):
        history.facts.remove(lambda found: np.isin(found.tags, keys >> TAG_SHIFT))
        gone = set(keys.tolist())
        history.dates = [dates for dates in history.dates if event_key(dates.id) not in gone]
        history.amended()


def _people_with_events(history: History) -> set[int]:
    rows = [np.flatnonzero(history.clicks.daily.any(1))]
    rows += [history.facts.all_of(Kind(kind)).rows for kind in history.facts.unmerged()]
    return set(np.concatenate(rows).tolist()) - {WHOLE_CLASS}


def erase(history: History, rows: list[int]) -> None:
    """Remove these rows' ids, events and attributes."""
    _ = history.clicks
    tags = np.array(history.facts.remove(lambda found: np.isin(found.rows, rows)), np.uint64)
    for ledger_day in history.ledger.every_day():
        records = ledger_day.records()
        keys, entries = records["key"], records["entry"]
        is_theirs = np.isin(keys >> TAG_SHIFT, tags), np.isin(entries >> ROW_SHIFT, rows)
        ledger_day.remove(np.where(entries == NOT_A_CLICK, *is_theirs))
    for row in rows:
        history.students.erase(row)
    used: set[int] = set()
    for kind, found in history.facts.unmerged().items():
        used.update(found.items.tolist() if kind in _NAME_LABELS else ())
        used.update(found.values.astype(int).tolist() if kind in _TWO_LABELS else ())
    for label in set(range(len(history.labels))) - used:
        history.labels.erase(label)
    history.students.remerge()
    history.students.digest = history.identities.digest(history.students.names)
    history.amended()


def retell(history: History) -> Iterator[tuple[str, AnyEvent]]:
    """The history as (source, event), each under the course id that it came with.

    The events keep their keys, so none can count twice in the course that takes them.
    """
    names, days = history.students.names, history.days
    others: dict[int, tuple[int, Origin]] = {}  # What is not a click, by its facts' tag.
    for ledger_day in history.ledger.every_day():
        start = days.start(ledger_day.day)
        noon = days.moment(max(start, min(start + DAY_SECONDS / 2, history.latest)))
        origins, numbers = ledger_day.origins()
        for (key, entry, resource), number in zip(
            ledger_day.records().tolist(), numbers.tolist(), strict=True
        ):
            origin = origins[number]
            if entry == NOT_A_CLICK:
                others[key >> TAG_SHIFT] = key, origin
                continue
            row, channel, feed, count = parts(entry)
            click = Activity(
                id=id_for_key(key),
                time=noon,
                course=origin.course or history.name,
                student=names[row],
                channel=channel,
                count=count,
                resource=id_for_key(resource) if resource else None,
                feed=feed,
            )
            yield origin.source, click
    told: defaultdict[tuple[int, int, float], list[Fact]] = defaultdict(list)
    for kind, found in history.facts.unmerged().items():
        for row, item, time, value, tag in zip(*(column.tolist() for column in found), strict=True):
            told[int(tag), row, time].append(Fact(Kind(kind), item, value))
    for (tag, row, time), facts in told.items():
        key, (source, course) = others[tag]
        head = {"id": id_for_key(key), "time": days.moment(time), "course": course or history.name}
        about = {} if row == WHOLE_CLASS else {"student": names[row]}
        yield source, event_of(facts, head | about, history.labels.names, days)
    for dates in history.dates:
        _, (source, course) = others[event_key(dates.id) >> TAG_SHIFT]
        yield source, msgspec.structs.replace(dates, course=course or history.name, came_as=None)
