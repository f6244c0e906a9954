"""E-mail to a student's tutors, at once or as a daily digest."""

import smtplib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from functools import partial

from sqlalchemy import Connection

from earlybell.days import Days
from earlybell.outreach.destination import Destination, RefusedError, Send
from earlybell.outreach.smtp import mail_server
from earlybell.outreach.wording import Wording
from earlybell.settings.site import MAIL, SiteSettings
from earlybell.store.cases.casework import Case
from earlybell.store.cases.deliveries import tutors_addresses
from earlybell.store.people.accounts import ADDRESS


class Mail(Destination):
    def __init__(self, settings: SiteSettings, days: Days, wording: Wording) -> None:
        super().__init__(MAIL)
        self._settings, self._days, self._wording = settings, days, wording

    def recipients(self, connection: Connection, ids: list[str]) -> dict[str, set[str]]:
        return tutors_addresses(connection, ids)

    def first_try(self, now: float) -> float:
        if (hour := self._settings.mail_digest_hour) is None:
            return now
        today = self._days.moment(now).replace(hour=hour, minute=0, second=0, microsecond=0)
        return (today if today.timestamp() >= now else today + timedelta(days=1)).timestamp()

    @contextmanager
    def connect(self) -> Iterator[Send]:
        with mail_server(self._settings) as server:
            yield partial(self._send_cases, server)

    def send_text(self, recipient: str, subject: str, body: str) -> None:
        with mail_server(self._settings) as server:
            self._send(server, recipient, subject, body)

    def _send_cases(self, server: smtplib.SMTP, recipient: str, cases: Sequence[Case]) -> None:
        self._send(server, recipient, self._wording.subject(cases), self._wording.body(cases))

    def _send(self, server: smtplib.SMTP, recipient: str, subject: str, body: str) -> None:
        if not ADDRESS.fullmatch(recipient):
            raise RefusedError(f"{recipient!r} is not an e-mail address.")
        sender, message = self._settings.mail_from or "", EmailMessage()
        message["From"], message["To"] = f"earlybell <{sender}>", recipient
        message["Subject"], message["Date"] = subject, formatdate()
        message["Message-ID"] = make_msgid(domain=sender.partition("@")[2])
        message["Auto-Submitted"] = "auto-generated"
        message.set_content(body, cte="quoted-printable")
        try:
            server.send_message(message, sender, [recipient])
        except (
            smtplib.SMTPRecipientsRefused,
            smtplib.SMTPDataError,
            smtplib.SMTPNotSupportedError,
        ) as error:
            raise RefusedError(f"The mail server refused mail to {recipient}: {error}") from None
