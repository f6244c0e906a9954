"""Empties one destination's share of the outbox.

At least once: an alert leaves the outbox only after each of its recipients has it. A crash
between sending and noting that down sends that one message again.
"""

import logging
import threading
import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import NamedTuple

from sqlalchemy import Connection

from earlybell.days import DAY_SECONDS
from earlybell.errors import EarlybellError
from earlybell.outreach.destination import Destination, RefusedError, UnreachableError
from earlybell.store.cases.casework import Case
from earlybell.store.cases.deliveries import LEASE_SECONDS, Queue
from earlybell.store.engine.database import Database

PAUSE_SECONDS = 30  # Between rounds for people, so that a night's alerts come in few messages.
RENEWAL_SECONDS = LEASE_SECONDS / 4
NO_RECIPIENT = "Some alerts have no tutor and no administrator with an e-mail address."

logger = logging.getLogger(__name__)


class _Parcel(NamedTuple):
    recipient: str
    cases: list[Case]


class _Plan(NamedTuple):
    parcels: list[_Parcel]
    needless: list[str]  # Cases of which nobody is left to tell.
    unaddressed: list[str]


class Courier:
    def __init__(
        self, database: Database, destination: Destination, clock: Callable[[], float] = time.time
    ) -> None:
        self._database, self.destination, self._clock = database, destination, clock
        self._queue = Queue(destination.name, uuid.uuid4().hex)
        self.stopping = threading.Event()

    def deliver(self) -> int:
        """Send what is due, unless another process is at it. Returns how many messages went."""
        queue, now = self._queue, self._clock()
        with self._database.reading() as connection:
            if not queue.has_work(connection, now):
                return 0
        with self._database.writing() as connection:
            if not queue.take(connection, now):
                return 0
            queue.schedule_new(connection, self.destination.first_try(now))
        with self._database.reading() as connection:
            plan = self._plan(connection, now)
        with self._database.writing() as connection:
            queue.finish(connection, plan.needless)
            queue.postpone(connection, plan.unaddressed, now)
        return self._send(plan.parcels, NO_RECIPIENT if plan.unaddressed else None)

    def _plan(self, connection: Connection, now: float) -> _Plan:
        due, for_people = self._queue.due(connection, now), self.destination.is_read_by_people
        recipients = self.destination.recipients(connection, [case.id for case in due])
        notices = self._queue.told(connection, {case.student for case in due})
        outdated = {(notice.recipient, notice.alert) for notice in notices if notice.outdated}
        notices = [notice for notice in notices if not (for_people and notice.outdated)]
        sent = {(notice.recipient, notice.alert) for notice in notices}
        # A digest comes a day after the last, give or take a change of the clocks.
        lately = now - DAY_SECONDS * 0.9
        aware = {
            (notice.recipient, notice.student)
            for notice in notices
            if for_people and notice.time > lately and not notice.closed
        }
        plan, parcels = _Plan([], [], []), defaultdict(list)
        for case in due:
            untold = [
                recipient
                for recipient in sorted(recipients[case.id])
                if (recipient, case.id) not in sent and (recipient, case.student) not in aware
            ]
            if (for_people and case.closed) or (recipients[case.id] and not untold):
                plan.needless.append(case.id)
            elif not untold:
                plan.unaddressed.append(case.id)
            else:
                for recipient in untold:
                    # To someone who never heard of it, a case that has got worse is just new.
                    told = case._replace(came_back=(recipient, case.id) in outdated)
                    parcels[recipient, None if for_people else case.id].append(told)
        plan.parcels.extend(_Parcel(recipient, own) for (recipient, _), own in parcels.items())
        return plan

    @contextmanager
    def _keeping_the_lease(self) -> Iterator[None]:
        """A mail server may take minutes, in which another process would send the message too."""
        done = threading.Event()

        def renew() -> None:
            while not done.wait(RENEWAL_SECONDS):
                with suppress(EarlybellError), self._database.writing() as connection:
                    self._queue.renew(connection, self._clock())

        (renewing := threading.Thread(target=renew)).start()
        try:
            yield
        finally:
            done.set()
            renewing.join()

    def _send(self, parcels: list[_Parcel], problem: str | None) -> int:
        queue, sent, refused = self._queue, 0, set[str]()
        owed = Counter(case.id for parcel in parcels for case in parcel.cases)
        try:
            with self.destination.connect() if parcels else nullcontext() as send:
                for recipient, cases in parcels:
                    with self._database.writing() as connection:
                        held = queue.renew(connection, self._clock())
                        # A student may have been forgotten since the round began.
                        cases = queue.still_queued(connection, cases)
                    if not held or self.stopping.is_set():
                        break
                    ids = [case.id for case in cases]
                    if not (send and ids):
                        continue
                    try:
                        with self._keeping_the_lease():
                            send(recipient, cases)
                    except RefusedError as error:
                        problem = str(error)
                        with self._database.writing() as connection:
                            queue.postpone(connection, set(ids) - refused, self._clock())
                        refused.update(ids)
                        continue
                    sent += 1
                    owed.subtract(ids)
                    with self._database.writing() as connection:
                        queue.note_sent(connection, recipient, ids, self._clock())
                        queue.finish(connection, [id_ for id_ in ids if not owed[id_]])
        except UnreachableError as error:
            logger.error("Alerts wait, and will be tried again: %s", error)
            with self._database.writing() as connection:
                queue.back_off(connection, self._clock(), str(error))
            return sent
        if problem:  # Its text may hold an address.
            logger.error(
                "Some alerts to %s wait. `earlybell notify` says why.", self.destination.name
            )
        pause = PAUSE_SECONDS if sent and self.destination.is_read_by_people else 0
        with self._database.writing() as connection:
            queue.release(connection, self._clock() + pause, problem)
        return sent
