"""A tutor's own files: what she is shown and asked, and what they can never reach."""

import gzip
import io
import json
import re

import pytest
from fastapi.routing import iter_route_contexts
from sqlalchemy import select

from earlybell.backup.file import read_parts
from earlybell.backup.saving import back_up
from earlybell.intake.uploads.questions import for_a_page
from earlybell.intake.uploads.runner import MOST_TRIES, Runner
from earlybell.privacy.erasure import forget_person
from earlybell.privacy.person import find_person
from earlybell.store.intake.uploads import KEPT_SECONDS
from earlybell.store.people.accounts import withdraw
from earlybell.store.schema.core import cases, metadata, rejections, standings
from earlybell.store.schema.people import course_tutors, people
from earlybell.store.schema.uploads import upload_pieces, uploads
from tests.programs import eventually
from tests.web.school import ADMIN, PASSWORD, Visitor
from tests.web.uploading import ADA, BEN, Uploader, days_ago, field_in, institution, words_in

ROSTER = f"""course,student,name,email,role,tutor
LAW,s1,Real One,one@uni.example,student,
LAW,s2,Real Two,two@uni.example,student,
ART,s3,Real Three,three@uni.example,student,{ADA}
ART,s4,Real Four,four@uni.example,student,
LAW,t1,Ben,{BEN},teacher,
"""
ACTIVITY = standings.c.course, standings.c.student, standings.c.activity


def clicks(course, *students, days=(3, 2)):
    rows = (f"{course},{student},{days_ago(day)}" for student in students for day in days)
    return "\n".join(["course,student,time", *rows])


def events(*written):
    return "\n".join(
        json.dumps({"id": f"e{at}", "time": days_ago(2)} | own) for at, own in enumerate(written)
    )


@pytest.fixture
def site(tmp_path):
    with institution(tmp_path / "data", upload_mb=1) as running:
        yield running


@pytest.fixture
def campus(site):
    site.ingest(roster=ROSTER, law=clicks("LAW", "s1", "s2"), art=clicks("ART", "s3", "s4"))
    return site


def institutions_rows(site):
    """All that is stored about any course or person, but for what uploads have made."""
    with site.database.reading() as connection:
        return {
            table.name: {
                row for row in connection.execute(select(table)) if "upload-" not in str(row)
            }
            for table in metadata.sorted_tables
            if {"course", "student", "tutor", "of"} & {*table.c.keys()}
            and table.name not in ("credentials", "viewings")
        }


def test_real_moodle_downloads_make_a_course_with_its_true_alerts(site, shared):
    folder = shared / "formats/moodle-4.3/downloads"
    names = "log-BIO101.csv", "grades-BIO101-real-pct.xlsx", "participants-BIO101.csv"
    files, ada = {name: (folder / name).read_bytes() for name in names}, Uploader(site, ADA)
    shown = ada.send(files)
    assert "Students 28 " in shown and "Essay 1" in shown
    assert site.rows(standings) == set(), "nothing is added before she confirms"
    course = ada.confirm(title="My biology")
    assert "My biology" in ada.browser.words("/course", id=course)
    first = site.rows(*ACTIVITY, standings.c.enrolled)
    assert sum(enrolled for *_, enrolled in first) == 28
    # Never came; silent since November; failing marks. Not the teachers, nor the two who left.
    alerted = {id_.removeprefix(f"{course}:") for (id_,) in site.rows(cases.c.student)}
    assert {"5", "6", "9"} <= alerted and alerted.isdisjoint({"3", "4", "10", "11"})

    assert "new to the course" not in ada.send(files, course)
    assert ada.confirm() == course
    assert site.rows(*ACTIVITY, standings.c.enrolled) == first
    assert site.rows(upload_pieces) == set()

    other = {"log.csv": (folder / "log-SKL100.csv").read_bytes()}
    assert "another id than it has had" in ada.send(other, course)


def test_real_downloads_add_their_marks_to_the_institutions_course_and_no_click_twice(site, shared):
    folder = shared / "formats/moodle-4.3/downloads"
    log, grades = folder / "log-BIO101.csv", folder / "grades-BIO101-pct.csv"
    site.ingest(log=log.read_text())
    before, admin = site.rows(*ACTIVITY), Uploader(site, ADMIN)
    known = site.rows(people), site.rows(metadata.tables["aliases"])
    admin.send({each.name: each.read_bytes() for each in (log, grades)}, "2")
    assert admin.confirm() == "2"
    assert site.rows(*ACTIVITY) == before
    assert (site.rows(people), site.rows(metadata.tables["aliases"])) == known
    assert "22%" in admin.browser.words("/student", id="9")


