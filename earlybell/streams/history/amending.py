"""The few things that change a course's past: voids, erasure, and joining another course."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import msgspec
import numpy as np

from earlybell.days import DAY_SECONDS
from earlybell.events import Activity, AnyEvent
from earlybell.identities import event_key, id_for_key
from earlybell.streams.history.course import History
from earlybell.streams.history.entries import NOT_A_CLICK, ROW_SHIFT, parts
from earlybell.streams.history.facts import TAG_SHIFT, WHOLE_CLASS, Kind
from earlybell.streams.history.translation import Fact, event_of

_TWO_LABELS = (Kind.ATTRIBUTE, Kind.TITLE)
_NAME_LABELS = (Kind.SUBMITTED, Kind.MARKED, Kind.DUE, Kind.OWN_DUE, *_TWO_LABELS)


def void(history: History, days: Iterable[int], keys: np.ndarray) -> None:
    """Take back the events with these keys, which lie in these days."""
    _ = history.clicks
    for day in days:
        history.ledger.page(day).remove(lambda own, _: np.isin(own, keys))
    history.facts.remove(lambda found: np.isin(found.tags, keys >> TAG_SHIFT))
    history.dates = [dates for dates in history.dates if event_key(dates.id) not in keys.tolist()]
    history.amended()


def erase(history: History, rows: list[int]) -> None:
    """Remove these rows' ids, events and attributes."""
    _ = history.clicks
    tags = np.array(history.facts.remove(lambda found: np.isin(found.rows, rows)), np.uint64)
    for page in history.ledger.every_page():
        page.remove(
            lambda keys, entries: np.where(
                entries == NOT_A_CLICK,
                np.isin(keys >> TAG_SHIFT, tags),
                np.isin(entries >> ROW_SHIFT, rows),
            )
        )
    for row in rows:
        history.students.erase(row)
    used: set[int] = set()
    for kind, found in history.facts.unmerged().items():
        used.update(found.items.tolist() if kind in _NAME_LABELS else ())
        used.update(found.values.astype(int).tolist() if kind in _TWO_LABELS else ())
    for label in set(range(len(history.labels))) - used:
        history.labels.erase(label)
    history.students.remerge()
    history.amended()


def retell(history: History, course: str) -> Iterator[AnyEvent]:
    """The history as events of a course. They keep their keys, so none can count twice there."""
    names, days = history.students.names, history.days
    told: defaultdict[tuple[int, int, float], list[Fact]] = defaultdict(list)
    for kind, found in history.facts.unmerged().items():
        for row, item, time, value, tag in zip(*(column.tolist() for column in found), strict=True):
            told[int(tag), row, time].append(Fact(Kind(kind), item, value))
    keys = {}
    for page in history.ledger.every_page():
        noon = days.moment(max(page.start, min(page.start + DAY_SECONDS / 2, history.latest)))
        for key, entry in zip(page.keys, page.entries, strict=True):
            if entry == NOT_A_CLICK:
                keys[key >> TAG_SHIFT] = key
                continue
            row, channel, feed, count = parts(entry)
            yield Activity(
                id=id_for_key(key),
                time=noon,
                course=course,
                student=names[row],
                channel=channel,
                count=count,
                feed=feed,
            )
    for (tag, row, time), facts in told.items():
        head = {"id": id_for_key(keys[tag]), "time": days.moment(time), "course": course}
        about = {} if row == WHOLE_CLASS else {"student": names[row]}
        yield event_of(facts, head | about, history.labels.names, days)
    yield from (msgspec.structs.replace(dates, course=course) for dates in history.dates)
