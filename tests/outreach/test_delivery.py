import asyncio
import json
import ssl
import threading
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
import trustme
from aiosmtpd.smtp import AuthResult
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import delete, select, update
from standardwebhooks import Webhook

from earlybell.errors import EarlybellError
from earlybell.outreach.courier import Courier
from earlybell.outreach.dispatch import destinations_of, keep_delivering
from earlybell.settings import Settings, load_settings
from earlybell.store.cases.deliveries import Queue, delivery_status
from earlybell.store.engine.database import put
from earlybell.store.people.accounts import disable_account
from earlybell.store.schema.core import cases, outbox
from earlybell.store.schema.people import course_tutors, people, personal_tutors, tutors
from earlybell.store.schema.site import accounts
from tests.outreach.receivers import SECRET, Mailbox, Receiver
from tests.programs import eventually
from tests.web.school import (
    ADMIN,
    ART,
    ART_TUTOR,
    BIO,
    BIO_ONLY,
    BIO_TUTOR,
    BOTH,
    MENTOR,
    NAMES,
    NOW,
    case_of,
)

ADDRESS = "https://school.example"
EVERY_TUTOR = [ART_TUTOR, BIO_TUTOR, MENTOR]


class Post:
    """Delivery on a clock that the test owns. Each round is a new process's."""

    def __init__(self, database, **settings):
        self.database, self.settings, self.now = database, Settings(**settings), NOW

    def queue(self, *conditions):
        with self.database.writing() as connection:
            ids = connection.scalars(select(cases.c.id).where(*conditions)).all()
            rows = [(to, id_, 0) for to in self.settings.destinations() for id_ in ids]
            put(connection, outbox, rows, replace=False)
        return self

    def couriers(self):
        destinations = destinations_of(self.settings, ADDRESS)
        return [Courier(self.database, each, lambda: self.now) for each in destinations]

    def deliver(self, after=0):
        self.now += after
        return sum(courier.deliver() for courier in self.couriers())

    def state(self, field):
        with self.database.reading() as connection:
            return delivery_status(connection, self.settings.destinations())[0][field]


def change(database, statement):
    with database.writing() as connection:
        connection.execute(statement)


@pytest.fixture
def mailbox():
    with Mailbox().running() as running:
        yield running


@pytest.fixture
def receiver():
    with Receiver() as running:
        yield running


def test_each_tutor_gets_one_mail_with_a_count_and_a_link_and_no_student(database, mailbox):
    post = Post(database, **mailbox.settings).queue()
    assert (post.deliver(), post.deliver(3600), post.state("waiting")) == (3, 0, 0)
    assert mailbox.recipients == EVERY_TUTOR
    assert mailbox.to(MENTOR)["Subject"] == "1 student may be worth a conversation"
    assert mailbox.to(BIO_TUTOR).get_content().split() == [
        *["2", "students", "may", "be", "worth", "a", "conversation."],
        *["Open", "your", "inbox:", f"{ADDRESS}/inbox"],
    ]


def test_a_mail_that_names_one_student_links_to_them(database, mailbox):
    Post(database, notify_names=True, **mailbox.settings).queue().deliver()
    assert mailbox.to(MENTOR).get_content().split()[-1] == f"{ADDRESS}/student?id={BOTH}"
    assert mailbox.to(BIO_TUTOR).get_content().split()[-1] == f"{ADDRESS}/inbox"


def test_a_second_course_is_not_a_second_notification(database, mailbox):
    post = Post(database, **mailbox.settings)
    for course in BIO, ART:
        post.queue(cases.c.student == BOTH, cases.c.course == course).deliver(600)
    assert mailbox.recipients == EVERY_TUTOR and post.state("waiting") == 0


def test_a_new_concern_days_later_is_told(database, mailbox):
    post = Post(database, **mailbox.settings)
    for course in BIO, ART:
        post.queue(cases.c.student == BOTH, cases.c.course == course).deliver(3 * 86_400)
    assert mailbox.recipients.count(MENTOR) == 2


def test_names_when_asked_for_go_to_the_right_tutor_and_never_into_a_header(database, mailbox):
    name = "=cmd() <script>\r\nBcc: spy@example.org"
    change(database, update(people).where(people.c.student == BOTH).values(name=name))
    forged = f"{ART_TUTOR}\r\nBcc: spy@example.org"
    change(database, update(tutors).where(tutors.c.tutor == ART_TUTOR).values(email=forged))
    post = Post(database, **mailbox.settings, notify_names=True).queue()
    post.deliver()
    assert mailbox.recipients == [BIO_TUTOR, MENTOR]
    assert "is not an e-mail address" in post.state("problem")
    message = mailbox.to(BIO_TUTOR)
    assert message.get_content_type() == "text/plain" and "spy" not in str(message.items())
    body, reason = message.get_content(), json.loads(case_of(database, BIO, BOTH).reasons)[0]
    assert "=cmd() <script> Bcc: spy@example.org" in body and NAMES[BIO_ONLY] in body
    assert f"- Biology: {reason}" in body and "Drawing" not in body


