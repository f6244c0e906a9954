"""Saves and reads back the partitions' state."""

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection, bindparam, delete, select, update

from earlybell.days import iso
from earlybell.errors import EarlybellError
from earlybell.identities import Identities, take_on
from earlybell.store.cases.lifetimes import IS_BY_HAND, finished, follow_cases, tutors_cases
from earlybell.store.cases.outbox import enqueue
from earlybell.store.cases.returns import bring_back
from earlybell.store.engine.database import Database, put, read_meta, write_meta
from earlybell.store.engine.portable import among, gathered, insert_into
from earlybell.store.intake.rejections import keep_aside
from earlybell.store.schema.core import (
    cases,
    courses,
    day_chunks,
    day_scores,
    fact_chunks,
    held_events,
    in_flight,
    partitions,
    set_aside,
    standings,
    tallies,
)
from earlybell.store.state.blobs import is_intact
from earlybell.store.state.erasure import erase_students, part_courses, remove_courses
from earlybell.store.state.event_index import index_days, places_of
from earlybell.store.state.identities import read_facts, read_latest, save_identities
from earlybell.store.state.records import (
    JOINED,
    Checkpoint,
    DayScores,
    HeldEvent,
    Rescored,
    SetAside,
    StoredCourse,
    TutorsCase,
)
from earlybell.store.state.set_aside import save_held, set_aside_courses

_COURSES_A_READ, _EVENTS_A_READ = 32, 10_000
_IS_IN_USE = courses.c.course.not_in(select(set_aside.c.course))
_OF_DAY = (day_chunks.c.course == bindparam("name")) & (day_chunks.c.day == bindparam("on"))
_LEDGER = select(day_chunks.c.ledger).where(_OF_DAY).order_by(day_chunks.c.number)
_UNLIST = delete(standings).where(
    standings.c.course == bindparam("name"), standings.c.student == bindparam("gone")
)
_EPOCHS = select(partitions.c.number, partitions.c.epoch)

logger = logging.getLogger(__name__)


class Lease(NamedTuple):
    """The right to write a partition's state, until another worker takes it."""

    partition: int
    epoch: int


