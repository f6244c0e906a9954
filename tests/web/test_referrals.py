"""Teams: what they see, what they are told, and what is kept to them."""

import json
import re

import pytest
from sqlalchemy import select

from earlybell.outreach.dispatch import couriers_of
from earlybell.settings import Settings
from earlybell.store.cases.inbox import inbox_state
from earlybell.store.people.accounts import add_account, grant
from earlybell.store.people.scope import Viewer
from earlybell.store.people.teams import add_member, add_team, remove_member
from earlybell.store.people.units import UnitGrant, add_unit_grants, place
from earlybell.store.schema.referrals import referral_news, referrals
from earlybell.units import Place, Unit
from tests.outreach.receivers import Mailbox
from tests.privacy.traces import traces
from tests.web.school import ADMIN, ART, ART_ONLY, BIO, BIO_ONLY, BIO_TUTOR, BOTH, MENTOR, NAMES
from tests.web.test_access import walk, with_token
from tests.web.test_browser import forget
from tests.web.test_cases import DAY, act, rows
from tests.web.test_forms import send

CARER, BURSAR, HEAD = "carer@example.org", "bursar@example.org", "dean@example.org"
WHY, KEPT, REPLY = "Trouble at home", "Sees a counsellor", "We have met"
ON_ONE_STORE = pytest.mark.parametrize("store_kind", ["sqlite"])


@pytest.fixture
def referred(served):
    """Wellbeing has the biology case of the student who has two. It is referral 1."""
    with served.database.writing() as connection:
        for team, login in ("Wellbeing", CARER), ("Finance", BURSAR):
            add_member(connection, add_team(connection, team), login, leads=True)
    mentor = served.signed_in(MENTOR)
    act(served, mentor, "note", BOTH, [ART], note="About drawing")
    act(served, mentor, "note", BOTH, [BIO], note="About cells")
    assert act(served, mentor, "refer", BOTH, team="wellbeing", note=WHY).is_redirect
    return served


def step(visitor, action, referral=1, **fields):
    return visitor.submit("/referral/steps", referral=referral, action=action, **fields)


def version(served, login):
    with served.database.reading() as connection:
        return inbox_state(connection, Viewer(login, "", False), served.site.today)[1]


def test_a_team_sees_that_case_and_no_more_of_the_student(referred):
    carer, case = with_token(referred, CARER), referred.case(BIO, BOTH).id
    page = carer.words("/referral", id=1)
    assert all(text in page for text in (NAMES[BOTH], "Biology", WHY, "About cells"))
    assert "Waiting for your team to take up: 1 referral" in carer.words("/students")
    assert "Found in 1 referral" in carer.words("/students", q="twocourse emile")
    assert "Found in" not in carer.words("/students", q="bea")
    assert NAMES[BOTH] in carer.text("/referrals", csv="referrals")
    assert [each["id"] for each in carer.get("/api/cases").json()["items"]] == [case]
    for path in f"/student?id={BOTH}", f"/api/students/{BOTH}", f"/many?student={BOTH}":
        assert carer.get(path).status_code == 404
    for action in "resolved", "refer", "note":
        taken = {"action": action, "note": "x", "team": "Finance"}
        assert carer.post(f"/api/cases/{case}/steps", json=taken).status_code == 404
    everything = page + "".join(answer.text for answer in walk(referred, carer).values())
    assert not re.findall(f"Drawing|About drawing|{BIO_ONLY}|{ART_ONLY}", everything)
    assert referred.signed_in(BURSAR).get("/referral?id=1").status_code == 404
    log = referred.signed_in(ADMIN).words("/access-log", student=BOTH)
    assert CARER in log and BURSAR not in log


@ON_ONE_STORE
def test_each_role_is_offered_only_the_pages_that_hold_something_for_it(referred):
    def menu(visitor):
        return re.findall(r'<a href="/([^"]+)"', visitor.text("/account").split("</nav>")[0])

    carer, of_students = referred.signed_in(CARER), ["inbox", "students", "follow-up"]
    assert menu(carer) == ["referrals", "overdue", "upload"]
    assert carer.get("/inbox").headers["location"] == "/referrals"
    assert 'aria-label="All students" action="/referrals"' in carer.text("/account")
    assert f"Not yet taken up Why: {WHY}" in carer.words("/referral", id=1)
    assert menu(referred.signed_in(MENTOR)) == [*of_students, "referrals", "upload"]
    with referred.database.writing() as connection:
        grant(connection, CARER, [ART], [])
    assert menu(carer)[:3] == ["inbox", "students", "campus"]
    assert NAMES[ART_ONLY] in carer.words("/inbox")