def test_a_digest_waits_for_its_hour(database, mailbox):
    post = Post(database, **mailbox.settings, mail_digest_hour=8, timezone="Europe/Paris")
    assert post.queue(cases.c.student == BOTH).deliver() == 0  # At 04:00 in Paris.
    assert post.queue(cases.c.student != BOTH).deliver(4 * 3600 - 1) == 0
    assert post.deliver(2) == 3
    assert mailbox.to(ART_TUTOR)["Subject"].startswith("2 students")


@given(st.integers(1_740_000_000, 1_770_000_000), st.integers(3, 23))
def test_a_digest_is_due_at_its_local_hour_within_a_day(now, hour):
    settings = Settings(**Mailbox().settings, mail_digest_hour=hour, timezone="Europe/Paris")
    due = destinations_of(settings, ADDRESS)[0].first_try(now)
    assert 0 <= due - now < 25 * 3600
    assert f"{datetime.fromtimestamp(due, ZoneInfo('Europe/Paris')):%H%M}" == f"{hour:02d}00"


def test_a_dead_server_is_tried_less_and_less_often_and_loses_nothing(database):
    mailbox = Mailbox()
    post = Post(database, **mailbox.settings).queue()
    assert [post.deliver(after) for after in (0, 5, 10)] == [0, 0, 0]
    assert post.state("waiting") == 4 and "refused" in post.state("problem")
    with mailbox.running():
        assert [post.deliver(19), post.deliver(1)] == [0, 3]
    assert (post.state("waiting"), post.state("problem")) == (0, None)


def test_one_refused_address_holds_up_nobody_and_repeats_nothing(database, mailbox):
    post, mailbox.refused = Post(database, **mailbox.settings).queue(), {ART_TUTOR}
    assert [post.deliver(), post.deliver(60)] == [2, 0]
    assert "550" in post.state("problem")
    mailbox.refused = set()
    post.deliver(60)
    assert mailbox.recipients == EVERY_TUTOR and post.state("waiting") == 0


def test_a_student_with_no_tutor_waits_for_an_administrator(database, mailbox):
    for table in course_tutors, personal_tutors:
        change(database, delete(table))
    change(database, update(accounts).values(admin=False))
    post = Post(database, **mailbox.settings).queue()
    assert post.deliver() == 0 and "no tutor" in post.state("problem")
    change(database, update(accounts).where(accounts.c.tutor == ADMIN).values(admin=True))
    post.deliver(60)
    assert mailbox.to(ADMIN)["Subject"].startswith("3 students")


def test_neither_a_closed_case_nor_a_disabled_tutor_gets_mail(database, mailbox):
    post = Post(database, **mailbox.settings).queue()
    change(database, update(cases).where(cases.c.course == ART).values(closed=NOW))
    with database.writing() as connection:
        disable_account(connection, MENTOR)
    post.deliver()
    assert mailbox.recipients == [BIO_TUTOR] and post.state("waiting") == 0


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_the_password_goes_only_to_a_server_that_is_trusted(database, tmp_path, security):
    def check(server, session, envelope, mechanism, given):
        logins.append(given.password)
        return AuthResult(success=True)

    authority, tls, logins = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), []
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    secured = {"tls_context" if security == "starttls" else "ssl_context": tls}
    with Mailbox().running(**secured, authenticator=check, auth_require_tls=False) as mailbox:
        account = {"smtp_security": security, "smtp_username": "bell", "smtp_password": "secret"}
        post = Post(database, **mailbox.settings | account).queue()
        assert post.deliver() == 0 and "CERTIFICATE" in post.state("problem") and not logins
        post = Post(database, **mailbox.settings | account, smtp_ca_file=tmp_path / "ca.pem")
        assert post.deliver(60) == 3 and logins == [b"secret"]


def test_each_alert_is_a_signed_webhook(database, receiver):
    assert Post(database, webhooks={"sis": receiver.webhook}).queue().deliver() == 4
    verified = {
        headers["webhook-id"]: Webhook(SECRET).verify(body, headers)
        for body, headers in receiver.taken
    }
    case = case_of(database, BIO, BIO_ONLY)
    kind, data = verified[case.id]["type"], verified[case.id]["data"]
    assert (kind, data["student"], data["course"]) == ("alert.raised", BIO_ONLY, BIO)
    assert data["reasons"] == json.loads(case.reasons) and len(verified) == 4


@pytest.mark.parametrize("status", [400, 500, 302, 410, 429, 503])
def test_a_webhook_that_fails_is_tried_until_each_alert_is_taken_once(database, receiver, status):
    answers = iter([200, status, 200, 200])
    receiver.answer = lambda body: next(answers)
    post = Post(database, webhooks={"sis": receiver.webhook}).queue()
    assert post.deliver() == (3 if status in (400, 500) else 1)
    assert str(status) in post.state("problem")
    receiver.answer = lambda body: 200
    post.deliver(10)
    assert len({headers["webhook-id"] for _, headers in receiver.taken}) == len(receiver.taken) == 4


