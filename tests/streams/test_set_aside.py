"""One course never stops the others."""

import asyncio
from contextlib import closing

import pytest
from sqlalchemy import select, update

from earlybell.errors import EarlybellError
from earlybell.privacy.erasure import forget_person
from earlybell.privacy.export import export_person
from earlybell.privacy.person import find_person
from earlybell.store.schema.core import courses, day_chunks, day_scores, fact_chunks
from earlybell.streams.core import course
from earlybell.streams.core.blame import CoursesFailed
from earlybell.streams.core.features import stack
from earlybell.streams.core.history import history
from earlybell.streams.core.scoring import updating
from earlybell.upkeep.resuming import resume
from tests.campus import at, on
from tests.intake.school import School
from tests.privacy.traces import traces

SILENT = "student-07"


class Term(School):
    """Courses BAD and GOOD, in each of which one student never comes."""

    def begin(self):
        self.now, self.students = at(0, 0).timestamp(), [f"student-{n:02d}" for n in range(12)]
        self.workspace.process_journal = self.outlast_failures
        for name in "BAD", "GOOD":
            self.publish([self.event("course", day=-5, start=on(0), end=on(90), course=name)])
            self.publish([self.event("enrolment", each, -5, course=name) for each in self.students])
        return self.teach(range(5))

    def teach(self, days):
        for day in days:
            self.now = at(day + 1, 2).timestamp()
            for name in "BAD", "GOOD":
                self.publish(self.clicks(day, [SILENT], course=name))
            names = "BAD", "GOOD"
            self.publish([self.event("close", course=n, through=on(day)) for n in names], "clock")
            self.outlast_failures()
        return self

    def results(self):
        counts = {key: events for key, (events, _) in self.checkpoints.tallies().items()}
        standings = [
            (row["course"], row["student"], row["activity"], row["status"], row["as_of"])
            for row in self.standings()
        ]
        return sorted(standings), [each["id"] for each in self.alerts()], self.outbox(), counts

    def of(self, name):
        return [row for row in self.results()[0] if row[0] == name]

    def damage(self, column):
        """Returns the blob as it was."""
        with self.database.writing() as connection:
            good = connection.scalars(select(column).where(column.table.c.course == "BAD")).all()[
                -1
            ]
            bad = good[:3] + bytes([good[3] ^ 1]) + good[4:]
            own = update(column.table).where(column.table.c.course == "BAD", column == good)
            connection.execute(own.values({column: bad}))
        self.restart()
        return good


@pytest.fixture
def term(tmp_path, place):
    with closing(Term(tmp_path, place)) as own:
        yield own.begin()


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    with closing(Term(tmp_path_factory.mktemp("undisturbed"))) as own:
        own.begin().teach(range(5, 14))
        assert own.outbox() == [SILENT] * 2
        return own.results(), own.scores()


def break_for_bad(patch, owner, name, history_of):
    works = getattr(owner, name)

    def fails(*given):
        if history_of(*given).name == "BAD":
            raise OverflowError("a student's data")
        return works(*given)

    patch.setattr(owner, name, fails)


STEPS = {
    "recording": (history.History, "add", lambda own, *_: own),
    "closing": (stack, "calendar_on", lambda own, *_: own),
    "rescoring": (updating, "_describe", lambda own, *_: own),
    "refreshing": (course.Course, "needs_scoring", lambda own, _: own),
    "saving": (course.Course, "save", lambda own, *_: own),
}


@pytest.mark.parametrize("step", STEPS)
def test_a_course_that_fails_is_set_aside_and_taken_up_whole(term, undisturbed, monkeypatch, step):
    with monkeypatch.context() as patch:
        break_for_bad(patch, *STEPS[step])
        term.teach(range(5, 7)).restart()
        term.teach(range(7, 9)).restart()
        term.teach(range(9, 14))
        assert term.of("GOOD") == [row for row in undisturbed[0][0] if row[0] == "GOOD"]
        (failed,) = term.status().set_aside
        assert failed.course == "BAD" and failed.held_events > 40
        assert "OverflowError" in failed.reason and "data" not in failed.reason
        if step != "refreshing":  # Which only a restart does.
            with pytest.raises(EarlybellError, match="failed again"):
                resume(term.workspace, "BAD")
    resume(term.workspace, "BAD")
    assert (term.results(), term.status().set_aside) == (undisturbed[0], [])
    assert term.scores() == pytest.approx(undisturbed[1], abs=1e-6)


def test_a_course_that_fails_the_clock_is_set_aside(term, monkeypatch):
    break_for_bad(monkeypatch, course.Course, "is_watched", lambda own: own)
    for _ in range(2):
        term.now += 2 * 86_400
        with pytest.raises(CoursesFailed):
            asyncio.run(term.worker.advance_clock())
    assert [each.course for each in term.status().set_aside] == ["BAD"]


