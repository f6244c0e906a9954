"""The watched folder, and the queries that fill it from Moodle's database."""

import sqlite3
import time
from contextlib import closing

from earlybell.intake.drops import take_drop
from tests.intake.samples import read, save
from tests.programs import ROOT

DAY, START = 86_400, 1_756_684_800  # 2025-09-01
NOW = START + 30 * DAY
# The columns that the queries use, named as in Moodle's install.xml files, and a small site.
SITE = {
    "user(id, firstname, lastname, email, deleted, suspended, lastaccess)": [
        (id_, name, "X", f"{name}@example.edu", 0, 0, NOW)
        for id_, name in ((2, "tess"), (5, "ada"), (6, "bo"), (9, "gone"))
    ],
    "course(id, fullname, startdate, enddate)": [
        (1, "The site", 0, 0),
        (7, "Biology", START, START + 100 * DAY),
        (8, "Last term", START - 200 * DAY, START - 100 * DAY),
        (9, "Long ago", START - 900 * DAY, START - 800 * DAY),
    ],
    "enrol(id, courseid, status)": [(70, 7, 0), (71, 7, 0), (80, 8, 0)],
    "user_enrolments(enrolid, userid, status, timestart, timeend, timecreated)": [
        (enrol, user, status, 0, 0, START - 300 * DAY)
        for enrol, user, status in ((70, 2, 0), (70, 5, 0), (71, 5, 1), (70, 6, 1), (80, 5, 0))
    ],
    "context(id, contextlevel, instanceid)": [(700, 50, 7), (800, 50, 8)],
    "role(id, archetype)": [(3, "editingteacher"), (5, "student"), (9, "")],
    "role_assignments(contextid, userid, roleid)": [
        *((700, 2, 3), (700, 5, 5), (700, 5, 9), (700, 6, 5), (800, 5, 5))
    ],
    "modules(id, name)": [(1, "assign"), (2, "quiz")],
    "course_modules(id, course, module, instance, visible, deletioninprogress, availability)": [
        *((30, 7, 1, 1, 1, 0, None), (31, 7, 2, 1, 0, 0, None))
    ],
    "assign(id, name, duedate, grade, nosubmissions, teamsubmission)": [
        (1, "Essay", START + 20 * DAY, 50, 0, 0)
    ],
    "quiz(id, name, timeclose, grade)": [(1, "Check", START + 25 * DAY, 10)],
    "assign_user_flags(assignment, userid, extensionduedate)": [
        (1, 5, START + 27 * DAY),
        (1, 6, 0),
    ],
    "assign_overrides(assignid, userid, groupid, duedate)": [(1, None, 4, START + 22 * DAY)],
    "quiz_overrides(quiz, userid, groupid, timeclose)": [(1, 6, None, 0)],
    "groups_members(groupid, userid)": [(4, 5)],
    "assign_submission(assignment, userid, status, timemodified)": [
        *((1, 5, "submitted", START + 26 * DAY), (1, 6, "draft", START))
    ],
    "quiz_attempts(quiz, userid, timefinish, preview)": [(1, 2, START, 1), (1, 9, START, 0)],
    "grade_items(id, courseid, itemtype, itemmodule, iteminstance, itemnumber, gradetype, "
    "grademin, grademax, gradepass, hidden)": [
        (1, 7, "mod", "assign", 1, 0, 1, 0, 50, 0, 0),
        (2, 7, "course", None, 1, None, 1, 0, 100, 40, 0),
        (3, 8, "course", None, 2, None, 1, 0, 100, 40, 0),
    ],
    "grade_grades(itemid, userid, finalgrade, excluded, hidden, timemodified)": [
        *((1, 5, 40, 0, 0, START + 28 * DAY), (2, 5, 30, 0, 0, NOW), (3, 5, 55, 0, 0, START))
    ],
    "logstore_standard_log(id, eventname, edulevel, contextlevel, contextinstanceid, objectid, "
    "userid, courseid, relateduserid, realuserid, anonymous, origin, timecreated)": [
        (1, "\\core\\event\\course_viewed", 2, 50, 7, None, 5, 7, None, None, 0, "web", NOW)
    ],
}


def test_moodles_queries_only_read_and_give_tables_that_we_read(tmp_path):
    with closing(sqlite3.connect(":memory:")) as site:
        for table, rows in SITE.items():
            site.execute(f"CREATE TABLE mdl_{table}")
            marks = ",".join("?" * len(rows[0]))
            site.executemany(f"INSERT INTO mdl_{table.partition('(')[0]} VALUES ({marks})", rows)
        site.execute("PRAGMA query_only = ON")
        for query in (ROOT / "deploy/moodle").glob("*.sql"):
            found = site.execute(query.read_text())
            save(
                tmp_path, f"{query.stem}.csv", tuple(each[0] for each in found.description), *found
            )
    result = read(tmp_path)
    assert sorted(result.briefs) == [
        *("activity 5 7 navigation", "assessment 5 7 30", "assessment 6 7 31", "assessment 7 30"),
        *("assessment 7 31", "course 7", "course 8", "enrolment 5 7", "enrolment 5 8"),
        *("enrolment 6 7", "mark 5 7 30 0.80", "outcome 5 8 0.55", "staff 2 7"),
        *("submission 5 7 30", "title 7 30", "title 7 31", "withdrawal 6 7"),
    ]
    work = {(each.student, each.assessment): each for each in result.of("assessment")}
    assert (work[None, "30"].due.day, work["5", "30"].due.day) == (21, 28)
    assert work[None, "31"].optional and work["6", "31"].exempt
    assert not result.rejections and not result.notes


def test_drops_are_taken_once_they_are_quiet_and_only_when_they_change(school):
    (folder := school.folder / "drops").mkdir()

    def night(students, wait=61):
        save(folder, "roster.csv", "course,student", *(f"7,{each}" for each in students))
        take_drop(school.workspace, folder, time.time() + wait)
        school.process()
        return "".join(sorted(school.enrolled()))

    assert night("abcde", wait=0) == ""
    assert night("abcde") == "abcde"
    messages = len(school.log.messages[0])
    take_drop(school.workspace, folder, time.time() + 61)
    assert len(school.log.messages[0]) == messages

    save(folder, "notes.csv", "what,is", "this,file")
    assert night("abcdef") == "abcdef"
    assert "notes.csv is not a format" in " ".join(school.status().findings)
    (folder / "notes.csv").unlink()
    assert night("a") == "abcdef"
    assert "A drop was not taken. The roster lacks 5 of the 6" in " ".join(school.status().findings)
    night("abcde")
    school.now += 120
    school.restart()
    assert "drop" not in " ".join(school.status().findings)
    assert school.workspace.results("file")["applied"] == 7, "six enrolments and a withdrawal"
