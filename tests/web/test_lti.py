"""Registration, launches and the student's own view, against a stand-in platform."""

import html
import json
import re
import time
from base64 import b64decode, b64encode
from contextlib import closing, contextmanager

import msgspec
import pytest
from itsdangerous import TimestampSigner
from sqlalchemy import select

from earlybell.privacy.erasure import forget_person
from earlybell.privacy.export import export_person
from earlybell.privacy.person import find_person
from earlybell.settings import Settings
from earlybell.store.cases.enrolments import find_enrolments
from earlybell.store.engine.database import Database, put
from earlybell.store.intake.connectors import Connector, Cursor, insert_connector, save_cursors
from earlybell.store.people.accounts import change_account, disable_account
from earlybell.store.people.lti_platforms import all_platforms, change_platform
from earlybell.store.people.scope import OPERATOR
from earlybell.store.people.units import UnitGrant, add_unit_grants, place
from earlybell.store.schema.core import aliases, cases, outbox
from earlybell.store.schema.intake import remembered
from earlybell.store.schema.lti import lti_keys
from earlybell.store.schema.people import course_tutors
from earlybell.store.schema.site import steps
from earlybell.units import Place, Unit
from earlybell.web.lti.claims import Claims
from earlybell.web.lti.keys import public_keys, signing_key
from earlybell.web.lti.members import Member, may_be_teachers
from earlybell.web.lti.registration import described, register
from earlybell.web.rendering import link
from earlybell.workspace import Workspace
from tests.web.lti_platform import CLIENT, INSTRUCTOR, LEARNER, LTI, TOOL, StandIn, member
from tests.web.provider import new_key
from tests.web.school import (
    ADMIN,
    ART,
    BIO,
    BIO_ONLY,
    BIO_TUTOR,
    BOTH,
    NAMES,
    Served,
    listening,
)
from tests.web.test_signin import is_in

on_sqlite = pytest.mark.parametrize("store_kind", ["sqlite"])
TEACHER, ASSISTANT = "teacher-3", "assistant-4"
FROM_THE_MENU = {"https://www.instructure.com/placement": "course_navigation"}


@contextmanager
def platform_of(served, kind="moodle"):
    platform = StandIn(served, kind)
    with listening(platform) as platform.url:
        by_hand = described(kind, kind, platform.url, CLIENT, deployments=["1"])
        register(served.database, served.site.settings, by_hand)
        yield platform


@pytest.fixture
def site(database):
    """Its courses have rosters, so Names and Roles enrols nobody."""
    with database.writing() as connection:
        put(connection, remembered, [("enrolment", own, BOTH, "", "in", 0) for own in (BIO, ART)])
    with Served(
        database, secret_key="only for these tests" * 2, chats={"all": "json://unused"}
    ).running() as running:
        yield running


@pytest.fixture
def moodle(site):
    with platform_of(site) as platform:
        # Moodle lists a non-editing teacher as a Learner.
        platform.members = [member(TEACHER, "Instructor"), member(ASSISTANT), member(BOTH)]
        yield platform


def seen_by(visitor):
    rows = visitor.get("/students.csv").text
    return set(re.findall(r"\b(?:[ab]\d\d|(?:both|bio|art)-700\d)\b", rows))


def in_groups(database, **groups):
    with database.writing() as connection:
        for name, people in groups.items():
            place(connection, {Place("group", BIO, each): [name] for each in people})


def change(served, **values):
    with served.database.writing() as connection:
        change_platform(connection, "moodle", **values)


def test_a_teacher_gets_what_a_roster_gave_her_under_another_id(moodle, database):
    in_groups(database, A=[BOTH])
    with database.writing() as connection:
        add_unit_grants(connection, [UnitGrant("t7", Unit("group", "A", BIO))], by_roster=True)
    assert moodle.launch(ASSISTANT, BIO, custom={"group_ids": "5"})[1].status_code == 403
    with database.writing() as connection:
        put(connection, aliases, [("student", ASSISTANT, "old", 0), ("student", "old", "T7", 0)])
    assert seen_by(moodle.launch(ASSISTANT, BIO, custom={"group_ids": "5"})[0]) == {BOTH}


