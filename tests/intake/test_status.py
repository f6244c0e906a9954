"""Why do I see no alerts?"""

import json

from earlybell.store.intake.sources import add_source
from tests.intake.samples import live_event, save, statement


def test_status_says_what_has_come_and_what_is_missing(school):
    assert "No course has any events" in school.status().findings[0]
    with school.database.writing() as connection:
        add_source(connection, "moodle", "", 0)
    clicks = [statement(user=user, course=course) for user in "567" for course in (7, 8)]
    others = statement(timestamp="soon"), live_event("pigeon_sent", {})
    school.ingest(
        school.save("feed.jsonl", *clicks, *others),
        school.save("roster.csv", "course,student", "8,S1"),
        school.save("courses.csv", "course,start,end", "8,2025-09-01,2025-12-19"),
    )
    status = school.status()
    files, moodle = status.sources
    assert (files.applied, files.rejected, files.skip_reasons) == (
        *(8, 1),
        {"unknown: canvas pigeon_sent": 1},
    )
    assert files.last_event and (moodle.name, moodle.last_event) == ("moodle", None)
    assert status.rejection_reasons == {"`timestamp` is not an ISO 8601 time: soon": 1}
    assert [(each.course, each.lacks[:2], each.unmatched) for each in status.courses] == [
        ("7", ["dates", "roster"], []),
        ("8", ["deadlines", "marks"], ["5", "6", "7"]),
    ]
    for words in (
        *("Source moodle has sent nothing", "Course 7: no dates", "one who never came cannot"),
        *("Courses 7, 8: no outcomes", "never seen. They may be those ids", "starter model"),
        "Course 7 is known only from files",
    ):
        assert any(words in finding for finding in status.findings), words


def test_the_commands(earlybell):
    token = earlybell("sources", "add", "moodle").stdout.strip()
    assert "already" in earlybell("sources", "add", "moodle", status=1).stderr
    assert not any(token.encode() in path.read_bytes() for path in earlybell.data.iterdir())
    earlybell("sources", "revoke", "moodle")
    assert earlybell.rows("sources", "list")[0]["revoked"]
    assert "revoked" in earlybell("status").stdout

    path = save(earlybell.folder, "clicks.csv", "Who;When", "S1;01/02/25 10:00")
    convert = "convert", path, "--course", "BIO", "--columns", "student=Who,time=When"
    assert "--date-order" in earlybell(*convert, status=1).stderr
    done = earlybell(*convert, "--date-order", "mdy", "--timezone", "Asia/Tokyo")
    assert json.loads(done.stdout)["time"] == "2025-01-02T10:00:00+09:00"
