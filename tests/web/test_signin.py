import re
from urllib.parse import urljoin, urlsplit

from hypothesis import given
from hypothesis import strategies as st

from earlybell.store.engine.database import Database
from earlybell.store.people.credentials import Kind
from earlybell.web.pages.signin import local_path
from tests.privacy.traces import traces
from tests.web.school import ADMIN, ART_TUTOR, BIO, BIO_TUTOR, PASSWORD, Served


def sign_in(visitor, login=BIO_TUTOR, password=PASSWORD, path="/login"):
    return visitor.submit(path, login=login, password=password)


def is_in(visitor):
    return visitor.get("/inbox").status_code == 200


def test_a_password_leads_back_to_the_page_that_was_wanted(served):
    visitor = served.nobody()
    form = visitor.get(f"/course?id={BIO}").headers["location"]
    answer = sign_in(visitor, f" {BIO_TUTOR.upper()} ", path=form)
    assert answer.headers["location"] == f"/course?id={BIO}"
    assert "httponly; samesite=lax" in answer.headers["set-cookie"]
    assert is_in(visitor)


@given(st.text("/\\:@.\t\nab%?"))
def test_signing_in_never_leads_to_another_site(wanted):
    path = local_path(wanted).replace("\\", "/").replace("\t", "")  # As browsers read it.
    assert urlsplit(urljoin("https://school.example/login", path)).netloc == "school.example"


def test_a_wrong_password_and_an_unknown_login_look_alike(served):
    visitor = served.nobody()
    wrong, unknown = sign_in(visitor, password="x"), sign_in(visitor, "who@example.org")
    assert wrong.status_code == unknown.status_code == 401
    assert wrong.text.replace(BIO_TUTOR, "") == unknown.text.replace("who@example.org", "")
    assert not is_in(visitor)


def test_guessing_is_throttled_for_that_login_only(served):
    statuses = [sign_in(served.nobody(), password="guess").status_code for _ in range(6)]
    assert statuses == [401] * 5 + [429]
    assert sign_in(served.nobody()).status_code == 429
    assert sign_in(served.nobody(), ART_TUTOR).status_code == 303


def test_a_client_that_tries_many_logins_is_throttled(served):
    for number in range(30):
        served.site.throttle.settle(f"login{number}", "127.0.0.1", succeeded=False)
    assert sign_in(served.nobody()).status_code == 429


def test_signing_out_ends_a_copy_of_the_cookie_too(served):
    visitor = served.signed_in(BIO_TUTOR)
    copy = served.nobody(cookies=dict(visitor.cookies))
    assert is_in(copy)
    visitor.submit("/logout")
    assert not is_in(copy)


def test_the_first_link_makes_one_administrator_once(place):
    with Served(Database(place)).running() as served:
        key, spare, visitor = (
            served.key(Kind.SETUP, ""),
            served.key(Kind.SETUP, ""),
            served.nobody(),
        )
        assert "first account" in visitor.text("/welcome", key=key)
        short = visitor.submit("/welcome", key=key, login=ADMIN, password="short")
        assert short.status_code == 400 and "12 to 256" in short.text
        made = visitor.submit("/welcome", key=key, login=ADMIN, password=PASSWORD)
        assert made.headers["location"] == "/setup"
        for path, advice in ("/inbox", "ingest"), ("/campus", "ingest"), ("/system", "notify test"):
            assert f"earlybell {advice}" in visitor.text(path)
        for again, status in (key, 410), (spare, 400):
            late = served.nobody().submit("/welcome", key=again, login="x", password=PASSWORD)
            assert late.status_code == status


def test_a_new_password_ends_other_sessions(served):
    here, elsewhere = served.signed_in(BIO_TUTOR), served.signed_in(BIO_TUTOR)
    new = "another long password"
    assert here.submit("/account/password", current="wrong", password=new).status_code == 400
    here.submit("/account/password", current=PASSWORD, password=new)
    assert is_in(here) and not is_in(elsewhere)
    assert sign_in(elsewhere).status_code == 401
    assert sign_in(elsewhere, password=new).status_code == 303


def test_a_new_password_ends_api_tokens_however_it_is_set(served):
    new, program = "another long password", served.caller(BIO_TUTOR)
    served.signed_in(BIO_TUTOR).submit("/account/password", current=PASSWORD, password=new)
    assert program.get("/api/cases").status_code == 401
    program, link = served.caller(BIO_TUTOR), served.key(Kind.INVITATION, BIO_TUTOR)
    assert served.nobody().submit("/welcome", key=link, password=PASSWORD).is_redirect
    assert program.get("/api/cases").status_code == 401


def test_a_token_works_until_its_owner_revokes_it_and_is_never_stored(served):
    tutor = served.signed_in(BIO_TUTOR)
    page = tutor.submit("/account/tokens", label="script").text
    token, id_ = re.search(r"eb_token_[\w-]+", page)[0], re.search(r'value="(\w{64})"', page)[1]
    program = served.nobody(headers={"Authorization": f"Bearer {token}"})
    served.signed_in(ART_TUTOR).submit("/account/tokens/revoke", token=id_)
    assert program.get("/api/cases").status_code == 200
    assert traces(served.database.place, [id_, token]) == {id_}
    tutor.submit("/account/tokens/revoke", token=id_)
    assert program.get("/api/cases").status_code == 401


def test_behind_https_the_cookie_is_for_https_only(database):
    with Served(database, site_url="https://school.example").running() as served:
        cookie = served.nobody().get("/login").headers["set-cookie"]
    assert cookie.startswith("__Host-") and "secure" in cookie


def test_the_accounts_command_invites_grants_and_disables(served, earlybell):
    link = earlybell("accounts", "add", "New@example.org", "--course", BIO).stdout.strip()
    assert link.startswith("http://127.0.0.1:8000/welcome?key=")
    visitor = served.nobody()
    visitor.submit("/welcome", key=link.split("=")[1], password=PASSWORD, login=ADMIN)
    assert "Biology" in visitor.text("/campus") and visitor.get("/system").status_code == 403
    token = earlybell("accounts", "token", "new@example.org").stdout.strip()
    program = served.nobody(headers={"Authorization": f"Bearer {token}"})
    assert len(program.get("/api/students").json()["items"]) == 50
    earlybell("accounts", "withdraw", "new@example.org", "--course", BIO)
    assert program.get("/api/students").json()["items"] == []
    earlybell("accounts", "disable", "new@example.org")
    assert not is_in(visitor) and program.get("/api/students").status_code == 401
    assert "no access" in earlybell("accounts", "invite", "new@example.org", status=1).stderr
    assert {row["login"]: row["disabled"] for row in earlybell.rows("accounts")}[
        "new@example.org"
    ] == "true"


def test_an_invitation_leads_to_the_port_that_is_served(earlybell):
    server = earlybell.serve()
    link = earlybell("accounts", "add", "new@example.org").stdout
    assert link.startswith(f"{server.url}/welcome?key=")
