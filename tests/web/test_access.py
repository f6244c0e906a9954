"""Every route, as each kind of caller who must be kept out."""

import re

import pytest
from fastapi.routing import iter_route_contexts
from sqlalchemy import select

from earlybell.store.intake.sources import add_source
from earlybell.store.people.accounts import disable_account, withdraw
from earlybell.store.people.credentials import Kind
from earlybell.store.schema.core import cases
from earlybell.store.schema.site import handling, steps
from tests.web.school import (
    ADMIN,
    ART,
    ART_ONLY,
    ART_TUTOR,
    BIO,
    BIO_ONLY,
    BIO_TUTOR,
    BOTH,
    MENTOR,
    NAMES,
)

ENTRANCES = {"/login", "/logout", "/welcome", "/login/sso", "/login/sso/callback", "/static"}
WALKED_APART = "/setup", "/upload", "/lti/", "/me"  # In their own tests.
NOTE = "a private note about biology"
SECRETS = BIO_ONLY, NAMES[BIO_ONLY], "Biology", NOTE, "b07"
RANDOM_HEX = re.compile("[0-9a-f]{20,}")  # A token's hash holds "b07" one time in seventy.


def requests_about_biology(case):
    """A request for each route. A new route fails the tests below until it is listed."""
    course, student = {"params": {"id": BIO}}, {"params": {"id": BIO_ONLY}}
    step = {"student": BIO_ONLY, "case": case, "action": "resolved"}
    return {
        ("GET", "/"): {},
        ("GET", "/inbox"): {},
        ("GET", "/inbox/live"): {},
        ("GET", "/sight"): {},
        ("GET", "/students"): {},
        ("GET", "/students.csv"): {},
        ("GET", "/student"): student,
        ("POST", "/student/steps"): {"data": step},
        ("GET", "/referrals"): {},
        ("GET", "/referral"): {"params": {"id": 1}},
        ("POST", "/referral/steps"): {"data": {"referral": 1, "action": "take up"}},
        ("GET", "/overdue"): {},
        ("GET", "/review"): {},
        ("GET", "/many"): {"params": {"student": BIO_ONLY}},
        ("GET", "/many.csv"): {"params": {"student": BIO_ONLY}},
        ("POST", "/many/steps"): {"data": {"student": BIO_ONLY, "action": "contacted"}},
        ("POST", "/held"): {"data": {"held": "{}"}},
        ("GET", "/course"): course,
        ("GET", "/course.csv"): course,
        ("GET", "/campus"): {},
        ("GET", "/follow-up"): {"params": {"course": BIO}},
        ("GET", "/system"): {},
        ("GET", "/access-log"): {},
        ("GET", "/account"): {},
        ("POST", "/account/password"): {"data": {"current": "x", "password": "y"}},
        ("POST", "/account/tokens"): {"data": {"label": "mine"}},
        ("POST", "/account/tokens/revoke"): {"data": {"token": "x"}},
        ("GET", "/api/openapi.json"): {},
        ("GET", "/api/students"): {"params": {"course": BIO}},
        ("GET", "/api/students/{student:path}"): {"url": f"/api/students/{BIO_ONLY}"},
        ("GET", "/api/alerts"): {},
        ("GET", "/api/referrals"): {},
        ("POST", "/api/referrals/{referral}/steps"): {
            "url": "/api/referrals/1/steps",
            "json": {"action": "take up"},
        },
        ("POST", "/api/cases"): {"json": {"course": BIO, "student": "b07", "note": NOTE}},
        ("GET", "/api/cases"): {"params": {"student": BIO_ONLY}},
        ("GET", "/api/cases/{case}"): {"url": f"/api/cases/{case}"},
        ("POST", "/api/cases/{case}/steps"): {
            "url": f"/api/cases/{case}/steps",
            "json": {"action": "resolved"},
        },
    }


def walk(served, visitor):
    requests = requests_about_biology(served.case(BIO, BIO_ONLY).id)
    routes = iter_route_contexts(served.app.routes)
    guarded = [
        route
        for route in routes
        if route.path not in ENTRANCES and not route.path.startswith(WALKED_APART)
    ]
    assert {(method, route.path) for route in guarded for method in route.methods} == {*requests}
    served.site.stopping.set()  # So that the live stream ends.
    answers = {}
    for (method, path), request in requests.items():
        name = f"{path} (POST)" if method == "POST" and ("GET", path) in requests else path
        if "data" in request:
            answers[name] = visitor.submit(path, **request["data"])
        else:
            answers[name] = visitor.request(method, **{"url": path} | request)
    return answers


