"""The library that Open edX uses, a running gateway, Kafka and the agents."""

import uuid
from datetime import UTC, datetime, timedelta

import tincan

from tests.intake.samples import save
from tests.programs import eventually


def test_a_tincan_client_changes_a_students_risk(on_kafka):
    now = datetime.now(UTC)
    token = on_kafka("sources", "add", "edx").stdout.strip()
    (drops := on_kafka.folder / "drops").mkdir()
    save(drops, "roster.csv", "course,student", *(f"course-v1:U+BIO+1,s{n}" for n in range(12)))
    on_kafka.settings |= {"drop_folder": drops, "drop_quiet_seconds": 0.5}
    server = on_kafka.serve()
    lrs = tincan.RemoteLRS(endpoint=f"{server.url}/xapi", username="edx", password=token)
    course = tincan.Activity(
        id="https://lms.example.edu/course/course-v1:U+BIO+1",
        definition={"type": "http://adlnet.gov/expapi/activities/course"},
    )

    def viewed(student, days_ago):
        return tincan.Statement(
            id=uuid.uuid4(),
            actor=tincan.Agent(account={"name": student, "home_page": "https://lms.example.edu"}),
            verb=tincan.Verb(id="http://id.tincanapi.com/verb/viewed"),
            object=tincan.Activity(id="https://lms.example.edu/xblock/page"),
            context=tincan.Context(context_activities={"parent": [course]}),
            timestamp=now - timedelta(days_ago),
        )

    def risk_once(clicks):
        def rows():
            found = {row["student"]: row for row in on_kafka.rows("students")}
            return found if sum(int(row["activity"]) for row in found.values()) == clicks else {}

        return float(eventually(lambda: rows().get("s0"))["risk"])

    assert lrs.about().success
    others = [viewed(f"s{n}", day) for n in range(1, 12) for day in range(14)]
    assert lrs.save_statements(others).success
    silent = risk_once(len(others))
    for day in range(14):
        assert lrs.save_statement(viewed("s0", day)).success
    assert risk_once(len(others) + 14) < silent