@on_sqlite
def test_a_teacher_lands_on_her_course_and_sees_no_other(moodle):
    teacher, page = moodle.launch(TEACHER, BIO, name="Tina Teacher")
    assert (page.url.path, page.url.params["id"]) == ("/course", BIO)
    assert "Tina Teacher" in page.text and len(seen_by(teacher)) == 50
    assert teacher.get("/course", params={"id": ART}).status_code == 404
    moodle.launch(TEACHER, ART, visitor=teacher)
    assert teacher.get("/course", params={"id": BIO}).status_code == 404


@on_sqlite
def test_a_launch_never_becomes_an_administrator_or_another_account(moodle, site):
    browser = site.signed_in(ADMIN)
    copied = site.nobody(cookies=dict(browser.cookies))
    roles = [INSTRUCTOR, "http://purl.imsglobal.org/vocab/lis/v2/system/person#Administrator"]
    _, page = moodle.launch(ADMIN, BIO, visitor=browser, email=ADMIN, **{f"{LTI}roles": roles})
    assert page.url.path == "/course" and not is_in(copied)
    with site.database.writing() as connection:
        change_account(connection, re.search(r'data-tutor="([^"]+)', page.text)[1], admin=True)
    assert browser.get("/setup").status_code == 403 and "Drawing" not in browser.text("/campus")
    assert browser.submit("/account/tokens", label="to keep").status_code == 403


def test_a_non_editing_teacher_sees_only_her_group(moodle, site):
    assert "cannot tell which students" in moodle.launch(ASSISTANT, BIO)[1].text
    in_groups(site.database, A=[ASSISTANT, "b01", "b02", BIO_ONLY], B=["b03", BOTH])
    assistant, page = moodle.launch(ASSISTANT, BIO, custom={"group_ids": "1"})
    assert page.url.path == "/course" and NAMES[BOTH] not in page.text
    assert seen_by(assistant) == {"b01", "b02", BIO_ONLY}
    # Once she has left her group, the session that she had sees nobody either.
    assert moodle.launch(ASSISTANT, BIO, custom={"group_ids": ""})[1].status_code == 403
    assert seen_by(assistant) == set()


@on_sqlite
def test_only_a_connector_can_give_a_non_editing_teacher_the_whole_course(moodle, site):
    with site.database.writing() as connection:
        put(connection, course_tutors, [(BIO, "al@example.org")], replace=False)
        put(connection, remembered, [("enrolment", BIO, ASSISTANT, "", "staff", 0)])
        put(connection, remembered, [("login", "", ASSISTANT, "", "al@example.org", 0)])
    assert moodle.launch(ASSISTANT, BIO, email="al@example.org")[1].status_code == 403
    with site.database.writing() as connection:
        insert_connector(connection, Connector("lms", "moodle", moodle.url))
        save_cursors(connection, "lms", {BIO: Cursor(read=1)})
    assert len(seen_by(moodle.launch(ASSISTANT, BIO)[0])) == 50
    assert moodle.launch("someone else", BIO, email="al@example.org")[1].status_code == 403


@on_sqlite
def test_nobody_gets_the_course_while_names_and_roles_fails(moodle):
    moodle.page_size, moodle.failing_from = 1, 2
    assert "it answered 503" in moodle.launch(TEACHER, BIO)[1].text
    moodle.failing_from, moodle.next_host = None, "localhost"
    moodle.asked.clear()
    assert "another host" in moodle.launch(TEACHER, BIO)[1].text
    assert moodle.asked.count("/members") == 1
    moodle.next_host = None
    assert moodle.launch(TEACHER, BIO)[1].url.path == "/course"


