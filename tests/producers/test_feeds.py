"""The JSON formats: other versions of the platforms, odd fields, and ways to save them."""

import copy
import gzip
import json

import pytest

from earlybell.errors import EarlybellError
from earlybell.events import decoder, encoder
from earlybell.producers.formats.items import read_item
from earlybell.producers.formats.meanings import Meanings
from earlybell.producers.formats.translation import Translation
from earlybell.producers.parsing.ids import person_id
from tests.intake.samples import SITE, live_event, options, read, save, statement

QUIZ = "mod_quiz\\event\\attempt_submitted"
CALIPER = {
    "@context": "http://purl.imsglobal.org/ctx/caliper/v1p1",
    "id": "urn:uuid:1",
    "type": "NavigationEvent",
    "action": "NavigatedTo",
    "actor": {"id": "urn:instructure:canvas:user:31000000000000005", "type": "Person"},
    "object": {"id": "urn:instructure:canvas:wikiPage:31000000000000044", "type": "Page"},
    "group": {"id": "urn:instructure:canvas:course:31000000000000012", "type": "CourseOffering"},
    "membership": {"roles": ["Learner"]},
    "eventTime": "2025-09-15T10:00:00.000Z",
}
TRACKED = {
    "event_type": "play_video",
    "username": "ada",
    "event": '{"id": "v1"}',
    "context": {"user_id": "5", "course_id": "course-v1:U+BIO+2025"},
    "time": "2025-09-15T10:00:00",
}
ROW = {
    "eventname": "\\core\\event\\course_viewed",
    "userid": 5,
    "courseid": 7,
    "timecreated": 1757930400,
}
PAGE_VIEW = live_event("asset_accessed", {"asset_type": "wiki_page", "category": "wiki"})


@pytest.fixture
def reads(tmp_path):
    return lambda *items, **given: read(save(tmp_path, "feed.jsonl", *items), **given)


def test_fields_that_we_do_not_use_cannot_fail_a_statement(reads):
    odd = statement(result={"extensions": [], "score": "none"}, attachments=3)
    odd["context"] |= {"language": "en_us_wp", "instructor": [], "team": None}
    odd["object"]["definition"] = {"extensions": [], "name": []}
    bare = statement(context={"contextActivities": {}, "extensions": [], "language": "en_us_wp"})
    course_type = {"type": "http://adlnet.gov/expapi/activities/course"}
    bare["object"] = {"id": f"{SITE}/course/view.php?id=7", "definition": course_type}
    assert reads(odd, bare).briefs == ["activity 5 7 content", "activity 5 7 navigation"]


@pytest.mark.parametrize(
    "score, mark",
    [
        ({"raw": "5"}, []),
        ({"raw": 5, "max": 0}, []),
        ({"scaled": 0.2}, []),
        ({"raw": "5", "max": "20", "scaled": -0.5}, ["mark 5 7 30 0.25"]),
        ({"raw": 6, "min": 2, "max": 10}, ["mark 5 7 30 0.50"]),
        ({"raw": 12, "max": 10}, ["mark 5 7 30 1.00"]),
    ],
)
def test_a_submission_counts_and_no_mark_is_invented(reads, score, mark):
    found = reads(statement(event=QUIZ, result={"score": score})).briefs
    assert found == ["activity 5 7 quiz", "submission 5 7 30", *mark]


def test_the_older_moodle_plugin_has_its_course_after_the_site(reads):
    old, kind = statement(), "http://id.tincanapi.com/activitytype/lms"
    old["context"]["contextActivities"] = {
        "grouping": [
            {"id": SITE, "definition": {"type": kind}},
            {"id": f"{SITE}/course/view.php?id=9", "definition": {"type": f"{kind}/course"}},
        ]
    }
    assert reads(old).briefs == ["activity 5 9 content"]


def test_another_tool_needs_a_course_and_scales_its_scores_from_zero(reads):
    passed = statement(context={}, result={"score": {"scaled": 0.8}})
    passed |= {"verb": {"id": "http://adlnet.gov/expapi/verbs/passed"}, "object": {"id": "urn:t"}}
    assert "--course" in next(iter(reads(passed).skipped))
    assert reads(passed, courses=("BIO",)).briefs[-1] == "mark 5 BIO urn:t 0.80"