def test_an_error_that_does_not_come_back_sets_nothing_aside(term, undisturbed, monkeypatch):
    works = stack.calendar_on

    def fails_once(*_):
        monkeypatch.setattr(stack, "calendar_on", works)
        raise MemoryError

    monkeypatch.setattr(stack, "calendar_on", fails_once)
    assert term.teach(range(5, 14)).results() == undisturbed[0]


@pytest.mark.parametrize("column", [courses.c.head, day_chunks.c.clicks], ids=str)
def test_damage_that_other_rows_repeat_is_mended_from_them(term, undisturbed, column):
    term.teach(range(5, 13)).damage(column)
    assert term.outbox() == [SILENT] * 2
    term.teach([13])
    assert "damaged" in term.status().set_aside[0].reason
    resume(term.workspace, "BAD")
    assert term.results() == undisturbed[0]


@pytest.mark.parametrize("column", [fact_chunks.c.facts, day_chunks.c.ledger], ids=str)
def test_other_damage_is_mended_from_a_backups_copy(term, undisturbed, column):
    good = term.damage(column)
    term.publish([term.event("void", target="none of theirs")])  # Which reads every ledger.
    term.teach(range(5, 14))
    with pytest.raises(EarlybellError, match="Give --backup"):
        resume(term.workspace, "BAD")
    with pytest.raises(EarlybellError, match="no copy"):
        resume(term.workspace, "BAD", lambda _: ["BAD", term.checkpoints.course("GOOD").head])
    resume(term.workspace, "BAD", lambda _: ["BAD", 0, good])
    assert term.results()[:3] == undisturbed[0][:3]


def test_with_no_backup_a_course_starts_afresh_from_its_files_and_keeps_its_cases(
    term, undisturbed
):
    term.teach(range(5, 13)).damage(fact_chunks.c.facts)
    for message in term.log.messages[0][:]:
        if b'"BAD"' in message.value:
            term.log.put(0, message.value, message.headers)
    term.teach([13])
    resume(term.workspace, "BAD", afresh=True)
    assert term.results()[:3] == undisturbed[0][:3]


def test_what_a_course_missed_while_set_aside_is_applied_when_it_is_resumed(term, monkeypatch):
    term.send(stored := term.event("activity", SILENT, 1, course="BAD", count=100))
    with monkeypatch.context() as patch:
        break_for_bad(patch, *STEPS["recording"])
        term.publish([held := term.event("activity", SILENT, 2, course="BAD", count=10)])
        term.publish([term.event("activity", "login", 2, course="BAD")])
        term.publish([term.event("void", target=each["id"]) for each in (stored, held)])
        term.publish([term.event("alias", name=SILENT, ids=["login"])])
        term.outlast_failures()
    resume(term.workspace, "BAD")
    assert {row[1]: row[2] for row in term.of("BAD")}[SILENT] == 1


def forget(term, student):
    with term.database.reading() as connection:
        person = find_person(connection, student)
    return forget_person(term.workspace, person)


def test_a_person_is_exported_and_erased_from_a_course_that_is_set_aside(term, monkeypatch):
    break_for_bad(monkeypatch, *STEPS["closing"])
    term.teach(range(5, 7))
    assert export_person(term.database, "student-03")["held_events"]
    assert forget(term, "student-03") == []
    term.teach([7])
    assert term.database.scrub() and not traces(term.database.place, ["student-03"])
    assert "student-03" not in {student for _, _, student in term.scores()}


def test_an_erasure_that_damage_keeps_from_a_course_is_finished_on_resuming(term):
    term.damage(day_chunks.c.clicks)
    assert forget(term, "student-03") == ["BAD"]
    assert term.standing("student-03") is None
    resume(term.workspace, "BAD")
    assert "student-03" not in {student for _, _, student in term.scores()}
    assert len(term.of("BAD")) == 11


def test_a_damaged_day_of_scores_stops_no_erasure(term):
    term.damage(day_scores.c.scores)
    assert (forget(term, "student-03"), len(term.checkpoints.scores("BAD"))) == ([], 4)


@pytest.mark.parametrize("end", ["9999-12-31", "2099-12-31"])
def test_open_ended_dates_mean_no_end(campus, end):
    campus.open_course(size=20).send(
        campus.event("course", day=-4, start=on(0), end=end),
        campus.event("leave", "s07", end=end),
        campus.event("assessment", assessment="Essay", due=f"{end}T23:59:59-12:00"),
    )
    campus.hand_in("Essay", but=["s01", "s07", "s08"])
    campus.study(days=16, absent=["s07", "s08"])
    assert campus.alerted() == ["s08"]