@on_sqlite
def test_a_token_that_is_not_for_this_launch_is_refused(moodle, site):
    now = int(site.now)
    for wrong in (
        *({"aud": "another"}, {"azp": "another"}, {"iss": "https://another.example"}),
        *({"nonce": "old"}, {"exp": now - 100}, {"iat": now - 3600}, {f"{LTI}context": None}),
        *({f"{LTI}version": "1.1"}, {f"{LTI}message_type": "LtiDeepLinkingRequest"}, {}),
    ):
        usual = moodle.signing
        moodle.signing = usual if wrong else new_key()
        visitor, page = moodle.launch(TEACHER, BIO, **wrong)
        assert "not valid" in page.text and not is_in(visitor), wrong
        moodle.signing = usual
    own, other = site.nobody(), site.nobody()
    fields = moodle.token_for(own)
    assert "another browser" in other.post("/lti/enter", data=fields).text
    moodle.token_for(other)
    assert "not valid" in other.post("/lti/enter", data=fields).text and not is_in(other)
    assert own.post("/lti/enter", data=fields).status_code == 303
    assert "has been used" in own.post("/lti/enter", data=fields).text


def test_an_administrator_allows_a_deployment_and_removes_a_platform(moodle, site):
    second, head = {f"{LTI}deployment_id": "2"}, site.signed_in(ADMIN)
    assert "yet to allow deployment 2" in moodle.launch(TEACHER, BIO, **second)[1].text
    assert "Allow deployment 2" in head.text("/setup/lti")
    head.submit("/setup/lti/change", platform="moodle", deployments="1", allow="2")
    teacher, _ = moodle.launch(TEACHER, BIO, **second)
    assert is_in(teacher) and "Allow deployment" not in head.text("/setup/lti")
    head.submit("/setup/lti/remove", platform="moodle")
    assert not is_in(teacher)
    assert "yet to register" in teacher.get("/lti/begin", params=moodle.login).text


@on_sqlite
def test_a_teacher_who_has_left_or_is_disabled_loses_the_course(moodle, site):
    former, _ = moodle.launch(TEACHER, BIO)
    moodle.members = [member("successor", "Instructor")]
    moodle.launch("successor", BIO)
    assert seen_by(former) == set()
    with site.database.writing() as connection:
        disable_account(connection, BIO_TUTOR)
    assert "is off" in moodle.launch("successor", BIO, email=BIO_TUTOR)[1].text


@on_sqlite
def test_a_platform_is_asked_nothing_until_an_administrator_approves(site):
    moodle = StandIn(site)
    with listening(moodle) as moodle.url:
        offer = {"offer": f"{moodle.url}/configuration", "token": "once"}
        start = {"openid_configuration": offer["offer"], "registration_token": "once"}
        framed = site.nobody().get("/lti/register", params=start)
        assert "frame-ancestors *" in framed.headers["content-security-policy"]
        approval = html.unescape(re.search(r'href="(http[^"]+)"', framed.text)[1])
        assert site.nobody().get(approval).is_redirect
        refused = site.signed_in(BIO_TUTOR).submit("/setup/lti/approve", name="m", **offer)
        head = site.signed_in(ADMIN)
        assert refused.status_code == 403 and "Trust 127.0.0.1" in head.text(approval)
        assert moodle.asked == []
        moodle.said = {
            "registration_endpoint": f"{moodle.url}/register".replace("127.0.0.1", "localhost")
        }
        assert "another host" in head.submit("/setup/lti/approve", name="m", **offer).text
        moodle.said = {}
        assert head.submit("/setup/lti/approve", name="No good", **offer).status_code == 400
        assert head.submit("/setup/lti/approve", name="m", **offer).status_code == 303
        assert "answered 401" in head.submit("/setup/lti/approve", name="n", **offer).text
        assert moodle.tool["jwks_uri"] == f"{site.url}/lti/jwks" and TOOL in moodle.tool
        moodle.members = [member(TEACHER, "Instructor")]
        assert moodle.launch(TEACHER, BIO)[1].url.path == "/course"