def test_no_event_holds_an_address_or_a_name(reads):
    result = reads(statement(actor={"mbox": "mailto:Ada@Example.edu", "name": "Ada Lovelace"}))
    assert result.briefs == [f"activity {person_id('ada@example.edu')} 7 content"]
    assert b"Ada" not in encoder.encode(result.events) and b"@" not in encoder.encode(result.events)


def test_moodles_retry_has_the_same_id_and_a_second_click_in_a_file_has_another(reads):
    first, retry = statement(), statement()
    retry["context"]["registration"] = "another"
    assert reads(first).events[0].id == reads(retry).events[0].id
    assert len({event.id for event in reads(first, retry).events}) == 2


def test_open_edx_statements_that_share_an_id_stay_apart(reads):
    course = {
        "id": "https://lms.example.edu/course/course-v1:U+BIO+2025",
        "definition": {"type": "http://adlnet.gov/expapi/activities/course"},
    }
    context = {"contextActivities": {"parent": course}}
    both = [statement(id="same", context=context, object={"id": f"urn:{n}"}) for n in "ab"]
    assert len({event.id for event in reads(*both).events}) == 2


def test_guests_cron_and_impersonation_are_not_student_activity(reads):
    result = reads(
        statement(actor={"account": {"name": "1"}, "name": "Guest user"}),
        statement(user=0),
        ROW | {"userid": 1, "edulevel": 2},
        ROW | {"origin": "cli"},
        ROW | {"realuserid": 2},
        ROW | {"courseid": None},
        live_event("asset_accessed", {"asset_type": "attachment"}, real_user_id="2"),
    )
    assert (result.events, result.skipped.total()) == ([], 7)


def test_a_teacher_gives_no_activity_on_any_platform_that_shows_roles(reads):
    teacher = live_event("discussion_entry_created", {}, context_role="TaEnrollment")
    result = reads(teacher, CALIPER | {"membership": {"roles": ["Instructor#Lecturer"]}})
    assert result.briefs == ["staff 5 12"]


def test_canvas_in_either_format_gives_the_same_ids(reads):
    assert reads(CALIPER, PAGE_VIEW).briefs == ["activity 5 12 navigation", "activity 5 12 content"]


def test_canvas_deadlines_enrolments_and_a_submission_that_waits(reads):
    work = {
        "assignment_id": "31000000000000040",
        "user_id": "5",
        "submitted_at": "2025-09-14T08:00Z",
    }
    setting = {"assignment_id": "40", "due_at": "2025-09-20T22:00Z", "submission_types": "on_paper"}
    result = reads(
        live_event("submission_created", work, context_type=None, user_id=None),
        live_event("submission_created", work | {"submitted_at": None}),
        live_event("assignment_created", setting),
        live_event("enrollment_updated", {"user_id": "6", "workflow_state": "deleted"}),
    )
    assert result.briefs == ["assessment 12 40", "withdrawal 6 12", "submission 5 12 40"]
    assert result.of("assessment")[0].offline and result.of("submission")[0].time.day == 14


def test_unknown_kinds_are_counted_by_kind_until_a_table_gives_their_meaning(reads, tmp_path):
    items = statement(event="local_lab\\event\\kit_used"), live_event("pigeon_sent", {})
    assert reads(*items, items[0]).skipped == {
        "unknown: moodle local_lab kit_used": 2,
        "unknown: canvas pigeon_sent": 1,
    }
    own = ("[moodle]", '"local_lab kit_{used,shared}" = "session"', '"mod_page *" = "video"')
    result = reads(items[0], statement(), meanings=Meanings(save(tmp_path, "own.toml", *own)))
    assert result.briefs == ["activity 5 7 session", "activity 5 7 video"]


@pytest.mark.parametrize("text", ['[moodle]\n"a b" = "cinema"', "[blackboard]", "[moodle"])
def test_a_mistake_in_the_meanings_is_reported_at_once(text, tmp_path):
    with pytest.raises(EarlybellError, match=r"Cannot read the meanings in .*own\.toml"):
        Meanings(save(tmp_path, "own.toml", text))