def test_each_note_reaches_only_its_readers(referred):
    carer, tutor = with_token(referred, CARER), with_token(referred, BIO_TUTOR)
    step(carer, "take up")
    before = version(referred, BIO_TUTOR)
    step(carer, "reply", team_note=KEPT)
    assert version(referred, BIO_TUTOR) == before
    step(carer, "reply", note=REPLY)
    act(referred, tutor, "refer", BOTH, team="Finance", note="Owes fees")
    readers = carer, tutor, with_token(referred, ADMIN), with_token(referred, BURSAR)
    paths = (
        "/referral?id=1",
        "/referral?id=2",
        "/api/cases",
        "/api/referrals",
        f"/student?id={BOTH}",
    )
    read = ["".join(reader.get(path).text for path in paths) for reader in readers]
    assert [[text in own for text in (KEPT, REPLY, WHY, "Owes fees")] for own in read] == [
        [True, True, True, False],
        [False, True, True, True],
        [False, True, True, True],
        [False, False, False, True],
    ]
    assert "Wellbeing" not in read[3] and "Finance" not in read[0]


@ON_ONE_STORE
def test_the_referrer_sees_it_taken_up_and_closed_and_the_team_then_keeps_only_its_record(referred):
    carer, mentor = with_token(referred, CARER), referred.signed_in(MENTOR)
    assert "Not yet taken up" in mentor.words("/student", id=BOTH)
    assert step(mentor, "close referral").status_code == 400
    referred.now += 3600
    page = carer.text("/referral", id=1)
    assert "Taken up." in send(carer, page, "/referral/steps", action="take up").text
    assert "only they can close it" in step(mentor, "withdraw referral").text
    referred.now += 3600
    step(carer, "close referral", team_note=KEPT, note=REPLY)
    told = mentor.words("/student", id=BOTH)
    assert re.search(f"Taken up 18 Sep, 03:01 by {CARER} Closed 18 Sep, 04:01", told)
    assert REPLY in told and referred.case(BIO, BOTH).closed is None
    assert "Wellbeing 1 1 1 60 minutes" in mentor.words("/follow-up")
    record = carer.words("/referral", id=1)
    assert KEPT in record and "About cells" not in record and "Alert raised" not in record
    assert carer.get("/api/cases").json()["items"] == []


@ON_ONE_STORE
def test_a_withdrawal_or_leaving_the_team_ends_all_sight(referred):
    carer, mentor = referred.signed_in(CARER), referred.signed_in(MENTOR)
    assert step(carer, "withdraw referral").status_code == 400
    step(mentor, "withdraw referral")
    assert carer.get("/referral?id=1").status_code == 404
    act(referred, mentor, "refer", BOTH, [ART], team="Wellbeing", note=WHY)
    assert "Drawing" in carer.text("/referrals") and "Biology" not in carer.text("/referrals")
    with referred.database.writing() as connection:
        remove_member(connection, "Wellbeing", CARER)
    assert carer.get("/referral?id=2").status_code == 404


@ON_ONE_STORE
def test_the_students_page_opens_refers_and_keeps_a_note_and_says_what_is_missing(referred):
    tutor, mentor = referred.signed_in(BIO_TUTOR), referred.signed_in(MENTOR)
    for fields, said in (
        ({"team": "Wellbeing", "note": WHY}, "with Wellbeing already"),
        ({"team": "Finance"}, "why you are referring"),
        ({"note": WHY}, "Choose a team"),
        ({"team": "Finance", "note": WHY, "courses": [BIO, ART]}, "Which case do you refer?"),
    ):
        assert said in act(referred, mentor, "refer", BOTH, **fields).text
    page = tutor.text("/student", id="b03")
    assert "what the concern is" in send(tutor, page, "/student/steps", action="open").text
    for _ in range(2):
        assert (
            "The case is open." in send(tutor, page, "/student/steps", action="open", note=WHY).text
        )
    assert f"{WHY} Opened today" in tutor.words("/inbox")
    assert rows(tutor)[0] == "b03"
    assert "b03" not in json.dumps(
        [each["student"] for each in referred.caller(ADMIN).get("/api/alerts").json()["items"]]
    )
    page = tutor.text("/student", id="b04")
    send(tutor, page, "/student/steps", action="refer", team="Finance", note="Owes fees")
    assert "Owes fees" in referred.signed_in(BURSAR).text("/referral", id=2)
    keeping = {"student": BOTH, "course": BIO, "keep_to": "Finance", "note": KEPT}
    assert tutor.submit("/student/steps", **keeping).status_code == 400
    with referred.database.writing() as connection:
        add_member(connection, "Finance", BIO_TUTOR)
    tutor.submit("/student/steps", **keeping)
    assert KEPT in tutor.text("/student", id=BOTH) and KEPT not in mentor.text("/student", id=BOTH)