@on_sqlite
def test_the_command_approves_a_registration_from_its_link(site, earlybell):
    canvas = StandIn(site, "canvas")
    with listening(canvas) as canvas.url:
        approval = link("/setup/lti/approve", offer=f"{canvas.url}/configuration", token="once")
        earlybell("lti", "approve", "canvas", approval)
    assert "Client client-1" in site.signed_in(ADMIN).text("/setup/lti")
    by_hand = site.nobody().get("/lti/canvas.json").json()
    assert canvas.tool[TOOL]["custom_parameters"] == by_hand["custom_fields"]


@on_sqlite
def test_two_sites_cannot_share_their_course_numbers(moodle, site):
    head = site.signed_in(ADMIN)
    canvas = {"name": "canvas", "kind": "canvas", "client_id": "10001"}
    assert "have the same prefix" in head.submit("/setup/lti/add", **canvas).text
    plain = head.submit("/setup/lti/add", **canvas, prefix="c-", address="http://canvas.example")
    assert "begins https" in plain.text
    assert head.submit("/setup/lti/add", **canvas, prefix="c-").status_code == 303
    # Another Canvas has the same issuer, and its own course 2.
    second = canvas | {"name": "second", "client_id": "20001", "prefix": "c-"}
    assert "platform canvas have the same prefix" in head.submit("/setup/lti/add", **second).text
    with site.database.writing() as connection:
        insert_connector(connection, Connector("other", "moodle", "https://other.example"))
    assert "have the same prefix" in moodle.launch(TEACHER, BIO)[1].text


@on_sqlite
def test_a_student_sees_nothing_until_the_view_is_on_and_then_only_herself(moodle, site):
    student, page = moodle.launch(BOTH, BIO, LEARNER, visitor=site.signed_in(BIO_TUTOR))
    assert page.status_code == student.get("/me").status_code == 403 and not is_in(student)
    change(site, student_view=True)
    observer = moodle.launch(BOTH, BIO, LEARNER.replace("Learner", "Mentor"))[1]
    assert observer.status_code == 403
    student, page = moodle.launch(BOTH, BIO, LEARNER, custom={"user_id": BIO_ONLY})
    words = student.words("/me")
    assert NAMES[BOTH] in words and "Dr Bio" in words and "Dr Mentor" in words
    assert re.search(
        r"Essay , due \d+ \w+: not handed in Project , due \d+ \w+: not due yet", words
    )
    assert "0 of 7" in words and not is_in(student)
    assert not re.search(rf"(?i)risk|rank|{NAMES[BIO_ONLY]}|b07|Drawing|Dr Art|%", words)
    assert "holds nothing" in moodle.launch("a stranger", BIO, LEARNER)[1].text
    change(site, student_view=False)
    assert student.get("/me").status_code == 403
    change(site, student_view=True)
    site.now += 3601
    assert student.get("/me").status_code == 403


@on_sqlite
def test_the_cookies_key_opens_no_students_view_and_signing_out_ends_one(moodle, site):
    change(site, student_view=True)
    student, _ = moodle.launch(BOTH, BIO, LEARNER)
    signer = TimestampSigner(site.site.key_for("session"))  # Which a backup would give.
    session = b64decode(signer.unsign(student.cookies["earlybell"]))

    def status_with(text):
        cookie = signer.sign(b64encode(text)).decode()
        return site.nobody(cookies={"earlybell": cookie}).get("/me").status_code

    assert status_with(session) == 200
    assert status_with(session.replace(BOTH.encode(), BIO_ONLY.encode())) == 403
    student.submit("/logout")
    assert status_with(session) == 403


def test_asking_for_help_reaches_the_tutor_once(moodle, site):
    change(site, student_view=True)
    student, page = moodle.launch("b07", BIO, LEARNER)
    form = {"stamp": re.search(r'name="stamp" value="([^"]+)', page.text)[1]}
    for _ in range(2):
        assert student.submit("/me/help", message="<b>Lost</b>", **form).status_code == 303
    assert "within the last hour" in student.submit("/me/help", message="Again").text
    assert "You asked for help on" in student.words("/me")
    tutor = site.signed_in(BIO_TUTOR)
    assert "b07" in tutor.text("/inbox")
    assert "&lt;b&gt;Lost" in tutor.text("/student", id="b07")
    with site.database.reading() as connection:
        assert connection.scalars(select(steps.c.note)).all() == ["<b>Lost</b>"]
        told = select(cases.c.student).join(outbox, outbox.c.alert == cases.c.id)
        assert connection.scalars(told.where(outbox.c.destination == "chat:all")).all() == ["b07"]