def test_next_weeks_files_add_only_what_is_new(site):
    ada = Uploader(site, ADA)
    ada.send({"log.csv": clicks("C", "a", "b", days=(10, 9))})
    course = ada.confirm()
    shown = ada.send({"log.csv": clicks("C", "a", "b", "c", days=(10, 9, 2))}, course)
    assert "Students 3 1 new to the course" in shown
    assert f"/upload?course={ada.confirm()}" in ada.browser.text("/course", id=course)
    assert site.rows(*ACTIVITY) == {(course, f"{course}:{id_}", 3) for id_ in "abc"}


def test_each_assessment_is_asked_its_own_maximum_which_is_remembered(site):
    ada = Uploader(site, ADA)
    sheet = "Student ID,Name,Essay,Quiz\na,Al,60,8\nb,Bo,80,10\n"
    shown = ada.send({"marks.csv": sheet})
    assert shown.index("What is each marked out of?") < shown.index("More choices")
    essay, quiz = re.findall(r'name="(out_of:[^"]*)"', ada.browser.text(ada.address))
    assert "cannot be out of 10, as it has a 80." in ada.answer(**{essay: "10"})
    assert "Give a number" in ada.answer(**{essay: "ten"})
    shown = ada.answer(**{essay: "100", quiz: "10"})
    assert "2 70%" in shown and "2 90%" in shown
    course = ada.confirm(**{essay: "100", quiz: "10"})
    shown = ada.send({"marks.csv": sheet + "c,Cy,40,3\n"}, course)
    assert "3 60%" in shown and "3 70%" in shown and "marked out of?" not in shown


def test_another_courses_gradebook_of_the_same_students_is_queried(site):
    ada, sheet = Uploader(site, ADA), "Student ID,Name,{} /10,{} /10\na,Al,6,8\nb,Bo,8,9\n".format
    ada.send({"marks.csv": sheet("Essay", "Quiz")})
    course = ada.confirm(title="Law")
    assert "right course?" not in ada.send({"marks.csv": sheet("Essay", "Exam")}, course)
    shown = ada.send({"marks.csv": sheet("Sketch", "Collage")}, course)
    assert "all for work that Law has not had so far. Is this the right course?" in shown


def test_namesakes_to_erase_are_listed_with_their_courses(site):
    for login, title in (ADA, "Law"), (BEN, "Art"):
        tutor = Uploader(site, login)
        tutor.send({"marks.csv": "Student ID,Name,Essay /10\na,Al Ash,6\nb,Bo Box,8\n"})
        tutor.confirm(title=title)
    shown = words_in(site.signed_in(ADMIN).submit("/setup/privacy", student="Al Ash"))
    assert sorted(re.findall(r"Al Ash upload-\w+:a (\w+) Choose", shown)) == ["Art", "Law"]


def test_a_document_is_named_as_one_and_no_encoding_is_asked_for(site):
    shown = Uploader(site, ADA).send({"essay.pdf": b"%PDF-1.4\n%\xe2\xe3\xcf\xd3\n"})
    assert "essay.pdf is a document or a picture." in shown
    assert shown.index("More choices") < shown.index("How was the text saved?")