def test_a_prefix_keeps_two_platforms_numbers_apart(reads):
    assert reads(statement(), prefix="m-").briefs == ["activity m-5 m-7 content"]


MIXED = [statement(), CALIPER, TRACKED, ROW, PAGE_VIEW]
LINES = "\n".join(map(json.dumps, MIXED))


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(MIXED).encode(),
        json.dumps(MIXED, indent=2).encode("utf-8-sig"),
        json.dumps({"statements": MIXED, "more": ""}).encode(),
        json.dumps([{"sensor": "s", "data": MIXED[:2]}, {"data": MIXED[2:]}], indent=1).encode(),
        "\n".join(json.dumps(each, indent=1) for each in MIXED).encode(),
        f"{json.dumps(MIXED[:2])}\n{json.dumps(MIXED[2:])}\n".encode(),
        ("# a note\n\n" + LINES).replace("\n", "\r\n").encode(),
        "\n".join(
            f"2025-09-15 10:00:00,1 INFO 7 [tracking] - {x}" for x in LINES.split("\n")
        ).encode(),
        gzip.compress(LINES.encode()),
        LINES.replace("\n", "\r").encode(),
    ],
    ids=range(10),
)
def test_any_way_of_saving_json_gives_the_same_events(content, reads, tmp_path):
    (path := tmp_path / "anything").write_bytes(content)
    clean = reads(*MIXED)
    assert len(clean.briefs) == 5 and read(path).events == clean.events


def test_a_cut_off_document_and_deep_nesting_are_named(reads, tmp_path):
    with pytest.raises(EarlybellError, match="not valid JSON"):
        read(save(tmp_path, "cut.json", json.dumps(MIXED, indent=2)[:-30]))
    nested = statement(result=json.loads("[" * 150 + "]" * 150))
    result = reads(nested, statement(timestamp=None), statement(timestamp="2099-01-01T00:00:00Z"))
    for rejection, words in zip(result.rejections, ("nested", "--as-of", "future"), strict=True):
        assert words in rejection.reason


def places_in(value, path=()):
    inner = (
        value.items()
        if isinstance(value, dict)
        else enumerate(value)
        if isinstance(value, list)
        else ()
    )
    return [
        found for key, each in inner for found in ((*path, key), *places_in(each, (*path, key)))
    ]


DAMAGES = [
    None,
    True,
    -1,
    1e300,
    10**30,
    "",
    " ",
    "x" * 5000,
    [],
    [[]],
    {},
    {"id": []},
    "0001-01-01",
]
SOUND = [
    *MIXED,
    statement(event=QUIZ, id="1", result={"score": {"raw": 1, "min": 0, "max": 2}}),
    live_event("assignment_created", {"assignment_id": "4", "due_at": "2025-09-20T22:00Z"}),
    live_event("submission_created", {"assignment_id": "4", "submitted_at": "2025-09-14T08:00Z"}),
    live_event("enrollment_created", {"user_id": "4", "type": "x", "workflow_state": "active"}),
]


@pytest.mark.parametrize("damage", DAMAGES, ids=range(len(DAMAGES)))
def test_any_damaged_field_gives_valid_events_or_a_reason(damage):
    reading = options()
    for sound in SOUND:
        for *way, last in places_in(sound):
            holder = item = copy.deepcopy(sound)
            for key in way:
                holder = holder[key]
            holder[last] = damage
            out = Translation(reading)
            read_item(json.dumps(item).encode(), "here", out)
            chunk = out.take()
            assert chunk.events or chunk.skipped or chunk.rejections or chunk.courseless
            for event in chunk.events:
                decoder.decode(encoder.encode(event))


def test_a_canvas_student_withdraws_with_their_last_section(reads):
    def change(minute, section, state):
        body = {"user_id": "6", "enrollment_id": section, "workflow_state": state}
        return live_event("enrollment_updated", body, event_time=f"2025-09-15T10:0{minute}:00Z")

    moved = change(3, "1", "deleted"), change(1, "1", "active"), change(2, "2", "active")
    assert reads(*moved).briefs == ["enrolment 6 12"] * 2
    assert reads(*moved, change(4, "2", "deleted")).briefs[-1] == "withdrawal 6 12"
