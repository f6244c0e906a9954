"""The true values of the real site in ../shared: by the connector alone, and beside its files."""

import json
from contextlib import closing
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from earlybell.producers.connectors.moodle.api import NEEDED
from earlybell.web.classroom import Classroom
from tests.connectors.connected import Connected
from tests.connectors.moodle import Form
from tests.connectors.stand_in import Answer, StandIn
from tests.intake.sight import sees
from tests.moodle_sql.site import rows_of

NOW, ZONE = datetime(2027, 1, 4, 20, tzinfo=UTC).timestamp(), "Europe/London"
ACTIVE = {str(user) for user in range(5, 35)} - {"10", "11"}
LAB = "Lab report (marks not released)"
DOWNLOADS = "log-BIO101.csv", "participants-BIO101.csv", "grades-BIO101-pct.csv"
HOLDERS = {
    "moodle/grade:viewall": [3, 4],
    "moodle/site:accessallgroups": [3],
    "moodle/course:isincompletionreports": range(5, 35),
}


class Recorded(StandIn):
    """Answers with the recorded replies. The few calls that have none follow the site's README."""

    platform = "moodle"

    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def name_of(self, path, fields):
        return fields["wsfunction"][0]

    def recorded(self, name):
        return json.loads((self.folder / f"rest/{name}.json").read_bytes())

    def answer(self, what, fields, headers):
        form = Form(fields)
        is_second = form.number("courseid") == 3
        match what:
            case "core_webservice_get_site_info":
                names = *NEEDED, "core_course_get_categories"
                return Answer(self.recorded(what) | {"functions": [{"name": n} for n in names]})
            case "core_enrol_get_enrolled_users" if form.option("onlysuspended"):
                return Answer([] if is_second else self.recorded(f"{what}.onlysuspended"))
            case "core_enrol_get_enrolled_users" if not is_second:
                return Answer(self.recorded(f"{what}.onlyactive"))
            case "core_enrol_get_enrolled_users_with_capability":
                users = {right: [{"id": n} for n in ids] for right, ids in HOLDERS.items()}
                return Answer([{"capability": right, "users": users[right]} for right in users])
            case "core_course_get_contents" if is_second:
                return Answer([{"modules": [{"id": 6}, {"id": 7}]}])
            case "mod_assign_get_participant":
                tasks = self.recorded("mod_assign_get_assignments")["courses"][0]["assignments"]
                return Answer(next(own for own in tasks if own["id"] == form.number("assignid")))
            case "mod_assign_get_submissions":  # It was recorded with no filter.
                found = self.recorded(what)
                for task in found["assignments"]:
                    rows = task["submissions"]
                    rows[:] = [row for row in rows if row["status"] == form["status"]]
                return Answer(found)
            case "mod_quiz_get_user_attempts":
                return Answer({"attempts": []})
        return Answer(self.recorded(what + ".course3" * is_second))


@pytest.fixture(scope="module")
def folder(shared):
    return shared / "formats/moodle-4.3"


@pytest.fixture(scope="module", params=["alone", "after downloads", "before SQL"])
def synced(request, folder, tmp_path_factory):
    school = Connected(tmp_path_factory.mktemp("school"), now=NOW, timezone=ZONE)
    with closing(school), Recorded(folder) as site:
        if request.param == "after downloads":
            school.take(*(folder / "downloads" / n for n in DOWNLOADS), timezone=ZoneInfo(ZONE))
        report = school.connect(site).sync(hours_later=0.1)
        assert (report.read, report.failed, report.rejected) == (2, {}, 0)
        if request.param == "before SQL":
            names = "courses", "assessments", "marks", "log"
            school.take(*(folder / f"sql/{name}.csv" for name in names))
        school.has_log = request.param != "alone"
        school.books = {
            n: Classroom(n, school.days, school.checkpoints, NOW).markbook for n in "23"
        }
        yield school


def standings(school, course="2"):
    return {row["student"]: row for row in school.standings() if row["course"] == course}


def test_the_students_and_teachers_are_moodles(synced):
    assert {id_ for id_, row in standings(synced).items() if row["enrolled"]} == ACTIVE
    assert len(standings(synced, "3")) == 16 and not {"2", "3", "4"} & set(standings(synced))
    (tom,) = (login for login, *_ in synced.table("tutors") if "tom" in login)
    seen = {each for each in sees(synced, tom) if each.startswith("2/")}
    assert {f"2/{id_}" for id_ in ACTIVE} & seen == {f"2/{id_}" for id_ in ACTIVE if int(id_) % 2}


def test_every_mark_and_total_is_moodles_and_counts_once(synced, folder):
    assert len(synced.books["2"].work("21")) == 7
    for row in rows_of(folder / "truth-grades.csv"):
        course, student, title, grade = row["course"], row["userid"], row["item"], row["finalgrade"]
        if student in ACTIVE and title != "Safety sign-off":
            true = f"{float(grade) / float(row['own_max']):.0%}" if grade else None
            marks = {each.assessment: each.mark for each in synced.books[course].work(student)}
            assert (marks | {"Course total": synced.books[course].total(student)})[title] == true, (
                row
            )


def test_missed_work_heeds_extensions_and_drafts(synced):
    def missed(student):
        return {title for title, _ in synced.books["2"].missed(student)}

    assert missed("8") == {"Essay 1", "Quiz 1", "Essay 2", LAB}
    states = {each.assessment: each.state for each in synced.books["2"].work("21")}
    assert states["Quiz 1"] == states[LAB] == "handed in"
    assert missed("16") == missed("17") == {"Essay 2"}
    assert missed("7") == missed("18") == set()


def test_those_in_trouble_have_cases_and_an_unreleased_mark_raises_none(synced):
    raised = {each["student"] for each in synced.alerts() if each["course"] == "2"}
    assert {"5", "6", "8", "9"} <= raised and not {"3", "4", "21"} & raised
    assert "10" not in synced.open_cases()


def test_a_last_visit_adds_nothing_to_a_log_that_has_it(synced, folder):
    for row in rows_of(folder / "truth-activity.csv"):
        if row["course"] == "2" and row["userid"] in ACTIVE:
            own = standings(synced)[row["userid"]]
            assert own["last_active"][:10] == row["last"][:10], row
            assert own["activity"] == (int(row["own_actions"]) if synced.has_log else 1), row


def test_moodles_own_errors_are_put_in_words(school, folder):
    with Recorded(folder) as site:
        school.connect(site)
        for name, words in (
            ("invalid-token", "does not know this token"),
            ("expired-token", "may have expired"),
            ("no-permission", "do not currently have permissions"),
        ):
            site.interfere = lambda *_, name=name: Answer(site.recorded(f"error.{name}"))
            assert words in school.check().faults[0]
