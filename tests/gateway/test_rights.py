"""A source says what people did, not who may see them."""

import time
from datetime import UTC, datetime

import pytest

from earlybell.errors import EarlybellError
from earlybell.intake.retry import retry_rejected
from earlybell.store.intake.rejections import kept_aside
from earlybell.store.intake.sources import add_source, limit_source, revoke_source
from tests.intake.samples import live_event, statement
from tests.programs import eventually

WHEN = {"time": "2025-09-15T10:00:00Z"}


def click(course="BIO", student="s1", **fields):
    return {"type": "activity", "course": course, "student": student, **WHEN, **fields}


def source(gateway, name, prefix="", rights=None, courses=None):
    """Adds one, and returns what posts as it."""
    with gateway.school.database.writing() as connection:
        token = add_source(connection, name, prefix, 0)
        limit_source(connection, name, rights, courses)

    def post(*items, path="/events"):
        reply = gateway.post(path, json=list(items), auth=("", token))
        gateway.school.catch_up()
        return reply.raise_for_status().json()

    return post


def enrolments(gateway):
    return {(row["course"], row["student"]): row["activity"] for row in gateway.school.standings()}


@pytest.mark.parametrize(
    "alias", [{"of": "course", "name": "BIO", "ids": ["LAW"]}, {"name": "s1", "ids": ["s2"]}]
)
@pytest.mark.parametrize("prefix", ["", "m-"])
def test_an_alias_is_kept_aside_until_the_operator_allows_it(gateway, alias, prefix):
    post, school = source(gateway, "library", prefix), gateway.school
    receipt = post(click(), click("LAW", "s2"), {"type": "alias", **WHEN, **alias})
    assert (receipt["accepted"], receipt["rejected"]) == (2, 1)
    assert "sources change library --allow alias" in str(receipt["reasons"])
    with school.database.reading() as connection:
        kept = kept_aside(connection)
    assert len(retry_rejected(school.workspace, kept)) == 1
    school.catch_up()
    assert [*enrolments(gateway)] == [
        (f"{prefix}BIO", f"{prefix}s1"),
        (f"{prefix}LAW", f"{prefix}s2"),
    ]

    with school.database.writing() as connection:
        limit_source(connection, "library", ["alias"])
    assert retry_rejected(school.workspace, kept) == {}
    school.catch_up()
    assert {key["of" not in alias] for key in enrolments(gateway)} == {prefix + alias["name"]}


def test_a_prefix_holds_for_our_own_events_even_with_every_right(gateway):
    source(gateway, "sis")(click(), click("LAW", "s2"))
    source(gateway, "other", "x-", ["alias", "void", "roles"])(
        {"type": "alias", "of": "course", "name": "BIO", "ids": ["LAW"], **WHEN},
        {"type": "alias", "name": "s1", "ids": ["s2"], **WHEN},
        click(type="staff"),
        click(student="s3", type="enrolment"),
        click(student=4, came_as="LAW"),
    )
    assert enrolments(gateway) == {
        **{("BIO", "s1"): 1, ("LAW", "s2"): 1},
        **{("x-BIO", "x-s3"): 0, ("x-BIO", "x-4"): 1},
    }


def test_a_prefix_holds_for_our_own_events_in_a_file(gateway):
    school = gateway.school
    line = '{"id":"1","type":"activity","time":"2025-09-15T10:00:00Z","course":"B","student":"s"}'
    school.ingest(school.save("events.jsonl", line), prefix="x-")
    assert enrolments(gateway) == {("x-B", "x-s"): 1}