def casework(served):
    with served.database.reading() as connection:
        return [connection.execute(select(table)).all() for table in (cases, steps, handling)]


def leaks(answers):
    texts = {path: RANDOM_HEX.sub("", answer.text) for path, answer in answers.items()}
    return {path for path, text in texts.items() if any(secret in text for secret in SECRETS)}


def with_token(served, login):
    visitor = served.signed_in(login)
    visitor.headers["Authorization"] = f"Bearer {served.key(Kind.TOKEN, login)}"
    return visitor


@pytest.fixture
def noted(served):
    tutor = served.signed_in(BIO_TUTOR)
    for student in BIO_ONLY, BOTH:
        case = served.case(BIO, student).id
        tutor.submit("/student/steps", student=student, case=case, action="note", note=NOTE)
    return served


@pytest.mark.parametrize("who", ["nobody", "source", "source as xAPI sends it", "disabled", "late"])
def test_no_route_answers_an_outsider(noted, who):
    with noted.database.writing() as connection:
        token = add_source(connection, "moodle", "", noted.now)
    visitor = {
        "nobody": noted.nobody(),
        "source": noted.nobody(headers={"Authorization": f"Bearer {token}"}),
        "source as xAPI sends it": noted.nobody(auth=("moodle", token)),
    }.get(who) or with_token(noted, ADMIN)
    if who == "disabled":
        with noted.database.writing() as connection:
            disable_account(connection, ADMIN)
    noted.now += 86_401 * (who == "late")
    before = casework(noted)
    for path, answer in walk(noted, visitor).items():
        if path.startswith("/api/"):
            assert answer.status_code == 401, path
        else:
            assert answer.status_code == 303, path
            assert answer.headers["location"].startswith("/login") and not answer.text
    assert casework(noted) == before


def test_no_route_shows_or_changes_another_tutors_course(noted):
    before = casework(noted)
    answers = walk(noted, with_token(noted, ART_TUTOR))
    assert leaks(answers) == set()
    assert casework(noted) == before
    assert {path for path, answer in answers.items() if answer.status_code == 404} == {
        *("/referral", "/referral/steps", "/api/referrals/{referral}/steps"),
        *("/many", "/many.csv", "/many/steps", "/api/cases (POST)"),
        *("/student", "/student/steps", "/course", "/course.csv"),
        *("/api/students/{student:path}", "/api/cases/{case}", "/api/cases/{case}/steps"),
    }
    assert answers["/system"].status_code == answers["/access-log"].status_code == 403
    assert NAMES[ART_ONLY] in answers["/inbox"].text


def test_the_same_walk_shows_an_administrator_everything(noted):
    answers = walk(noted, with_token(noted, ADMIN))
    assert leaks(answers) == {
        *("/inbox", "/student", "/course", "/course.csv", "/campus", "/follow-up", "/access-log"),
        *("/students", "/students.csv", "/many", "/many.csv", "/api/cases (POST)"),
        *("/api/students", "/api/students/{student:path}", "/api/alerts", "/api/cases"),
        *("/api/cases/{case}", "/api/cases/{case}/steps"),
    }


def test_a_shared_student_shows_each_tutor_only_their_own_course(noted):
    page = noted.signed_in(ART_TUTOR).text("/student", id=BOTH)
    record = noted.caller(ART_TUTOR).get(f"/api/students/{BOTH}").text
    assert "Drawing" in page and ART in record
    shown = RANDOM_HEX.sub("", page + record)
    assert not [secret for secret in (*SECRETS, BIO) if secret in shown]


def test_a_personal_tutor_sees_all_of_their_tutee_and_none_of_the_class(noted):
    mentor = noted.signed_in(MENTOR)
    page = mentor.text("/student", id=BOTH)
    assert all(text in page for text in ("Biology", "Drawing", NOTE))
    assert [
        mentor.get(path, params={"id": BIO}).status_code for path in ("/course", "/course.csv")
    ] == [404, 404]
    assert mentor.get("/student", params={"id": BIO_ONLY}).status_code == 404
    listed = noted.caller(MENTOR).get("/api/students").json()["items"]
    assert [(each["course"], each["student"]) for each in listed] == [(ART, BOTH), (BIO, BOTH)]


