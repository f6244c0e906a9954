"""A term that ran live, in which 12 of 60 stopped and were alerted, and 10 more failed unseen."""

import csv
import io

import pytest

from earlybell.errors import EarlybellError
from earlybell.evaluation.review import Reviewer
from earlybell.store.cases.casework import Action, Step, act_on_cases, find_cases
from earlybell.store.people.accounts import add_account, grant
from earlybell.store.people.scope import OPERATOR, Viewer
from earlybell.store.people.units import UnitGrant, add_unit_grants, place
from earlybell.store.schema.core import fact_chunks
from earlybell.streams.core.alerts.caseload import Policy
from earlybell.units import Place, Unit
from earlybell.web.reports.review import review_file
from tests.campus import COURSE, Campus, at, on
from tests.evaluation.pages import words_of
from tests.programs import setting_for
from tests.web.school import Served

STUDENTS = [f"s{number:02d}" for number in range(60)]
STOPPED, UNSEEN = STUDENTS[:12], STUDENTS[30:40]


def run_term(store):
    campus = Campus(store, policy=Policy(budget=0.5))
    campus.students = STUDENTS
    campus.send(
        campus.event("course", day=-5, start=on(0), end=on(34)),
        *(
            campus.event("enrolment", each, day=-5, attributes=attributes_of(number))
            for number, each in enumerate(STUDENTS)
        ),
    )
    campus.study(5)
    campus.study(20, absent=STOPPED)
    with campus.database.writing() as connection:
        found = find_cases(connection, OPERATOR)
        assert sorted(case.student for case in found) == STOPPED
        for case in found[:10]:
            step, shown = Step(Action.CONTACTED), case.time + 2 * 3600
            act_on_cases(connection, OPERATOR, [case.id], step, shown + 5 * 3600, campus.day)
    campus.send(*(campus.event("withdrawal", each) for each in STOPPED[:10]))
    campus.study(10, absent=STOPPED)
    return campus


def attributes_of(number):
    return {"campus": "North" if number < 30 else "<b>South", "carer": "yes" * (number < 3) or "no"}


def give_results(campus):
    failed = *STOPPED, *UNSEEN
    campus.send(*(campus.event("outcome", s, passed=s not in failed) for s in STUDENTS[10:]))


@pytest.fixture
def campus(request):
    return run_term(request.getfixturevalue("place"))


def test_the_review_counts_what_was_served(campus, store_kind, earlybell):
    reviewer = Reviewer(campus.database, campus.days)
    early = reviewer.review(OPERATOR)
    assert early.findings is None and COURSE in early.caveats[0]

    give_results(campus)
    review = reviewer.review(OPERATOR)
    assert (review.term, review.courses, review.caveats) == ("2025-H2", 1, [])
    own = {name: each and each.value for name, each in review.findings.everyone.figures.items()}
    seen = sorted(alert["day"] + 1 for alert in campus.alerts() if alert["student"] < "s10")
    expected = {
        **{"failed": 22 / 60, "withdrew": 10 / 60, "alerted": 12 / 60, "right": 1},
        **{"missed": 10 / 22, "warning": 25 - (seen[4] + seen[5]) / 2, "contacted": 10 / 12},
        "passed_if_contacted": None,  # The two who were not contacted would follow from it.
    }
    assert {name: own[name] for name in expected} == pytest.approx(expected)
    assert own["wait"] == pytest.approx(5 * 3600, abs=1)
    served = [risk for (_, day, _), risk in campus.scores().items() if day == 8]
    assert own["risk"] == pytest.approx(sum(served) / 60)
    south, north = review.findings.groups
    assert (south.figures["missed"].value, north.figures["missed"].value) == (1, 0)
    assert review.findings.hidden_divisions == ["carer"]
    assert [(each.failed, each.passed) for each in review.findings.first_alerts] == [(12, 0)]

    earlybell.settings |= setting_for(campus.database.place)
    assert earlybell("review").stdout.startswith("Alerts reached 55% of the students who went on")
    page = (earlybell.folder / "review.html").read_text()
    assert "campus: <b>South, by +100 points" in words_of(page) and "<b>South" not in page
    assert "do not show what contact achieves" in page and "s00" not in page

    with campus.database.writing() as connection:
        places = {Place("programme", "", s): ["Law" if s < "s30" else "Art"] for s in STUDENTS}
        place(connection, places)
        for login in "admin", "head", "tutor":
            add_account(connection, login, login, login == "admin")
        grant(connection, "tutor", [COURSE], [])
        grant(connection, "head", [], ["s31"])  # A tutee is not theirs to review.
        add_unit_grants(connection, [UnitGrant("head", Unit("programme", "Law"))])
    with Served(campus.database, now=campus.now).running() as site:
        admin, head, tutor = map(site.signed_in, ("admin", "head", "tutor"))
        table = admin.text("/review", csv="outcomes").removeprefix("\ufeff")
        rows = {row["group"]: row for row in csv.DictReader(io.StringIO(table))}
        assert (rows["Law"]["students"], rows["Law"]["failed"]) == ("30", "0.4")
        assert "30 enrolments of 30 students" in head.words("/review")
        assert "South" not in head.text("/review", file=1)
        assert head.get("/review", params={"term": "all"}).status_code == 422
        assert tutor.get("/review").status_code == 403 and "/review" not in tutor.text("/inbox")