def test_what_the_command_would_ask_is_asked_in_a_form(site):
    ada = Uploader(site, ADA)
    shown = ada.send({"odd.csv": "wer,wann\na,01/02/24 10:00\nb,03/02/24 10:00\n"})
    assert "Which column is which?" in shown and "--" not in shown
    columns = {"column_student": "wer", "column_time": "wann"}
    shown = ada.answer(**columns)
    assert "cannot be added yet" in shown and "--" not in shown
    assert shown.index("What does 01/02/03 mean") < shown.index("More choices")
    assert "Europe/London." in ada.answer(**columns, date_order="dmy", timezone="Mars")
    assert "1 Feb 2024 to 3 Feb 2024" in ada.answer(**columns, date_order="dmy")
    # An answer that is changed is shown first, and not added.
    assert "2 Jan 2024 to 2 Mar 2024" in ada.answer("add", **columns, date_order="mdy")
    assert site.rows(standings) == set()
    dated = columns | {"date_order": "mdy", "start": "2024-01-01", "end": "2024-04-01"}
    course = ada.confirm(**dated)
    assert "From 1 Jan 2024 to 1 Apr 2024" in ada.browser.words("/course", id=course)


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("Its dates are ambiguous. Give --date-order dmy or mdy.", "Its dates are ambiguous."),
        ("times are in UTC; --timezone changes it.", "times are in UTC."),
        ("It is raw. Give --out-of; in Moodle, export it.", "It is raw. In Moodle, export it."),
        ("of no course (--course names one)", "of no course"),
        ("In course upload-0123456789, two left.", "In this course, two left."),
        ("--as-of must be after 2000.", "This must be after 2000."),
    ],
)
def test_a_readers_message_loses_only_its_advice_for_a_terminal(message, shown):
    assert for_a_page(message) == shown


@pytest.mark.parametrize("course", ["", "LAW"])
def test_a_register_can_be_uploaded_and_then_corrected(campus, course):
    ben, day = Uploader(campus, BEN), days_ago(2)
    for mark, rate in ("absent", 0), ("present", 1):
        register = f"student,date,attendance\ns1,{day},{mark}\ns2,{day},present\n"
        assert "Entries in the register" in ben.send({"register.csv": register}, course)
        course = ben.confirm()
        rates = campus.rows(standings.c.course, standings.c.student, standings.c.attendance)
        assert {id_[-2:]: own for at, id_, own in rates if at == course} == {"s1": rate, "s2": 1}


def test_any_site_of_a_cluster_takes_up_an_upload(on_cluster):
    first, second = on_cluster.serve("site"), on_cluster.serve("serve")
    link = on_cluster("accounts", "add", ADA).stdout
    with Visitor(first.url) as browser:
        browser.submit("/welcome", key=link.strip().partition("=")[2], password=PASSWORD)
        log = ("log.csv", clicks("C", "a", "b") + "\n" * 1_500_000)  # It is stored in pieces.
        csrf = field_in(browser.text("/upload"), "csrf")
        address = browser.post("/upload", data={"csrf": csrf}, files={"files": log}).headers[
            "location"
        ]
        first.kill()
        browser.base_url = second.url
        eventually(lambda: "Students 2 " in words_in(browser.get(address)))
        browser.submit("/upload/check", id=address.partition("=")[2], action="add", named="C")
        landing = eventually(lambda: browser.get(address).headers.get("location"))
        assert "Untitled course" in browser.text(landing)
    assert [row["activity"] for row in on_cluster.rows("students")] == ["2", "2"]


def test_of_several_courses_only_the_ticked_one_is_kept(site):
    ada = Uploader(site, ADA)
    roster = "course,student,name,username\nA,a,Ann Able,ann\nB,b,Bob Baker,bob\n"
    assert "Tick which" in ada.send({"a.csv": clicks("A", "a"), "all.csv": roster})
    assert "Bob" not in ada.answer(named="A")
    course = ada.confirm(named="A")
    assert site.rows(people.c.student, people.c.name) == {(f"{course}:a", "Ann Able")}
    assert "bob" not in str(site.rows(metadata.tables["remembered"])).lower()


