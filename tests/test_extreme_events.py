"""No valid event, however odd, stops anything: scoring, pages, export, backup or erasure."""

import io
import json
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from typing import get_args

from fastapi.testclient import TestClient
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from pydantic import SecretStr

from earlybell.backup.saving import back_up
from earlybell.backup.unpacking import unpack_backup
from earlybell.events import INTERNAL, AnyEvent
from earlybell.privacy.erasure import forget_person
from earlybell.privacy.export import export_person
from earlybell.privacy.person import find_person
from earlybell.store.people.accounts import add_account
from earlybell.store.people.credentials import Kind
from tests.intake.school import School
from tests.web.school import Served

TODAY = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
RECENT = [TODAY - timedelta(days) for days in (20, 15, 9, 3, 1, 0)]
FAR = "0001-01-01 1970-01-01 1990-01-01 1990-01-02 2098-12-31 2199-12-31 9999-12-31".split()  # noqa: SIM905
DATES = st.sampled_from([*(str(day.date()) for day in RECENT), *FAR])
CLOCKS = st.sampled_from(["T00:00:00+14:00", "T23:59:59-12:00", "T23:59:59.999999Z"])
ANY_TIME = st.builds(str.__add__, DATES, CLOCKS)
TIMES = st.sampled_from([day.isoformat() for day in RECENT]) | ANY_TIME
ODD_NAMES = ["\0" + "1", "=1+1", "<b>", "..", " ", "0", "é" * 512, "\U0001f600" * 140]
STUDENTS = st.sampled_from(["s0", "s1", "s2"]) | st.sampled_from(ODD_NAMES)
COURSES = st.sampled_from(["A", "A", "A", "B", "\0/?", "c" * 512])
LABELS = st.sampled_from(["Essay", "Essay", *ODD_NAMES])
SHARES = st.sampled_from([0, 1, 5e-324, 0.5])
POINTS = st.sampled_from([-1e9, 0, 5e-324, 16, 1e9])
IDS = st.sampled_from([*(f"e{number}" for number in range(40)), "#" + "0" * 16, "#" + "f" * 16])
ATTRIBUTES = st.dictionaries(
    st.sampled_from(["credits", "previous_attempts", "prior_education", "x"]),
    st.sampled_from([1.7e308, -1.7e308, 0, True, None, "nan", "inf", "a"]),
)
KINDS = [kind for kind in get_args(AnyEvent) if kind not in INTERNAL]
EVENTS = st.fixed_dictionaries(
    {
        "type": st.sampled_from([kind.__struct_config__.tag for kind in KINDS]),
        **{"id": IDS, "time": TIMES, "course": COURSES, "assessment": LABELS, "title": LABELS},
        **{"passed": st.booleans(), "start": DATES, "end": DATES, "target": IDS},
        **{"count": st.sampled_from([1, 1_000_000]), "points": POINTS},
    },
    optional={
        **{"score": SHARES, "due": ANY_TIME, "attributes": ATTRIBUTES},
        **dict.fromkeys(("reset", "withheld", "unconfirmed", "offline", "optional"), st.booleans()),
        "weight": st.sampled_from([0, 5e-324, 1e6]),
        "breaks": st.lists(
            st.builds(lambda *ends: {"start": min(ends), "end": max(ends)}, DATES, DATES)
        ),
    },
)


@st.composite
def events(draw):
    event = draw(EVENTS)
    if event["type"] != "assessment" or draw(st.booleans()):
        event["student"] = draw(STUDENTS)
    if event["type"] in ("void", "alias"):
        del event["course"]
        of, names = draw(st.sampled_from([("student", STUDENTS), ("course", COURSES)]))
        event |= {"of": of, "name": draw(names), "ids": draw(st.lists(names, max_size=2))}
    return event


def ordinary_term():
    for day in range(1, 21):
        moment = (TODAY - timedelta(day, hours=-10)).isoformat()
        for number in range(1 + (day < 15), 6):
            yield {"type": "activity", "time": moment, "course": "A", "student": f"s{number}"}


@settings(max_examples=12, phases=[Phase.generate])  # Shrinking one would take many minutes.
@given(drawn=st.lists(events(), min_size=25, max_size=40))
def test_no_sequence_of_events_is_poison(tmp_path_factory, request, store_kind, drawn):
    folder, place = tmp_path_factory.mktemp("extreme"), None
    if store_kind == "postgresql":
        place = SecretStr(request.getfixturevalue("postgres").new_database())
    with closing(School(folder, place)) as school:
        school.workspace.process_journal = school.catch_up
        usual, half = [*ordinary_term()], len(drawn) // 2
        school.ingest(school.save("first.jsonl", *map(json.dumps, usual + drawn[:half])))
        for event in drawn[half:]:
            school.send(event)
        school.wait(hours=26)
        school.restart()
        assert school.status().set_aside == []
        standings = school.standings()
        assert all(0 <= row["risk"] <= 1 for row in standings if row["enrolled"])

        site = Served(school.database, now=school.now)
        with school.database.writing() as connection:
            add_account(connection, "head", admin=True)
        pages = [("/welcome", {"key": site.key(Kind.DEMO, "head")})]
        pages += [(path, {}) for path in ("/inbox", "/campus", "/follow-up", "/system")]
        students = sorted({row["student"] for row in standings})
        pages += [("/student", {"id": student}) for student in students]
        for course in {row["course"] for row in standings}:
            pages += [("/course", {"id": course}), ("/course.csv", {"id": course})]
        with TestClient(site.app) as browser:
            for path, query in pages:
                answer = browser.get(path, params=query)
                assert answer.status_code == 200, (path, query, answer.text)
                assert "cannot be read" not in answer.text

        for student in students:
            json.dumps(export_person(school.database, student), allow_nan=False)
        back_up(school.database, backup := io.BytesIO())
        backup.seek(0)
        assert unpack_backup(backup, "the backup", folder / "unpacked").taken <= time.time()
        for student in students[:1] + students[-1:]:
            with school.database.reading() as connection:
                person = find_person(connection, student)
            assert forget_person(school.workspace, person) == []
            assert school.standing(student) is None