def test_only_one_review_of_a_term_has_protected_groups(tmp_path):
    """Without SMALL, or with EARLIER, the carers would differ by two, whom each review hides."""
    campus, events = Campus(tmp_path), []
    classes = {"BIG": STUDENTS[:40], "SMALL": STUDENTS[40:44], "EARLIER": STUDENTS[44:48]}
    for course, students in classes.items():
        own, start = {"course": course}, -100 * (course == "EARLIER")
        events += [campus.event("course", day=start, start=on(start), end=on(start + 8), **own)]
        for number, each in enumerate(students):
            carer = {"carer": "yes" if number % 2 else "no"}
            events += [campus.event("enrolment", each, start, attributes=carer, **own)]
            events += [campus.event("outcome", each, start + 9, passed=number > 9, **own)]
    campus.backfill(events, through=20)
    with campus.database.writing() as connection:
        place(connection, {Place("department", "BIG", ""): ["Law"]})
        add_account(connection, "head")
        add_unit_grants(connection, [UnitGrant("head", Unit("department", "Law"))])
    reviewer = Reviewer(campus.database, campus.days)
    whole = reviewer.review(OPERATOR).findings.groups
    assert [(each.name, each.students) for each in whole] == [("no", 22), ("yes", 22)]
    for other, students in (
        (reviewer.review(Viewer("head", "Head", admin=False)), 40),
        (reviewer.review(OPERATOR, courses=["BIG"]), 40),
        (reviewer.review(OPERATOR, "all"), 48),
    ):
        assert (other.findings.everyone.students, other.findings.groups) == (students, [])
        page = words_of(review_file(other))
        assert "only in an administrator's review" in page and "carer" not in page
        assert "the rosters do not put these students in different programmes." in page


@pytest.mark.parametrize("loaded, alerted", [(40, 12 / 60), (30, 2 / 60)])
def test_an_alert_counts_only_if_tutors_could_have_seen_it(tmp_path, loaded, alerted):
    """Loaded in term, the ten who had left by then were never seen. Loaded after, it says so."""
    campus = Campus(tmp_path, policy=Policy(budget=0.5))
    campus.students = STUDENTS
    events = [campus.event("course", day=-5, start=on(0), end=on(34))]
    events += [campus.event("enrolment", each, day=-5) for each in STUDENTS]
    events += [each for day in range(35) for each in campus.clicks(day, STOPPED * (day > 4))]
    events += [campus.event("withdrawal", each, day=25) for each in STOPPED[:10]]
    campus.backfill(events, through=min(34, loaded - 1), now=loaded)
    campus.now, campus.day = at(41).timestamp(), 41
    give_results(campus)
    review = Reviewer(campus.database, campus.days).review(OPERATOR)
    own = review.findings.everyone.figures
    assert own["alerted"].value == alerted and own["contacted"] is None
    assert any("loaded after" in each for each in review.caveats) == (loaded > 34)


def test_it_takes_the_latest_term_with_results_and_names_a_damaged_course(tmp_path):
    campus, events = Campus(tmp_path), []
    campus.students = STUDENTS[:12]
    for course, start, passed in (
        ("OLD", -100, 12),
        ("BAD", -100, 12),
        ("NOW", 0, 12),
        ("NEW", 130, 2),
    ):
        own = {"course": course}
        events += [campus.event("course", day=start, start=on(start), end=on(start + 8), **own)]
        events += [campus.event("enrolment", each, start, **own) for each in campus.students]
        events += [
            campus.event("outcome", s, start + 9, passed=True, **own) for s in STUDENTS[:passed]
        ]
    campus.backfill(events, through=150)
    with campus.database.writing() as connection:
        connection.execute(
            fact_chunks.update().where(fact_chunks.c.course == "BAD").values(facts=b"0")
        )
    reviewer = Reviewer(campus.database, campus.days)
    for _ in range(2):
        latest = reviewer.review(OPERATOR)
        assert (latest.term, latest.terms) == ("2025-H2", ["2025-H2", "2025-H1"])
    assert latest.caveats == ["Left out, as their stored state is damaged: BAD."]
    assert "No student was alerted, and 0% failed" in review_file(latest)
    assert [reviewer.review(OPERATOR, t).courses for t in ("2025-H1", "2026-H1", "all")] == [
        1,
        0,
        2,
    ]
    with pytest.raises(EarlybellError, match="These do: 2025-H2, 2025-H1"):
        reviewer.review(OPERATOR, "spring")
