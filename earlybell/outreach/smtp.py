"""A connection to the mail server, signed in with a password or with OAuth."""

import smtplib
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import Any

from earlybell import oauth
from earlybell.outreach.destination import TIMEOUT_SECONDS, UnreachableError
from earlybell.settings.site import SiteSettings

# RFC 5321, 4.5.3.2.6. A server that is still checking a message will deliver it, so giving up
# sooner sends it twice.
ACCEPTANCE_SECONDS = 600


class _Patient(smtplib.SMTP):
    def data(self, msg: Any) -> tuple[int, bytes]:
        assert self.sock
        self.sock.settimeout(ACCEPTANCE_SECONDS)
        try:
            return super().data(msg)
        finally:
            if self.sock:
                self.sock.settimeout(self.timeout)


class _PatientOverTls(_Patient, smtplib.SMTP_SSL):
    pass


@contextmanager
def mail_server(settings: SiteSettings) -> Iterator[smtplib.SMTP]:
    token = _access_token(settings)
    tls = ssl.create_default_context(cafile=settings.smtp_ca_file)
    dial = partial(_PatientOverTls, context=tls) if settings.smtp_security == "tls" else None
    host, port = settings.smtp_host or "", settings.smtp_port
    try:
        with closing((dial or _Patient)(host, port, timeout=TIMEOUT_SECONDS)) as server:
            if settings.smtp_security == "starttls":
                server.starttls(context=tls)
            if token:
                proof = f"user={settings.smtp_username}\1auth=Bearer {token}\1\1"
                server.ehlo()
                # A challenge is a refusal, whose reason comes after an empty answer.
                server.auth("XOAUTH2", lambda challenge=None: proof if challenge is None else "")
            elif settings.smtp_username and settings.smtp_password:
                server.login(settings.smtp_username, settings.smtp_password.get_secret_value())
            yield server
            with suppress(OSError):  # The mail has been accepted.
                server.quit()
    except OSError as error:
        raise UnreachableError(f"The mail server {host}:{port} failed: {error}") from None


def _access_token(settings: SiteSettings) -> str | None:
    url, secret = settings.smtp_oauth_token_url, settings.smtp_oauth_client_secret
    if not (url and secret):
        return None
    client_id = settings.smtp_oauth_client_id
    client = oauth.Client("mail", url, client_id, secret, "client_secret_post", TIMEOUT_SECONDS)
    try:
        return client.token(settings.smtp_oauth_scope, settings.smtp_oauth_refresh_token).text
    except oauth.NoTokenError as error:
        raise UnreachableError(str(error)) from None
