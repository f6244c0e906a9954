"""Tells a team of a new referral, and its tutor of what the team has done. It names no student."""

import logging
import time
import uuid
from collections import defaultdict
from collections.abc import Callable

from earlybell.outreach.courier import PAUSE_SECONDS, Courier
from earlybell.outreach.destination import RefusedError, UnreachableError
from earlybell.outreach.mail import Mail
from earlybell.store.cases.deliveries import Queue
from earlybell.store.cases.referral_news import (
    REFERRAL_MAIL,
    News,
    count_news,
    drop_news,
    queued_news,
)
from earlybell.store.engine.database import Database
from earlybell.store.schema.referrals import CLOSE_REFERRAL, REFER, REPLY, TAKE_UP

_SAID = {
    REFER: "A case has been referred to your team",
    TAKE_UP: "Your referral has been taken up",
    REPLY: "Your referral has a reply",
    CLOSE_REFERRAL: "Your referral has been closed",
}

logger = logging.getLogger(__name__)


class ReferralCourier(Courier):
    """At least once, like the courier of alerts, and at once even where those come as a digest."""

    def __init__(
        self, database: Database, mail: Mail, address: str, clock: Callable[[], float] = time.time
    ) -> None:
        super().__init__(database, mail, clock)
        self._mail, self._address = mail, address
        self._queue = Queue(REFERRAL_MAIL, uuid.uuid4().hex)

    def deliver(self) -> int:
        with self._database.reading() as connection:
            if not count_news(connection) or self._queue.is_busy(connection, self._clock()):
                return 0
        with self._database.writing() as connection:
            if not self._queue.take(connection, self._clock()):
                return 0
            by_address = defaultdict(list)
            for news in queued_news(connection, self._clock()):
                by_address[news.address or ""].append(news)
            drop_news(connection, [news.id for news in by_address.pop("", [])])
        sent, problem = 0, None
        for address, own in by_address.items():
            try:
                with self._keeping_the_lease():
                    self._mail.send_text(address, *self._worded(own))
            except RefusedError as error:
                problem = str(error)
                continue
            except UnreachableError as error:
                logger.error("Mail about referrals waits, and will be tried again: %s", error)
                with self._database.writing() as connection:
                    self._queue.back_off(connection, self._clock(), str(error))
                return sent
            sent += 1
            with self._database.writing() as connection:
                drop_news(connection, [news.id for news in own])
                if not self._queue.renew(connection, self._clock()) or self.stopping.is_set():
                    break
        with self._database.writing() as connection:
            self._queue.release(connection, self._clock() + PAUSE_SECONDS, problem)
        return sent

    def _worded(self, own: list[News]) -> tuple[str, str]:
        lines = [
            f"{_SAID[each.action]}: {self._address}/referral?id={each.referral}\n" for each in own
        ]
        return "News of referrals" if own[1:] else _SAID[own[0].action], "".join(lines)
