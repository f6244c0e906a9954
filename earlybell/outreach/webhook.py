"""A signed POST for each alert, as the Standard Webhooks specification lays down."""

import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from http import HTTPStatus

import httpx2
import msgspec
from standardwebhooks import Webhook as Signer

from earlybell.days import Days
from earlybell.outreach.destination import (
    TIMEOUT_SECONDS,
    Destination,
    RefusedError,
    Send,
    UnreachableError,
)
from earlybell.settings.site import WebhookSettings
from earlybell.store.cases.casework import Case
from earlybell.store.cases.listings import alert_record

# Answers that may be about one message. Any other failure is the receiver's as a whole.
_REFUSALS = (
    *(HTTPStatus.BAD_REQUEST, HTTPStatus.CONFLICT, HTTPStatus.REQUEST_ENTITY_TOO_LARGE),
    *(HTTPStatus.UNPROCESSABLE_ENTITY, HTTPStatus.INTERNAL_SERVER_ERROR, HTTPStatus.NOT_FOUND),
)


class Webhook(Destination):
    is_read_by_people = False

    def __init__(self, name: str, settings: WebhookSettings, days: Days) -> None:
        super().__init__(name)
        self._url, self._signer, self._days = str(settings.url), Signer(settings.secret), days

    @contextmanager
    def connect(self) -> Iterator[Send]:
        with httpx2.Client(timeout=TIMEOUT_SECONDS) as client:
            yield partial(self._send, client)

    def _send(self, client: httpx2.Client, _: str, cases: Sequence[Case]) -> None:
        if cases:
            (case,) = cases
            id_, kind, when, data = case.id, "raised", case.time, alert_record(case, self._days)
        else:
            id_, kind, when, data = uuid.uuid4().hex, "test", time.time(), {}
        payload = {"type": f"alert.{kind}", "timestamp": self._days.moment(int(when)), "data": data}
        body, now = msgspec.json.encode(payload), datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": id_,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(id_, now, body.decode()),
        }
        try:
            answer = client.post(self._url, content=body, headers=headers)
        except httpx2.HTTPError as error:
            raise UnreachableError(f"{self.name} did not answer: {error}") from None
        if not answer.is_success:
            failure = RefusedError if answer.status_code in _REFUSALS else UnreachableError
            raise failure(f"{self.name} answered {answer.status_code} {answer.reason_phrase}.")
