"""OAuth, and a slow acceptance, against a real mail server."""

import asyncio
import ssl
import threading
from base64 import b64decode

import pytest
import trustme
from aiosmtpd.smtp import AuthResult
from pydantic import ValidationError
from sqlalchemy import select
from starlette.applications import Starlette
from starlette.responses import HTMLResponse, JSONResponse
from starlette.routing import Route

from earlybell import background
from earlybell.outreach import courier, smtp
from earlybell.outreach.dispatch import keep_delivering
from earlybell.settings import Settings
from earlybell.settings.site import MAIL
from earlybell.store.cases.deliveries import LEASE_SECONDS
from earlybell.store.schema.core import cases, outbox
from tests.outreach.receivers import Mailbox
from tests.outreach.test_delivery import Post
from tests.programs import eventually
from tests.web.school import BIO_ONLY, BIO_TUTOR, listening

pytestmark = pytest.mark.parametrize("store_kind", ["sqlite"])
OAUTH = {
    "smtp_username": "bell@example.org",
    "smtp_oauth_client_id": "bell",
    "smtp_oauth_client_secret": "a secret",
}


class OAuthMailbox(Mailbox):
    """Takes no password, as Microsoft 365 does not, and gives out its own tokens."""

    def __init__(self):
        super().__init__()
        self.asked, self.answer = [], JSONResponse({"access_token": "good", "token_type": "Bearer"})
        self.tokens = Starlette(routes=[Route("/token", self._token, methods=["POST"])])

    async def _token(self, request):
        self.asked.append(dict(await request.form()))
        return self.answer

    async def auth_XOAUTH2(self, server, arguments):
        if b64decode(arguments[1]) == b"user=bell@example.org\1auth=Bearer good\1\1":
            return AuthResult(success=True)
        await server.challenge_auth('{"status": "401"}')
        return AuthResult(success=False, handled=False)


@pytest.fixture
def mailbox(tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    only_oauth = {"auth_required": True, "auth_exclude_mechanism": ["LOGIN", "PLAIN"]}
    with OAuthMailbox().running(tls_context=tls, **only_oauth) as box, listening(box.tokens) as url:
        box.settings |= OAUTH | {
            "smtp_security": "starttls",
            "smtp_ca_file": tmp_path / "ca.pem",
            "smtp_oauth_token_url": f"{url}/token",
        }
        yield box


def test_mail_goes_with_an_applications_token_or_a_refreshed_one(database, mailbox):
    assert Post(database, **mailbox.settings).queue().deliver() == 3
    refreshed = Post(database, **mailbox.settings, smtp_oauth_refresh_token="lasting")
    with refreshed.couriers()[0].destination.connect() as send:
        send(BIO_TUTOR, [])
    client = {"client_id": "bell", "client_secret": "a secret"}
    scope = "https://outlook.office365.com/.default"
    assert len(mailbox.mail) == 4 and mailbox.asked == [
        client | {"grant_type": "client_credentials", "scope": scope},
        client | {"grant_type": "refresh_token", "refresh_token": "lasting"},
    ]


def test_alerts_wait_while_there_is_no_good_token(database, mailbox):
    post, good = Post(database, **mailbox.settings).queue(), mailbox.answer
    for mailbox.answer, why in (
        (JSONResponse({"error": "invalid_client"}, 401), "invalid_client"),
        (HTMLResponse("<h1>Back soon</h1>"), "gave no OAuth token"),
        (JSONResponse({"access_token": "revoked"}), "535"),
    ):
        assert post.deliver(60) == 0
        assert why in post.state("problem") and "a secret" not in post.state("problem")
    mailbox.answer = good
    assert post.deliver(60) == 3


def test_a_server_that_is_slow_to_accept_gets_the_message_once(database, monkeypatch):
    class Slow(Mailbox):
        async def handle_DATA(self, *arguments):
            accepted = await super().handle_DATA(*arguments)
            if len(self.mail) == 1:
                post.now += 2 * LEASE_SECONDS
                await asyncio.sleep(2.5)
                by_another_process.append(await asyncio.to_thread(post.deliver))
            return accepted

    monkeypatch.setattr(smtp, "TIMEOUT_SECONDS", 2)
    monkeypatch.setattr(courier, "RENEWAL_SECONDS", 0.05)
    by_another_process = []
    with Slow().running() as slow:
        post = Post(database, **slow.settings).queue(cases.c.student == BIO_ONLY)
        assert [post.deliver(), post.deliver(3600)] == [1, 0]
    assert slow.recipients == [BIO_TUTOR] and by_another_process == [0]


def test_a_stop_waits_a_little_for_a_slow_server_and_loses_no_alert(database, monkeypatch):
    accept = threading.Event()

    class Stuck(Mailbox):
        async def handle_DATA(self, *arguments):
            accepted = await super().handle_DATA(*arguments)
            await asyncio.to_thread(accept.wait, 120)
            return accepted

    async def stop_in_mid_message():
        delivering = asyncio.create_task(keep_delivering(post.couriers()[0]))
        await asyncio.to_thread(eventually, lambda: stuck.mail)
        delivering.cancel()

    def queued():
        with database.reading() as connection:
            return len(connection.execute(select(outbox).filter_by(destination=MAIL)).all())

    monkeypatch.setattr(background, "STOP_SECONDS", 0.1)
    with Stuck().running() as stuck:
        post = Post(database, **stuck.settings).queue(cases.c.student == BIO_ONLY)
        before = set(threading.enumerate())
        asyncio.run(stop_in_mid_message())
        left = [own for own in set(threading.enumerate()) - before if own.name.endswith("(run)")]
        assert queued() == 1 and [own.daemon for own in left] == [True]
        accept.set()
        left[0].join()
    assert queued() == 0


def test_half_given_or_unsafe_oauth_settings_are_refused(store_kind):
    whole = OAUTH | {"smtp_oauth_token_url": "https://login.example/token"}
    for settings, why in (
        (OAUTH, "go together"),
        (whole | {"smtp_password": "too"}, "not both"),
        (whole | {"smtp_security": "none"}, "in the clear"),
        (whole | {"smtp_oauth_token_url": "http://login.example/token"}, "pattern"),
    ):
        with pytest.raises(ValidationError, match=why):
            Settings(**settings)