@ON_ONE_STORE
def test_mail_tells_the_team_and_then_the_referrer_once_and_names_nobody(referred):
    box = Mailbox()
    settings = Settings(**box.settings, notify_names=True)
    courier = couriers_of(referred.database, settings, "https://school.example")[-1]
    courier._clock = lambda: referred.now

    def deliver():
        referred.now += 60
        return courier.deliver()

    assert deliver() == 0  # The server is down.
    with box.running():
        assert (deliver(), deliver()) == (1, 0)
        step(referred.signed_in(CARER), "close referral", team_note=KEPT, note=REPLY)
        act(referred, referred.signed_in(MENTOR), "refer", BOTH, team="Finance", note=WHY)
        step(referred.signed_in(MENTOR), "withdraw referral", 2)
        assert deliver() == 1
    link = "https://school.example/referral?id=1"
    assert box.recipients == [CARER, MENTOR]
    assert [box.to(each).get_content().splitlines() for each in box.recipients] == [
        [f"A case has been referred to your team: {link}"],
        [f"Your referral has been taken up: {link}", f"Your referral has been closed: {link}"],
    ]


def test_what_waits_too_long_is_shown_to_whoever_leads_it(referred):
    with referred.database.writing() as connection:
        place(connection, {Place("department", ART, ""): ["Arts"]})
        add_unit_grants(
            connection, [UnitGrant(add_account(connection, HEAD), Unit("department", "Arts"))]
        )

    def overdue(login, table, **query):
        text = referred.signed_in(login).text("/overdue", csv=table, **query)
        return sorted(tuple(line.split(",")[1:3]) for line in text.splitlines()[1:])

    referred.now += 7 * DAY - 3600
    assert overdue(ADMIN, "overdue") == overdue(ADMIN, "referrals") == []
    referred.now += 7200
    assert overdue(HEAD, "overdue") == [(ART_ONLY, "Drawing"), (BOTH, "Drawing")]
    assert overdue(ADMIN, "overdue", q="bea", order="name") == [(BIO_ONLY, "Biology")]
    assert overdue(CARER, "referrals") == [(BOTH, "Biology")]
    assert (
        overdue(CARER, "overdue")
        == overdue(HEAD, "referrals")
        == overdue(BURSAR, "referrals")
        == []
    )
    admin = referred.signed_in(ADMIN)
    assert "Waiting too long: 3 cases and 1 referral" in admin.words("/inbox")
    assert referred.signed_in(BIO_TUTOR).get("/overdue").status_code == 403
    act(referred, admin, "contacted", ART_ONLY, [ART])
    act(
        referred,
        admin,
        "snooze",
        BOTH,
        [ART],
        until=str(referred.site.days.moment(referred.now + DAY).date()),
    )
    assert "No case has waited too long" in referred.signed_in(HEAD).words("/overdue")


@ON_ONE_STORE
def test_the_commands_for_teams_and_for_a_students_rights(referred, earlybell):
    step(referred.signed_in(CARER), "reply", team_note=KEPT)
    earlybell("teams", "add", "WELLBEING", "--member", "New@example.org")
    assert earlybell.rows("teams")[1] == {
        "team": "Wellbeing",
        "members": f"{CARER} | new@example.org",
        "leads": CARER,
        "open_referrals": "1",
    }
    assert "open referrals" in earlybell("teams", "remove", "Wellbeing", "--all", status=1).stderr
    exported = earlybell("export-student", BOTH)
    assert KEPT in exported.stdout and "kept to Wellbeing" in exported.stderr
    assert json.loads(exported.stdout)["referrals"][0]["taken"].startswith("20")
    forget(referred.site.settings, BOTH)
    with referred.database.reading() as connection:
        assert [connection.execute(select(each)).all() for each in (referrals, referral_news)] == [
            [],
            [],
        ]
    assert not traces(referred.database.place, [KEPT, WHY])