def test_a_new_course_reaches_nobody_else_whatever_its_files_say(campus):
    campus.ingest(own="id,type,time,course,student\ntheirs,activity," + days_ago(2) + ",LAW,s1\n")
    before, ada = institutions_rows(campus), Uploader(campus, ADA)
    roster = (
        "course,student,name,email,role,tutor,personal_tutor,moodle_id,department,group\n"
        f"LAW,s1,Renamed,one@uni.example,student,{BEN},{ADA},s2,Law,A\n"
        f"LAW,s4,,,student,,{ADA},,,\n"
        f"LAW,t9,Eve,eve@example.org,teacher,,,,,\n"
    )
    hostile = events(
        {"type": "void", "target": "theirs"},
        {"type": "alias", "name": "s1", "ids": ["s3"]},
        {"type": "staff", "course": "LAW", "student": "s2x"},
        {"type": "activity", "course": "LAW", "came_as": "ART", "student": "s4"},
        {"type": "withdrawal", "course": "ART", "student": "s4"},
        {"type": "outcome", "course": "LAW", "student": "s4", "passed": False},
        {"type": "forget", "hashes": ["00"]},
        {"type": "clear", "course": "LAW"},
        {"type": "alias", "of": "course", "name": "LAW", "ids": ["MINE"]},
    )
    ada.send({"../../roster.csv": roster, "events.jsonl": hostile})
    shown = ada.answer(named="LAW")
    assert "1 final outcomes" in shown and "Real" not in shown
    course = ada.confirm(named="LAW")
    assert institutions_rows(campus) == before
    assert campus.rows(course_tutors) == {("LAW", BEN), (course, ADA)}
    assert campus.rows(rejections) == set(), "a retry would publish it with the operator's rights"
    assert (course, f"{course}:s4", 1) in campus.rows(*ACTIVITY)
    seen = ada.browser.words("/students")
    assert "Renamed" in seen and not any(f"Real {own}" in seen for own in ("One", "Two", "Four"))
    assert campus.signed_in(BEN).get("/course", params={"id": course}).status_code == 404


def test_two_tutors_uploads_of_the_same_ids_stay_apart(site):
    ada, ben = Uploader(site, ADA), Uploader(site, BEN)
    log = events(*({"type": "activity", "course": "C", "student": "a"},) * 2)
    ada.send({"log.jsonl": log})
    hers = ada.confirm()
    theft = {"type": "alias", "name": "a", "ids": [f"{hers}:a"]}
    void = {"type": "void", "target": "e0", "id": "v"}
    ben.send({"log.jsonl": log, "more.jsonl": events(theft | {"id": "t"}, void)})
    his = ben.confirm()
    assert site.rows(*ACTIVITY) == {(hers, f"{hers}:a", 2), (his, f"{his}:a", 1)}
    assert ben.post({"log.jsonl": log}, hers).status_code == 400
    ada.send({"log.jsonl": log})
    assert ben.browser.get(ada.address).status_code == 404
    assert ben.browser.submit("/upload/check", id=ada.id, action="add").status_code == 404
    ben.browser.submit("/upload/discard", id=ada.id)
    assert ada.browser.get(ada.address).status_code == 200


def test_an_institutions_course_takes_only_the_work_of_those_who_are_on_it(campus):
    before, ben = institutions_rows(campus), Uploader(campus, BEN)
    marks = "email,assessment,score,out_of\n" + "".join(
        f"{who}@uni.example,Essay,{mark},10\n" for who, mark in (("one", 2), ("three", 9))
    )
    hostile = events(
        {"type": "staff", "course": "LAW", "student": "s2"},
        {"type": "activity", "course": "LAW", "student": "s4"},
        {"type": "enrolment", "course": "LAW", "student": "s4"},
        {"type": "alias", "name": "s2", "ids": ["s3"]},
        {"type": "course", "course": "LAW", "start": "2020-01-01", "reset": True},
    )
    shown = ben.send({"marks.csv": marks, "events.jsonl": hostile}, "LAW")
    assert "2 of people who are not on this course" in shown and "Real" not in shown
    assert ben.confirm() == "LAW"
    after = institutions_rows(campus)
    for table in "aliases", "people", "course_tutors", "student_tutors", "course_titles":
        assert after[table] == before[table], table
    assert campus.rows(*ACTIVITY, standings.c.enrolled) == {
        (course, student, 2, True)
        for course, student in [("LAW", "s1"), ("LAW", "s2"), ("ART", "s3"), ("ART", "s4")]
    }
    assert "20%" in ben.browser.words("/student", id="s1")

    # Ada has one student of ART, and not the course.
    assert Uploader(campus, ADA).post({"marks.csv": marks}, "ART").status_code == 400


def test_access_that_ends_while_an_upload_waits_stops_it(campus):
    before, ben = campus.rows(*ACTIVITY), Uploader(campus, BEN)
    ben.send({"log.csv": clicks("LAW", "s1", days=[1])}, "LAW")
    ben.browser.submit("/upload/check", id=ben.id, action="add", named="LAW")
    with campus.database.writing() as connection:
        withdraw(connection, BEN, ["LAW"], [])
    campus.work()
    assert campus.rows(*ACTIVITY) == before
    assert ben.browser.get(ben.address).status_code == 404