class Checkpoints:
    """Also the core's Archive."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._identities: Identities | None = None
        self._partitions = 1  # In the log.

    @property
    def identities(self) -> Identities:
        """The latest, which readers want. A worker's partitions each have their own."""
        return self._identities or self.refresh_identities()

    def refresh_identities(self) -> Identities:
        with self._database.reading() as connection:
            self._identities = Identities(read_latest(connection, everyone=1))
        return self._identities

    def identities_of(
        self, taken: Collection[int], kept: Mapping[int, Identities], partitions: int
    ) -> dict[int, Identities]:
        """As of the stored offsets of partitions that were just taken, out of so many."""
        self._partitions = partitions
        if not taken and not kept:
            return {}
        with self._database.reading() as connection:
            stored = read_facts(connection, partitions)
        return take_on(stored, taken, kept)

    def bind(self, log: str, adopt: bool = False) -> None:
        """Offsets mean something in one log only. `adopt` forgets them and takes another."""
        with self._database.writing() as connection:
            bound = read_meta(connection, "log") or log
            if adopt:
                connection.execute(
                    update(partitions).values(next_offset=0, epoch=partitions.c.epoch + 1)
                )
                connection.execute(delete(in_flight))  # Partitions are numbered afresh.
            elif bound != log:
                raise EarlybellError(
                    f"{self._database.name} follows another log ({bound}) than this one ({log}). "
                    "Check the kafka, database and data settings. To move over on purpose, start "
                    "the worker once with --adopt-log."
                )
            write_meta(connection, "log", log)

    def follows_journal(self) -> bool:
        with self._database.reading() as connection:
            return (read_meta(connection, "log") or "").startswith("journal")

    def take(self, partition: int) -> tuple[Lease, int]:
        """A partition's lease and next offset. Its last owner can write no more."""
        with self._database.writing(partitions=[partition], alone=False) as connection:
            first = insert_into(connection, partitions).values(
                number=partition, epoch=1, next_offset=0
            )
            taken = first.on_conflict_do_update(
                index_elements=["number"], set_={"epoch": partitions.c.epoch + 1}
            )
            epoch, offset = connection.execute(
                taken.returning(partitions.c.epoch, partitions.c.next_offset)
            ).one()
        return Lease(partition, epoch), offset

    def holds(self, lease: Lease) -> bool:
        with self._database.reading() as connection:
            return lease in _leases(connection)

    def offset(self, partition: int) -> int:
        with self._database.reading() as connection:
            return (
                connection.scalar(
                    select(partitions.c.next_offset).where(partitions.c.number == partition)
                )
                or 0
            )

    def save(
        self, lease: Lease, checkpoint: Checkpoint, destinations: Sequence[str], now: float
    ) -> bool:
        """False, with nothing written, if the lease was lost."""
        held = (partitions.c.number == lease.partition) & (partitions.c.epoch == lease.epoch)
        alone = _touches_shared_rows(checkpoint)
        with self._database.writing(partitions=[lease.partition], alone=alone) as connection:
            if not connection.execute(
                update(partitions).where(held).values(next_offset=checkpoint.offset)
            ).rowcount:
                return False
            remove_courses(connection, checkpoint.removals)
            save_state(connection, checkpoint)
            _save_cases(connection, checkpoint)
            worsenings = checkpoint.worsenings + follow_cases(connection, checkpoint, now)
            enqueue(connection, checkpoint.announcements, destinations, lease.partition)
            bring_back(connection, worsenings, destinations, lease.partition, now)
            save_identities(connection, checkpoint, lease.partition, self._partitions)
            part_courses(connection, checkpoint.partings)
            erase_students(connection, checkpoint.erasures)
            save_held(connection, checkpoint)
            keep_aside(connection, checkpoint.rejections, now)
            # Every worker adds to these rows: last, so briefly, and all in the same order.
            for (source, result), events in sorted(checkpoint.tallies.items()):
                _tally(
                    connection, source, result, events, checkpoint.last_received.get(source, now)
                )
        return True

    def save_standings(self, changed: Sequence[tuple[Lease, Rescored]]) -> None:
        """Standings follow from state, so they need not wait for a checkpoint."""
        numbers = {lease.partition for lease, _ in changed}
        with self._database.writing(durable=False, partitions=numbers, alone=False) as connection:
            held = _leases(connection)
            own = [rescored for lease, rescored in changed if lease in held]
            put(connection, standings, [row for each in own for row in each.standings])
            if gone := [
                {"name": course, "gone": id_} for each in own for course, id_ in each.unlisted
            ]:
                connection.execute(_UNLIST, gone)

    def set_aside(self, lease: Lease, failed: SetAside) -> None:
        with self._database.writing(partitions=[lease.partition]) as connection:
            if lease in _leases(connection):
                put(connection, set_aside, [failed])

    def set_aside_courses(self) -> dict[str, SetAside]:
        with self._database.reading() as connection:
            return set_aside_courses(connection)

    def held_events(self, course: str) -> Iterator[HeldEvent]:
        """In the order in which they came."""
        query = select(held_events).where(held_events.c.course == course).order_by(held_events.c.id)
        last = -1
        while True:
            with self._database.reading() as connection:
                rest = query.where(held_events.c.id > last)
                rows = connection.execute(rest.limit(_EVENTS_A_READ)).all()
            if not rows:
                return
            yield from (HeldEvent(*row[1:]) for row in rows)
            last = rows[-1].id

    def cases_of(self, course: str) -> list[tuple[str, str, int]]:
        """The id, student and day of each, open or closed."""
        query = select(cases.c.id, cases.c.student, cases.c.day).where(cases.c.course == course)
        with self._database.reading() as connection:
            return [(id_, student, day) for id_, student, day in connection.execute(query)]

    def course(self, name: str, with_clicks: bool = True) -> StoredCourse | None:
        return self.courses([name], with_clicks).get(name)

    def courses(self, names: Collection[str], with_clicks: bool = True) -> dict[str, StoredCourse]:
        """Those of them that are stored."""
        heads = select(courses.c.course, courses.c.head).where(among(courses.c.course, names))
        with self._database.reading() as connection:
            found = {name: StoredCourse(head, [], []) for name, head in connection.execute(heads)}
            if not found:
                return found
            facts, days = fact_chunks.c, day_chunks.c
            query = select(facts.course, facts.facts).where(among(facts.course, found))
            for name, blob in connection.execute(query.order_by(facts.course, facts.number)):
                found[name].facts.append(blob)
            clicks = select(days.course, days.day, days.clicks).where(among(days.course, found))
            for name, day, blob in connection.execute(clicks).all() if with_clicks else ():
                found[name].clicks.append((day, blob))
        return found

    def without_clicks(self, names: Sequence[str]) -> Iterator[tuple[str, StoredCourse]]:
        """Those of them that are stored, in order. Only a few are in memory at a time."""
        for start in range(0, len(names), _COURSES_A_READ):
            read = self.courses(some := names[start : start + _COURSES_A_READ], with_clicks=False)
            yield from ((name, read[name]) for name in some if name in read)

    def resolved(self, ids: Collection[str]) -> set[str]:
        """Those of these cases that are over, so that their student may be raised again."""
        with self._database.reading() as connection:
            return finished(connection, ids)

    def tutors_cases(self, courses: Collection[str]) -> list[TutorsCase]:
        with self._database.reading() as connection:
            return tutors_cases(connection, courses)

    def closed_by_join(self, ids: Collection[str]) -> set[str]:
        query = select(cases.c.id).where(among(cases.c.id, ids), cases.c.closed_because == JOINED)
        with self._database.reading() as connection:
            return set(connection.scalars(query))

    def ledgers(self, course: str) -> list[tuple[int, bytes]]:
        query = select(day_chunks.c.day, day_chunks.c.ledger).where(day_chunks.c.course == course)
        with self._database.reading() as connection:
            return [(day, blob) for day, blob in connection.execute(query)]

    def places_of(self, keys: Collection[int]) -> list[tuple[str, int]]:
        """Each (course, day) whose ledger holds one of these events, and seldom another."""
        with self._database.reading() as connection:
            return places_of(connection, keys)

    def ledger(self, course: str, day: int) -> list[bytes]:
        with self._database.reading() as connection:
            return list(connection.scalars(_LEDGER, {"name": course, "on": day}))

    def course_names(self) -> list[str]:
        with self._database.reading() as connection:
            return list(connection.scalars(select(courses.c.course).order_by(courses.c.course)))

    def courses_to_attend(self, model: str) -> list[str]:
        """Those that need a worker though no event comes: for their clock, or a new score."""
        wanting = courses.c.watched | courses.c.stale | (courses.c.model != model)
        with self._database.reading() as connection:
            return list(connection.scalars(select(courses.c.course).where(wanting, _IS_IN_USE)))

    def has_stale(self) -> bool:
        """Whether a course that only files feed awaits its standings. Live ones always may."""
        query = select(courses.c.course).where(courses.c.stale, ~courses.c.watched, _IS_IN_USE)
        with self._database.reading() as connection:
            return connection.scalar(query.limit(1)) is not None

    def scores(self, course: str) -> list[DayScores]:
        query = select(day_scores).where(day_scores.c.course == course).order_by(day_scores.c.day)
        with self._database.reading() as connection:
            stored = [DayScores(*row) for row in connection.execute(query)]
        intact = [each for each in stored if is_intact(each.scores)]
        if len(intact) < len(stored):
            days = ", ".join(iso(each.day) for each in stored if each not in intact)
            logger.error("The scores of %r on %s are damaged, and are left out.", course, days)
        return intact

    def tallies(self) -> dict[tuple[str, str], tuple[int, float]]:
        """By (source, result): how many events, and when the last was received."""
        with self._database.reading() as connection:
            rows = connection.execute(select(tallies))
            return {(source, result): (events, last) for source, result, events, last in rows}


