"""xAPI, as Moodle's plugin and Open edX's routing use it."""

import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from earlybell.intake.retry import retry_rejected
from earlybell.store.intake.rejections import kept_aside
from tests.intake.samples import statement
from tests.programs import eventually

STATEMENTS, VERSION = "/xapi/statements", "X-Experience-API-Version"
ID = "1b4e28ba-2fa1-41d2-883f-0016d3cca427"


def test_a_statement_put_twice_and_a_batch_with_a_repeat_count_once_each(gateway):
    for _ in range(2):
        put = gateway.put(STATEMENTS, params={"statementId": ID}, json=statement(user="a"))
        assert (put.status_code, put.content, put.headers[VERSION]) == (204, b"", "1.0.3")
    posted = gateway.post(STATEMENTS, json=[statement(user=user) for user in "bbc"])
    ids = [uuid.UUID(each) for each in posted.json()]
    assert posted.status_code == 200 and ids[0] == ids[1] != ids[2]
    assert gateway.school.activity() == {"a": 1, "b": 1, "c": 1}


def test_post_takes_one_statement_or_none_and_answers_a_list(gateway):
    assert gateway.post(STATEMENTS, json=statement(id=ID)).json() == [ID]
    assert gateway.post(STATEMENTS, json=[]).json() == []


def test_one_unreadable_statement_among_ten_thousand(gateway):
    statements = [statement(module=number) for number in range(10_000)]
    statements[4321]["timestamp"] = "soon"
    posted = gateway.post(STATEMENTS, json=statements)
    assert (posted.status_code, len(set(posted.json()))) == (200, 10_000)
    school = gateway.school
    assert school.activity() == {"5": 9_999}
    with school.database.reading() as connection:
        (kept,) = kept_aside(connection)
    assert "ISO 8601" in kept.reason and json.loads(kept.text) == statements[4321]
    assert retry_rejected(school.workspace, [kept]) == {kept.id: kept.reason}
    mended = kept.text.replace(b"soon", b"2025-09-15T10:00:00Z")
    assert retry_rejected(school.workspace, [kept], mended) == {}
    assert school.activity() == {"5": 10_000}


@pytest.mark.parametrize("step", [1, -1], ids=["after", "before"])
def test_a_void_takes_back_all_that_its_statement_gave(gateway, step):
    quiz = statement(id=ID, event="mod_quiz\\event\\attempt_submitted")
    quiz["result"] = {"score": {"raw": 1, "max": 2}}
    void = {
        "actor": {"mbox": "mailto:admin@example.edu"},
        "verb": {"id": "http://adlnet.gov/expapi/verbs/voided"},
        "object": {"objectType": "StatementRef", "id": ID.upper()},
    }
    for each in [statement(user="other"), quiz, void][::step]:
        assert gateway.post(STATEMENTS, json=each).status_code == 200
        gateway.school.process()
    assert gateway.school.activity() == {"other": 1}


def test_course_zero_blocks_nothing_and_an_unannounced_course_starts_from_its_events(gateway):
    gateway.post(STATEMENTS, json=[statement(course=0), statement(course=4242)])
    gateway.school.process()
    assert [(row["course"], row["activity"]) for row in gateway.school.standings()] == [("4242", 1)]
    counted = eventually(lambda: gateway.school.status().sources[0].skip_reasons)
    assert counted == {"outside any course": 1}


def test_parallel_posts_for_one_course_are_all_kept(gateway):
    def post(number):
        body = [statement(user=f"s{number % 4}", module=number * 10 + each) for each in range(10)]
        return gateway.post(STATEMENTS, json=body).status_code

    with ThreadPoolExecutor(16) as pool:
        assert set(pool.map(post, range(80))) == {200}
    assert gateway.school.activity() == {f"s{number}": 200 for number in range(4)}


def test_a_roster_that_comes_while_the_feed_runs_joins_people_and_courses(gateway):
    school, actor = gateway.school, {"mbox": "mailto:ada@example.edu", "name": "A. Kern"}
    gateway.post(STATEMENTS, json=statement(actor=actor))
    assert school.table("people")[0][1:] == ("A. Kern", "ada@example.edu")
    header = "course,student,name,email,moodle course id"
    school.ingest(school.save("roster.csv", header, "BIO,S1,Ada Kern,ada@example.edu,7"))
    gateway.post(STATEMENTS, json=statement(actor=actor, module=31))
    assert (school.activity(), school.standing("S1")["course"]) == ({"S1": 2}, "BIO")
    assert school.table("people") == [("S1", "Ada Kern", "ada@example.edu")]


def test_statements_with_attachments(gateway):
    parts = (
        f"--b\r\nContent-Type: application/json\r\n\r\n{json.dumps(statement())}\r\n"
        "--b\r\nContent-Type: text/plain\r\n\r\nan essay\r\n--b--"
    )
    gateway.post(STATEMENTS, content=parts, headers={"Content-Type": "multipart/mixed; boundary=b"})
    assert gateway.school.activity() == {"5": 1}


def test_every_reply_has_the_version(gateway):
    good = {"json": statement()}
    for method, path, how, status, version in [
        ("GET", "/xapi/about", {"headers": {"Authorization": ""}}, 200, "1.0.3"),
        ("POST", "/xapi//statements", good | {"headers": {VERSION: "1.0"}}, 200, "1.0.3"),
        ("POST", STATEMENTS, good | {"headers": {VERSION: "2.0.0"}}, 200, "2.0.0"),
        ("POST", STATEMENTS, good | {"headers": {VERSION: "0.95"}}, 400, "1.0.3"),
        ("POST", STATEMENTS, good | {"headers": {"Authorization": ""}}, 401, "1.0.3"),
        ("POST", STATEMENTS, {"content": "[{"}, 400, "1.0.3"),
        ("POST", STATEMENTS, {"content": "3"}, 400, "1.0.3"),
        ("PUT", STATEMENTS, good, 400, "1.0.3"),
        ("PUT", f"{STATEMENTS}?statementId={ID}", {"json": statement(id="x")}, 400, "1.0.3"),
        ("GET", STATEMENTS, {}, 405, "1.0.3"),
        ("GET", "/xapi/activities/state", {}, 404, "1.0.3"),
    ]:
        reply = gateway.request(method, path, **how)
        assert (reply.status_code, reply.headers[VERSION]) == (status, version), (method, path, how)