@pytest.fixture
def new_site(tmp_path):
    """With no course. `catch_up` runs the agents, and gives who is enrolled, with their names."""
    with Workspace(Settings(data=tmp_path / "new")) as workspace:

        def catch_up():
            workspace.process_journal()
            with workspace.database.reading() as connection:
                found = find_enrolments(connection, OPERATOR)
            return {each.student: each.name for each in found if each.enrolled}

        with Served(workspace.database, now=time.time()).running() as served:
            served.catch_up, served.workspace = catch_up, workspace
            yield served


def test_names_and_roles_is_the_roster_of_a_course_that_has_none(new_site):
    with platform_of(new_site) as moodle:
        students = [member(f"{n}", name=f"Student {n}") for n in range(10, 16)]
        staff = [member(TEACHER, "Instructor"), member(ASSISTANT, name="Al Assistant")]
        moodle.members, moodle.page_size = [*staff, *students], 3
        teacher, page = moodle.launch(TEACHER, "2")
        assert "Nothing to show yet" in page.text
        moodle.launch(ASSISTANT, "2")  # Which shows that he is no student.
        everyone = {f"{n}": f"Student {n}" for n in range(10, 16)}
        assert new_site.catch_up() == everyone
        assert "Course 2" in teacher.get(page.url, follow_redirects=True).text
        for listed, expected in (students[:1], 6), (students[1:], 5), (students, 6):
            moodle.members = [*staff, *listed]
            new_site.now = time.time()
            moodle.launch(TEACHER, "2")
            assert len(new_site.catch_up()) == expected
        assert export_person(new_site.database, "12")["lti_members"][0]["course"] == "2"
        with new_site.database.reading() as connection:
            person = find_person(connection, "12")
        forget_person(new_site.workspace, person)
        moodle.launch(TEACHER, "2")
        assert "12" not in new_site.catch_up()
        assert export_person(new_site.database, "12") == {"ids": ["12"]}


def test_the_real_moodles_list_enrols_its_students_and_not_its_assistant(shared, new_site):
    recorded = json.loads((shared / "formats/moodle-4.3/lti/nrps.json").read_text())
    with platform_of(new_site) as moodle:
        moodle.members = recorded["reply"]["body"]["members"]
        moodle.launch("3", "2")
    assert new_site.catch_up().keys() == {own["user_id"] for own in moodle.members} - {"3", "4"}


def test_a_learner_is_in_doubt_only_if_few_of_the_class_are_like_them():
    def in_doubt(at_staff_domain, unnumbered):
        teacher = Member("t", ["Instructor"], email="t@uni.example")
        learners = [
            Member(
                f"{n}",
                ["Learner"],
                email=f"{n}@{'' if n in at_staff_domain else 'students.'}UNI.example",
                lis_person_sourcedid="" if n in unnumbered else f"U{n}",
            )
            for n in range(10)
        ]
        return may_be_teachers([teacher, *learners])

    assert in_doubt([0], [1, 2]) == {"0", "1", "2"}
    assert in_doubt(range(10), range(3)) == in_doubt([], range(10)) == set()


