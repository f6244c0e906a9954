"""What every form shares: it acts once, says so, and comes back with its input if it is refused."""

import json
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Annotated
from urllib.parse import urlencode

import msgspec
from fastapi import Depends, Request
from itsdangerous import BadData, URLSafeSerializer
from sqlalchemy import Connection

from earlybell.days import DAY_SECONDS
from earlybell.errors import EarlybellError, FieldError
from earlybell.store.people import credentials
from earlybell.web.context import Site, TheSite

FORM_SECONDS = 7 * DAY_SECONDS
Fields = Mapping[str, list[str]]


def new_stamp(site: Site, tutor: str) -> str:
    """Tells one showing of a form from another, and proves to whom it was shown."""
    return _signer(site).dumps([tutor, site.clock(), secrets.token_urlsafe(16)])


@dataclass
class Submission:
    """A posted form. The empty one stands for a form that has not been filled in."""

    site: Site
    fields: Fields = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)  # By field; "" is the whole form.

    def get(self, name: str, default: str = "") -> str:
        return self.fields[name][0] if self.fields.get(name) else default

    @property
    def author(self) -> str | None:
        """The login to which the form was shown, unless that was long ago."""
        try:
            tutor, shown, _ = _signer(self.site).loads(self.get("stamp"))
        except BadData:
            return None
        return str(tutor) if self.site.clock() < shown + FORM_SECONDS else None

    @property
    def key(self) -> str:
        """The same for a double click or a reload, but not once the input has been changed."""
        return json.dumps(self.fields, sort_keys=True)

    def earlier(self, connection: Connection) -> credentials.Spent | None:
        """Who has sent this very form already, and where it led them."""
        return credentials.spent(connection, self.key, self.site.clock())

    def spend(self, connection: Connection, tutor: str, led_to: str) -> None:
        """Call this in the transaction that acts on the form."""
        if self.get("stamp"):
            spent = credentials.Spent(tutor, led_to)
            credentials.spend(connection, self.key, spent, self.site.clock(), FORM_SECONDS)

    def act_once(self, tutor: str, act: Callable[[Connection], str]) -> str | None:
        """Returns the address that `act` gave, now or the first time. None if it refused."""
        with self.checked(), self.site.database.writing() as connection:
            if earlier := self.earlier(connection):
                return earlier.led_to
            self.spend(connection, tutor, led_to := act(connection))
            return led_to
        return None

    def leads_to(self, address: str) -> str:
        """Adds the student, whom the record of a spent form must not name."""
        student = self.get("student")
        return f"{address}&{urlencode({'id': student})}" if student else address

    @contextmanager
    def checked(self, otherwise: str = "") -> Iterator[None]:
        """Keeps a refusal for the page. `otherwise` is the field of one that names none."""
        try:
            yield
        except FieldError as error:
            self.errors[error.field] = str(error)
        except EarlybellError as error:
            if type(error) is not EarlybellError or error.__cause__:  # Not the input's fault.
                raise
            self.errors[otherwise] = str(error)

    def packed(self) -> str:
        """For a hidden field of the sign-in form, which carries this one until it can be saved."""
        return json.dumps(self.fields, ensure_ascii=False)

    @classmethod
    def unpacked(cls, site: Site, text: str) -> "Submission":
        try:
            return cls(site, msgspec.json.decode(text, type=dict[str, list[str]]))
        except msgspec.DecodeError:
            return cls(site)


def secret_for(request: Request, form: Submission) -> str:
    """Only a secret's hash is stored, so a second click has to work the same one out again."""
    sent = form.key if form.get("stamp") else secrets.token_hex()
    return form.site.key_for(f"{request.url.path} {request.session['key']} {sent}")[:48]


async def submission_of(request: Request, site: TheSite) -> Submission:
    form = await request.form(max_files=0)
    names = (name for name in form if name != "csrf")
    return Submission(site, {name: list(map(str, form.getlist(name))) for name in names})


Submitted = Annotated[Submission, Depends(submission_of)]


def _signer(site: Site) -> URLSafeSerializer:
    return URLSafeSerializer(site.key_for("forms"))