@pytest.mark.parametrize("is_first", [True, False], ids=["void first", "void last"])
def test_a_void_takes_back_only_its_own_sources_events(gateway, is_first):
    one, other = source(gateway, "one"), source(gateway, "other")
    voids = [{"type": "void", "target": id_, "source": "one", **WHEN} for id_ in "ab"]
    for step in (1, 0) if is_first else (0, 1):
        if step:
            other(*voids)
        else:
            one(click(id="a", count=10))
            other(click(id="b", count=100))
            one(*(click(id=f"c{n}") for n in range(7)))
        gateway.school.restart()
    assert enrolments(gateway) == {("BIO", "s1"): 17}
    source(gateway, "trusted", rights=["void"])({"type": "void", "target": "a", **WHEN})
    assert enrolments(gateway) == {("BIO", "s1"): 7}


def test_a_source_still_owns_its_events_once_their_course_is_joined(gateway):
    one, other = source(gateway, "one"), source(gateway, "other", rights=["alias"])
    one(click(id="a"), click(id="b", count=10))
    other({"type": "alias", "of": "course", "name": "Biology", "ids": ["BIO"], **WHEN})
    other({"type": "void", "target": "a", **WHEN})
    one({"type": "void", "target": "b", **WHEN})
    assert enrolments(gateway) == {("Biology", "s1"): 1}


def test_a_source_does_not_overrule_a_roster_on_who_is_staff(gateway):
    school, later = gateway.school, {"time": datetime.now(UTC).isoformat()}
    school.ingest(school.save("r.csv", "course,student,role", "BIO,s1,student", "BIO,t1,teacher"))
    source(gateway, "library")(
        click(type="staff", **later),
        click(student="t1", type="enrolment", role="student", **later),
        click(student="t2", type="staff"),
        click(student="t2", type="enrolment", **later),
    )
    assert school.enrolled() == {"s1"}
    source(gateway, "sis", rights=["roles"])(click(type="staff", id="again", **later))
    assert school.enrolled() == set()


def test_a_source_that_is_held_to_courses_reaches_no_other(gateway):
    school = gateway.school
    school.ingest(school.save("ids.csv", "course,other_course_ids", "BIO,42"))
    post = source(gateway, "lab", courses=["BIO"])
    receipt = post(click(), click("42"), click("LAW"), click("BIO", came_as="LAW", count=10))
    assert (receipt["accepted"], receipt["skipped"]) == (3, {"outside the source's courses": 1})
    post(statement(), path="/xapi/statements")
    post(live_event("asset_accessed", {"category": "files", "user_name": "Ann"}), path="/canvas")
    assert (enrolments(gateway), school.table("people")) == ({("BIO", "s1"): 12}, [])

    with school.database.writing() as connection:
        revoke_source(connection, "lab", 1)
    assert source(gateway, "lab")(click("LAW"))["accepted"] == 0
    with pytest.raises(EarlybellError, match="reach every course"):
        source(gateway, "both", rights=["alias"], courses=["BIO"])


def test_status_says_when_a_feed_is_behind(gateway):
    def findings_after(minutes_old):
        moment = datetime.fromtimestamp(time.time() - 60 * minutes_old - 30, UTC)
        gateway.post("/events", json=click(time=moment.isoformat()))
        gateway.school.catch_up()
        eventually(lambda: gateway.school.status().sources[0].behind_minutes == minutes_old)
        return " ".join(gateway.school.status().findings)

    assert "Source lms is behind" in (said := findings_after(180)) and "3 hours" in said
    assert "behind" not in findings_after(1)


def test_one_platforms_submission_is_not_placed_in_anothers_course(gateway):
    first, second = source(gateway, "first"), source(gateway, "second", "x-")
    work = {"assignment_id": "40", "user_id": "6", "submitted_at": "2025-09-14T08:00:00Z"}
    created = live_event("assignment_created", {"assignment_id": "40"})
    first(created, path="/canvas")
    second(live_event("submission_created", work, context_type=None), path="/canvas")
    assert (enrolments(gateway), gateway.school.status().waiting_submissions) == ({}, 1)
    second(created, path="/canvas")
    first(live_event("submission_created", work, context_type=None), path="/canvas")
    assert enrolments(gateway) == {("12", "6"): 0, ("x-12", "x-6"): 0}