def test_two_processes_never_send_at_once_and_a_killed_ones_lease_runs_out(database, receiver):
    post = Post(database, webhooks={"sis": receiver.webhook}).queue()
    with database.writing() as connection:
        assert Queue("webhook:sis", "a process that was killed").take(connection, NOW)
    assert [post.deliver(59), post.deliver(2)] == [0, 4]


def test_an_alert_that_is_erased_in_mid_round_is_not_sent(database, receiver):
    def erase_the_rest(body):
        change(database, delete(outbox))
        return 200

    receiver.answer = erase_the_rest
    assert Post(database, webhooks={"sis": receiver.webhook}).queue().deliver() == 1


def test_destinations_that_hang_delay_no_other(database, receiver):
    released = threading.Event()

    async def run(couriers):
        tasks = [asyncio.create_task(keep_delivering(each)) for each in couriers]
        await asyncio.to_thread(eventually, lambda: len(receiver.taken) == 4)
        waiting = len(hung.taken), post.state("problem")
        released.set()
        await asyncio.to_thread(eventually, lambda: len(hung.taken) == 8 * 4)
        for task in tasks:
            task.cancel()
        return waiting

    with Receiver(lambda body: released.wait(120) and 200) as hung:
        hooks = {f"hung{number}": hung.webhook for number in range(8)} | {"sis": receiver.webhook}
        post = Post(database, webhooks=hooks).queue()
        assert asyncio.run(run(post.couriers())) == (0, None)


def test_chat_gets_one_count_and_names_only_if_asked(database, receiver):
    change(database, update(people).values(name="<!channel> @all"))
    chats = {"team": f"json://{receiver.address}/"}
    receiver.answer = lambda body: 500
    post = Post(database, chats=chats).queue(cases.c.student == BOTH)
    assert post.deliver() == 0 and receiver.address not in post.state("problem")
    receiver.answer = lambda body: 200
    post.deliver(10)
    Post(database, chats=chats, notify_names=True).queue().deliver(600)
    plain, named = (json.loads(body)["message"] for body, _ in receiver.taken)
    assert plain.startswith("1 student may") and plain.endswith(f"{ADDRESS}/inbox")
    assert "channel" not in plain and "Biology" not in plain
    assert "!channel" in named and "<!" not in named and "@" not in named


def test_teams_and_slack_addresses_are_understood():
    chats = {
        "slack": "https://hooks.slack.com/services/T00000000/B00000000/abcdefghijklmnopqrstuvwx",
        "teams": "workflows://example.invalid:443/0123456789abcdef0123456789abcdef/signature",
    }
    assert [each.name for each in destinations_of(Settings(chats=chats), ADDRESS)] == [
        "chat:slack",
        "chat:teams",
    ]
    with pytest.raises(EarlybellError, match="chat:team is not a URL"):
        destinations_of(Settings(chats={"team": "nonsense://token"}), ADDRESS)


@pytest.mark.parametrize(
    ("settings", "why"),
    [
        ({"smtp_host": "mail"}, "mail_from"),
        ({"smtp_username": "a", "smtp_password": "b", "smtp_security": "none"}, "in the clear"),
        ({"webhooks": {"sis": {"url": "https://example.org", "secret": "hunter2"}}}, "whsec_"),
        ({"oidc_issuer": "https://example.org"}, "oidc_client_id"),
        ({"retention_days": 1}, "30"),
    ],
)
def test_unsafe_or_half_given_settings_are_refused(settings, why):
    with pytest.raises(EarlybellError, match=why) as refusal:
        load_settings(**settings)
    assert "hunter2" not in str(refusal.value)


def test_the_notify_command_tries_lists_and_sends(database, earlybell, mailbox, receiver):
    assert "No destination is configured" in earlybell("notify", "test", status=1).stderr
    earlybell.settings |= mailbox.settings | {"webhooks": json.dumps({"sis": receiver.webhook})}
    assert earlybell("notify", "test", "--to", ADMIN).stdout == "email: sent\nwebhook:sis: sent\n"
    assert mailbox.to(ADMIN)["Subject"] == "A test from earlybell"
    assert Webhook(SECRET).verify(*receiver.taken[0])["type"] == "alert.test"
    Post(database, **mailbox.settings, webhooks={"sis": receiver.webhook}).queue()
    receiver.answer = lambda body: 503
    assert "still wait for webhook:sis" in earlybell("notify", "send", status=1).stderr
    waiting = {row["destination"]: row["waiting"] for row in earlybell.rows("notify")}
    assert (waiting["email"], waiting["webhook:sis"]) == ("0", "4")