def _leases(connection: Connection) -> set[Lease]:
    return {Lease(*row) for row in gathered(connection, _EPOCHS)}


def _touches_shared_rows(checkpoint: Checkpoint) -> bool:
    """Whether it changes rows that a tutor, or another partition's worker, may be changing."""
    cases_change = (
        checkpoint.closures or checkpoint.worsenings or checkpoint.renamed or checkpoint.removals
    )
    people_change = checkpoint.aliases or checkpoint.forgotten or checkpoint.erasures
    return bool(cases_change or people_change or checkpoint.voids or checkpoint.partings)


def save_state(connection: Connection, checkpoint: Checkpoint) -> None:
    index_days(connection, checkpoint.days)
    if whole := [
        {"name": chunk.course, "on": chunk.day} for chunk in checkpoint.days if not chunk.number
    ]:
        connection.execute(delete(day_chunks).where(_OF_DAY), whole)
    if whole := [{"name": chunk.course} for chunk in checkpoint.facts if not chunk.number]:
        connection.execute(
            delete(fact_chunks).where(fact_chunks.c.course == bindparam("name")), whole
        )
    put(connection, courses, checkpoint.heads)
    put(connection, fact_chunks, checkpoint.facts)
    put(connection, day_chunks, checkpoint.days)
    put(connection, day_scores, checkpoint.scores, replace=False)


