import jsonschema

from earlybell.store.people.teams import add_member, add_team
from tests.campus import on
from tests.web.school import ADMIN, ART, BIO, BIO_ONLY, BIO_TUTOR, BOTH, NAMES


def test_paging_gives_every_enrolment_once(served):
    caller, offset, seen = served.caller(ADMIN), 0, []
    while offset is not None:
        page = caller.get("/api/students", params={"limit": 25, "offset": offset}).json()
        seen += [(each["course"], each["student"]) for each in page["items"]]
        offset = page["next_offset"]
    assert len(seen) == 100 and seen == sorted(set(seen))


def test_filters_narrow_the_lists(served):
    def students(path, **query):
        return [each["student"] for each in caller.get(path, params=query).json()["items"]]

    caller = served.caller(ADMIN)
    assert students("/api/students", course=BIO, status="alert") == [BIO_ONLY, BOTH]
    assert students("/api/alerts", student=BOTH) == [BOTH, BOTH]
    assert students("/api/alerts", since=f"{on(17)}T00:00:00Z") == []
    assert len(students("/api/cases", status="open", course=ART)) == 2
    assert students("/api/cases", status="closed") == []
    for query in {"limit": 1001}, {"since": "2025-09-01T00:00"}, {"coarse": BIO}:
        answer = caller.get("/api/cases", params=query)
        assert answer.status_code == 422 and next(iter(query)) in answer.json()["detail"]


def test_a_case_is_worked_to_its_end(served):
    caller, path = served.caller(BIO_TUTOR), f"/api/cases/{served.case(BIO, BIO_ONLY).id}"
    for step in (
        {"action": "assign", "assignee": BIO_TUTOR},
        {"action": "snooze", "until": on(20)},
        {"action": "contacted", "note": "Line one\nline two"},
        {"action": "not applicable"},
    ):
        caller.post(f"{path}/steps", json=step).raise_for_status()
    case = caller.get(path).json()
    assert (case["status"], case["closed_because"]) == ("closed", "not applicable")
    assert (case["assignee"], case["snoozed_until"]) == (BIO_TUTOR, on(20))
    assert case["contacted"] == case["steps"][2]["time"] == f"{on(17)}T02:01:00Z"
    assert case["steps"][2]["note"] == "Line one\nline two"
    again = caller.post(f"{path}/steps", json={"action": "resolved"})
    assert again.status_code == 400 and "is closed" in again.json()["detail"]


def test_answers_match_the_openapi_description(served):
    caller = served.caller(ADMIN)
    document = caller.get("/api/openapi.json").json()
    assert len(document["paths"]) == 8
    names = {"student": BOTH, "case": served.case(BIO, BOTH).id, "referral": 1}
    with served.database.writing() as connection:
        add_member(connection, add_team(connection, "Wellbeing"), ADMIN)
    bodies = {
        "/api/cases": {"course": BIO, "student": "b03", "note": "Seems low"},
        "/api/cases/{case}/steps": {"action": "refer", "team": "Wellbeing", "note": "Unwell"},
        "/api/referrals/{referral}/steps": {"action": "take up"},
    }
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            body = bodies[path] if method == "post" else None
            answer = caller.request(method, path.format(**names), json=body).raise_for_status()
            described = operation["responses"][str(answer.status_code)]
            schema = described["content"]["application/json"]["schema"]
            jsonschema.validate(answer.json(), schema | {"components": document["components"]})
            assert operation["security"] == [{"HTTPBearer": []}]
    person = caller.get(f"/api/students/{BOTH}").json()
    assert (person["name"], len(person["enrolments"]), len(person["cases"])) == (NAMES[BOTH], 2, 2)