def test_forgetting_a_student_reaches_their_copy_in_an_upload_but_not_the_reverse(campus):
    ada, roster = Uploader(campus, ADA), "student,name,email\nx,Copy,one@uni.example\ny,Other,\n"
    ada.send({"class.csv": roster, "log.csv": clicks("C", "x", "y")})
    course = ada.confirm()
    ada.send({"class.csv": roster}, course)
    with campus.workspace() as workspace:
        with campus.database.reading() as connection:
            assert "s1" not in find_person(connection, f"{course}:x").ids
            person = find_person(connection, "s1")
        forget_person(workspace, person)
    assert campus.rows(uploads) == campus.rows(upload_pieces) == set()
    ada.send({"class.csv": roster, "log.csv": clicks("C", "x", "y")}, course)
    ada.confirm()
    assert {row for row in campus.rows(*ACTIVITY) if row[0] == course} == {
        (course, f"{course}:y", 2)
    }
    assert "Copy" not in str(campus.rows(people))


def test_she_can_delete_a_course_that_she_uploaded_and_no_other(campus):
    before, ben = institutions_rows(campus), Uploader(campus, BEN)
    ben.send({"class.csv": "student,name,username\ns1,Copy,c1\n", "log.csv": clicks("C", "s1")})
    course = ben.confirm()
    for browser, doomed in (ben.browser, "LAW"), (campus.signed_in(ADA), course):
        assert browser.submit("/upload/delete", doomed=doomed, sure="yes").status_code == 400
    assert ben.browser.submit("/upload/delete", doomed=course, sure="yes").is_redirect
    assert institutions_rows(campus) == before
    assert [name for name in before if course in str(campus.rows(metadata.tables[name]))] == []


def test_uploads_are_limited_and_expire_and_are_in_no_backup(site):
    ada = Uploader(site, ADA)
    assert ada.post({"big.csv": b"x" * (2 << 20)}).status_code == 413
    assert "Unpacked, these files are over 5 MB" in ada.send(
        {"a.gz": gzip.compress(b"x" * 6_000_000)}
    )
    assert "Nothing in the files" in ada.send({"empty.csv": ""})
    for _ in range(3):
        assert ada.post({"log.csv": clicks("C", "a")}).is_redirect
    assert "Discard one first" in words_in(ada.post({"log.csv": clicks("C", "a")}))
    back_up(site.database, backup := io.BytesIO())
    backup.seek(0)
    assert "table='upload" not in str(list(read_parts(backup, "backup")[1]))
    site.now += KEPT_SECONDS
    assert ada.browser.get(ada.address).status_code == 404
    Runner(site.site.settings, site.database, site.site.clock).due()
    assert site.rows(uploads) == site.rows(upload_pieces) == set()


def test_a_process_of_its_own_reads_it_and_only_one_site_has_a_lane(site):
    ada, runner = Uploader(site, ADA), Runner(site.site.settings, site.database)
    address = ada.post({"log.csv": clicks("C", "a", "b")}).headers["location"]
    ((id_, lane),) = runner.due()
    with site.database.exclusively(f"uploads-{lane}"):
        runner.run(id_, lane)
    assert "Reading your files" in ada.browser.text(address)
    runner.run(id_, lane)
    assert "Students 2 " in words_in(ada.browser.get(address))


def test_an_upload_that_stops_site_after_site_is_given_up(site):
    ada, runner = Uploader(site, ADA), Runner(site.site.settings, site.database)
    address = ada.post({"log.csv": clicks("C", "a")}).headers["location"]
    with site.database.writing() as connection:
        connection.execute(uploads.update().values(tries=MOST_TRIES))
    runner.run(*runner.due()[0])
    assert "Reading stopped before its end" in ada.browser.text(address) and runner.due() == []


def test_no_route_answers_a_stranger(site):
    stranger = site.nobody()
    for route in iter_route_contexts(site.app.routes):
        for method in route.methods if route.path.startswith("/upload") else ():
            assert stranger.request(method, route.path).headers["location"].startswith("/login")
    unsigned = site.signed_in(ADA).post("/upload", files={"files": ("log.csv", clicks("C", "a"))})
    assert unsigned.status_code == 403 and site.rows(uploads) == set()