def _save_cases(connection: Connection, checkpoint: Checkpoint) -> None:
    opened = [
        (*alert[:7], msgspec.json.encode(alert.reasons).decode(), alert.model, *[None] * 5)
        for alert in checkpoint.alerts
    ]
    put(connection, cases, opened, replace=False)
    _drop_outdated_reasons(connection, checkpoint)
    for id_, student in checkpoint.renamed:
        own = update(cases).where(cases.c.id == id_)
        connection.execute(own.values(student=student))
        # A case that a join closed is open again once the join is undone.
        reopening = own.where(cases.c.closed_because == JOINED)
        connection.execute(reopening.values(closed=None, closed_because=None))
    for id_, reasons in checkpoint.reworded:
        written = msgspec.json.encode(reasons).decode()
        connection.execute(update(cases).where(cases.c.id == id_).values(reasons=written))
    if checkpoint.closures:
        connection.execute(
            update(cases).where(
                cases.c.id == bindparam("case"), cases.c.closed.is_(None), ~IS_BY_HAND
            ),
            [
                {"case": id_, "closed": time, "closed_because": why}
                for id_, time, why in checkpoint.closures
            ],
        )


def _drop_outdated_reasons(connection: Connection, checkpoint: Checkpoint) -> None:
    """In a backlog, standings are written after a close's alerts, which must not quote old ones."""
    closed = {(scores.course, scores.day) for scores in checkpoint.scores}
    if raised := [
        {"name": alert.course, "who": alert.student, "on": alert.day}
        for alert in checkpoint.alerts
        if (alert.course, alert.day) in closed
    ]:
        own = standings.c.course == bindparam("name"), standings.c.student == bindparam("who")
        outdated = update(standings).where(*own, standings.c.as_of < bindparam("on"))
        connection.execute(outdated.values(reasons=None), raised)


def _tally(connection: Connection, source: str, result: str, events: int, received: float) -> None:
    if events:
        first = insert_into(connection, tallies).values(
            source=source, result=result, events=events, last_received=received
        )
        more = {"events": tallies.c.events + events, "last_received": received}
        connection.execute(
            first.on_conflict_do_update(index_elements=["source", "result"], set_=more)
        )