def test_a_withdrawn_course_is_closed_to_an_open_session_at_once(served):
    tutor = served.signed_in(BIO_TUTOR)
    assert "Biology" in tutor.text("/course", id=BIO) and "Biology" in tutor.text("/campus")
    with served.database.writing() as connection:
        withdraw(connection, BIO_TUTOR, [BIO], [])
    assert tutor.get("/course", params={"id": BIO}).status_code == 404
    assert "Biology" not in tutor.text("/campus") + tutor.text("/inbox")


def test_one_kind_of_credential_does_not_stand_for_another(served):
    assert served.signed_in(ADMIN).get("/api/cases").status_code == 401
    assert served.caller(ADMIN).get("/inbox").status_code == 303
    token, invitation = served.key(Kind.TOKEN, ADMIN), served.key(Kind.INVITATION, ADMIN)
    assert served.nobody().get("/welcome", params={"key": token}).status_code == 410
    as_token = {"Authorization": f"Bearer {invitation}"}
    assert served.nobody().get("/api/cases", headers=as_token).status_code == 401


def test_the_live_stream_tells_only_of_ones_own_cases_and_ends_with_the_session(served):
    def note(course, student):
        path = f"/api/cases/{served.case(course, student).id}/steps"
        served.caller(ADMIN).post(path, json={"action": "contacted"}).raise_for_status()
        served.now += 21  # Past the heartbeat, so that the stream speaks in any event.

    with served.signed_in(ART_TUTOR).stream("GET", "/inbox/live") as stream:
        messages = filter(None, stream.iter_lines())
        first = next(messages)
        note(BIO, BIO_ONLY)
        assert next(messages) == first
        note(ART, ART_ONLY)
        assert next(messages) != first
        with served.database.writing() as connection:
            disable_account(connection, ART_TUTOR)
        served.now += 1
        assert list(messages) == []


def test_every_form_needs_its_own_sessions_csrf_token(served):
    visitor, before = served.signed_in(ADMIN), casework(served)
    other = served.nobody().text("/login").split('name="csrf" value="')[1].split('"')[0]
    forms = [
        route.path
        for route in iter_route_contexts(served.app.routes)
        if "POST" in (route.methods or ()) and not route.path.startswith(("/api/", "/lti/"))
    ]
    step = {"student": BOTH, "case": served.case(BIO, BOTH).id, "action": "resolved"}
    assert len(forms) >= 7
    for path in forms:
        for csrf in {}, {"csrf": ""}, {"csrf": other}, {"csrf": "é"}:
            assert visitor.post(path, data=step | csrf).status_code == 403, path
    assert casework(served) == before


def test_every_answer_carries_the_policy_and_is_not_cached(served):
    for path, answer in walk(served, with_token(served, ADMIN)).items():
        policy = answer.headers["content-security-policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy, path
        assert answer.headers["cache-control"] == "no-store", path


def test_who_saw_whom_is_logged_once_a_sitting(served):
    tutor = served.signed_in(BIO_TUTOR)
    for _ in range(3):
        tutor.text("/student", id=BIO_ONLY)
    tutor.text("/inbox"), tutor.text("/course", id=BIO), tutor.text("/course.csv", id=BIO)
    served.caller(ADMIN).get(f"/api/students/{BIO_ONLY}")
    served.signed_in(ART_TUTOR).text("/inbox")
    served.now += 600
    tutor.text("/student", id=BIO_ONLY)
    log = served.signed_in(ADMIN).words("/access-log", student=BIO_ONLY)
    log = re.sub(r"18 Sep, 02:\d\d |Bea Biologist ", "", log)
    assert log.count(f"{BIO_TUTOR} {BIO_ONLY} Student page") == 2
    for line in "Inbox", "Course page":
        assert f"{BIO_TUTOR} {BIO_ONLY} {line}" in log
    assert f"{BIO_TUTOR} {BIO_ONLY} CSV export" in log
    assert f"{ADMIN} {BIO_ONLY} API" in log and ART_TUTOR not in log


def test_a_huge_body_is_refused(served):
    assert served.nobody().post("/login", data={"login": "x" * 200_000}).status_code == 413