def test_canvas_gives_its_own_numbers_and_holds_a_teacher_to_her_sections(new_site):
    def custom(user, section, only_own="false"):
        own = {"user_id": user, "sections": json.dumps([section]), "only_own_sections": only_own}
        return own | {"course_id": "10000000000077"}

    def listed(user, section, role=LEARNER):
        return member(f"opaque-{user}", role, message=[{f"{LTI}custom": custom(user, section)}])

    with platform_of(new_site, "canvas") as canvas:
        canvas.members = [listed(1, "Mon", INSTRUCTOR), listed(2, "Mon", INSTRUCTOR)]
        canvas.members += [listed(7001, "Mon"), listed(7002, "Tue")]
        whole = {"custom": custom("1", "Mon")}
        assert "course&#39;s menu" in canvas.launch("opaque-1", "opaque", **whole)[1].text
        teacher, _ = canvas.launch("opaque-1", "opaque", **whole, **FROM_THE_MENU)
        assert new_site.catch_up().keys() == {"7001", "7002"}
        part = {"custom": custom("2", "Mon", "true")}
        _, page = canvas.launch("opaque-2", "opaque", **part, **FROM_THE_MENU)
        assert page.url.params["id"] == "77" and "id=7001" in page.text
        assert "id=7002" not in page.text and "id=7002" in teacher.text("/course", id="77")


def test_a_backup_holds_no_private_key_and_a_restore_brings_back_no_platform(earlybell, tmp_path):
    earlybell(
        "lti", "add", "canvas", "--platform", "canvas", "--client-id", "1", "--deployment", "d"
    )
    earlybell("lti", "change", "canvas", "--student-view")
    (row,) = earlybell.rows("lti")
    assert (row["deployments"], row["student_view"]) == ("d", "true")
    earlybell("backup", str(tmp_path / "backup"))
    earlybell("lti", "remove", "canvas")
    earlybell("restore", str(tmp_path / "backup"), "--replace")
    with closing(Database(earlybell.data)) as database:
        with database.reading() as connection:
            (restored,) = all_platforms(connection)
            stored = repr(connection.execute(select(lti_keys)).all())
        assert (restored.deployments, restored.student_view) == ([], False)
        key = signing_key(database, Settings(data=earlybell.data))
        assert key.kid in stored and key.as_dict(private=True)["d"] not in stored
        (tmp_path / "another machine").mkdir()
        other = signing_key(database, Settings(data=tmp_path / "another machine"))
        published = public_keys(database)["keys"]
        assert [own["kid"] for own in published] == [other.kid, key.kid] and "d" not in published[0]


def test_a_real_moodles_downloads_and_members_hold_its_assistant_to_group_a(
    shared, earlybell, new_site
):
    folder = shared / "formats" / "moodle-4.3"
    files = [
        folder / "downloads" / f"{name}.csv"
        for name in ("log-BIO101", "grades-BIO101-default", "participants-BIO101")
    ]
    earlybell("ingest", *map(str, files), "--course", "2", "--data", str(new_site.database.place))
    students = new_site.catch_up()
    with platform_of(new_site) as moodle:
        recorded = json.loads((folder / "lti" / "nrps.json").read_text())
        moodle.members = recorded["reply"]["body"]["members"]
        moodle.launch("3", "2")
        assert new_site.catch_up() == students and len(students) == 28
        _, page = moodle.launch("4", "2", email="tom@example.edu", custom={"group_ids": "1"})
        assert page.url.path == "/course"
        seen = set(re.findall(r"/student\?id=(\w+)", page.text))
        assert seen == {id_ for id_ in students if int(id_) % 2}


def test_the_real_moodles_launches_and_members_are_understood(shared):
    folder = shared / "formats" / "moodle-4.3" / "lti"
    for who, is_teacher, is_administrator in (
        ("teacher", True, False),
        ("non-editing-teacher", True, False),
        ("admin-not-enrolled", True, True),
        ("student", False, False),
    ):
        recorded = json.loads((folder / f"launch-{who}.json").read_text())["id_token"]["claims"]
        claims = msgspec.convert(recorded, Claims)
        assert (claims.is_teacher, claims.is_site_administrator) == (is_teacher, is_administrator)
    listed = json.loads((folder / "nrps.json").read_text())["reply"]["body"]["members"]
    members = msgspec.convert(listed, list[Member])
    assert [each.user_id for each in members if each.is_instructor] == ["3"]
