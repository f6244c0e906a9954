"""Pages, drafts, messages and the API say what is true now, and a worse case comes back."""

from datetime import date

import pytest
from sqlalchemy import select, update

from earlybell.outreach.draft import draft_message
from earlybell.privacy.export import export_person
from earlybell.store.cases.casework import Action, Step, act_on_cases, find_cases
from earlybell.store.cases.enrolments import find_enrolments
from earlybell.store.cases.inbox import inbox_state, watch_list, watched_enrolments
from earlybell.store.cases.present_reasons import NO_REASON
from earlybell.store.cases.returns import bring_back
from earlybell.store.people.accounts import add_account
from earlybell.store.people.scope import OPERATOR
from earlybell.store.schema.core import cases, outbox, standings
from earlybell.store.state.records import Worsening
from earlybell.streams.core.alerts.caseload import Policy
from earlybell.streams.runtime.worker import Worker
from tests.campus import Campus, on
from tests.outreach.receivers import Mailbox
from tests.outreach.test_delivery import Post
from tests.web.school import ADMIN, Served

AWAY = "s00"


class Mailing(Campus):
    def restart(self):
        super().restart()
        rules, destinations = self.worker.rules, ["email", "webhook:records"]
        self.worker = Worker(self.log, self.checkpoints, rules, destinations, lambda: self.now)
        self.worker.assign(range(self.log.partitions))

    def case(self):
        with self.database.reading() as connection:
            (case,) = find_cases(connection, OPERATOR, cases.c.student == AWAY)
        return case

    def act(self, action, **details):
        ids, step, today = [self.case().id], Step(action, **details), self.days.of(self.now)
        with self.database.writing() as connection:
            act_on_cases(connection, OPERATOR, ids, step, self.now, today)

    def trays(self):
        with self.database.reading() as connection:
            return inbox_state(connection, OPERATOR, self.days.of(self.now))[0]

    def miss(self, work, but=(AWAY,), absent=(AWAY,)):
        self.set_work(work, self.day)
        self.hand_in(work, but=but)
        self.study(2, absent=absent)

    def draft(self):
        with self.database.reading() as connection:
            own = find_enrolments(connection, OPERATOR, standings.c.student == AWAY)
        return draft_message(own, "A tutor", self.days.of(self.now)).body


@pytest.fixture
def campus(place):
    """One student has never come, and has a case. Their risk cannot fall enough to close it."""
    campus = Mailing(place, policy=Policy(floor=0.001, budget=0.1)).open_course(size=20)
    with campus.database.writing() as connection:
        add_account(connection, ADMIN, "The head", True)
    campus.study(15, absent=[AWAY])
    assert campus.case().kind == "never_started"
    return campus


def test_the_days_of_silence_go_on_counting_and_the_alert_keeps_its_own(campus):
    first = campus.alerts()[0]["reasons"]
    campus.study(3, absent=[AWAY])
    assert "no activity in 18 days" in campus.case().reasons[0]
    assert campus.alerts()[0]["reasons"] == first != campus.case().reasons


def test_a_click_and_handed_in_work_leave_the_pages_the_draft_and_the_api_at_once(campus):
    campus.miss("Essay")
    assert campus.case().kinds == ["never_started", "missed_work"]
    campus.send(campus.event("activity", AWAY, hour=1))
    assert "never_started" not in campus.case().kinds
    assert "haven't seen you" not in campus.draft() and "all of your work" in campus.draft()
    campus.send(campus.event("submission", AWAY, hour=1, assessment="Essay"))
    assert "all of your work" not in campus.draft() and campus.case().reasons == [NO_REASON]

    with Served(campus.database, now=campus.now).running() as site:
        tutor, api = site.signed_in(ADMIN), site.caller(ADMIN)
        for words in tutor.words("/inbox"), tutor.words("/course", id="BIO101"):
            assert "Nothing stands out now" in words and "ever started" not in words
        now, history = tutor.words("/student", id=AWAY).split("History")
        assert "ever started" not in now and "Never started" in history
        (case,), (alert,) = (api.get(f"/api/{it}").json()["items"] for it in ("cases", "alerts"))
    assert case["reasons"] == [NO_REASON] and case["first_reasons"] == alert["reasons"]
    assert alert["reasons"][0].startswith("never started")


@pytest.mark.parametrize("is_resolved", [False, True])
def test_what_stands_out_does_not_wait_for_the_course_to_be_read_again(campus, is_resolved):
    def stands_out():
        panel = tutor.words("/student", id=AWAY).split("by risk")[1].split("Risk over time")[0]
        return panel.partition("What stands out now")[2].strip()

    campus.miss("Essay")
    if is_resolved:
        campus.act(Action.RESOLVED)
        campus.wait(hours=0.1)
    with Served(campus.database, now=campus.now).running() as site:  # Its clock stands still.
        tutor = site.signed_in(ADMIN)
        assert stands_out().startswith("Never started")
        campus.send(campus.event("activity", AWAY, hour=1))
        assert stands_out() == "Has not handed in Essay (due 16 Sep); 95% of the class has"
        campus.send(campus.event("submission", AWAY, hour=1, assessment="Essay"))
        assert stands_out() == ""


def test_the_work_that_is_named_is_the_work_that_is_missing_now(campus):
    campus.miss("Essay")
    campus.miss("Report")
    assert campus.case().reasons[1] == (
        "has not handed in Report (due 18 Sep); 95% of the class has. Also not handed in: Essay"
    )
    campus.send(campus.event("submission", AWAY, hour=1, assessment="Report"))
    said = " ".join(campus.case().reasons)
    assert "Essay" in said and "Report" not in said


@pytest.mark.parametrize("by_void", [False, True])
def test_a_mark_that_is_withheld_leaves_the_present_reasons_and_the_export(campus, by_void):
    def mark(student, **fields):
        return campus.event("mark", student, hour=1, assessment="Quiz", **fields)

    others = [mark(each, score=0.8 + at / 200) for at, each in enumerate(campus.students[1:])]
    campus.send(*others, low := mark(AWAY, score=0.13))
    assert "scored 13% in Quiz" in " ".join(campus.case().reasons)
    withheld = campus.event("mark", AWAY, hour=1.5, assessment="Quiz", withheld=True)
    campus.send(campus.event("void", hour=1.5, target=low["id"]) if by_void else withheld)
    assert "13%" not in " ".join(campus.case().reasons) + str(export_person(campus.database, AWAY))


def test_a_student_on_the_watch_list_has_their_reason(campus):
    campus.study(9, absent=[AWAY, "s01"])
    with campus.database.writing() as connection:  # As if the budget had left them out.
        connection.execute(cases.delete())
        listed = [row.student for row in watch_list(connection, OPERATOR, {})]
        watched = watched_enrolments(connection, OPERATOR, {}, listed).values()
    reasons = {own.student: own.reasons for (own,) in watched}
    assert reasons[AWAY][0].startswith("never started: no activity in 24 days")
    with Served(campus.database, now=campus.now).running() as site:
        assert "no activity in 24 days" in site.signed_in(ADMIN).words("/inbox")


def test_reasons_that_have_not_been_worded_are_not_passed_off_as_present(campus):
    with campus.database.writing() as connection:
        connection.execute(update(standings).values(reasons=None))
    assert campus.case().reasons[0].startswith("when raised: never started")
    assert "haven't seen you" not in campus.draft()
    campus.study(1, absent=[AWAY])
    assert campus.case().reasons[0].startswith("never started: no activity in 16 days")


@pytest.mark.parametrize("crashes", [False, True])
def test_a_worse_case_comes_back_once_though_contacted_and_snoozed(campus, crashes):
    def deliver():
        post.now = campus.now
        post.deliver()
        return [message.get_content() for _, message in mailbox.mail]

    with Mailbox().running() as mailbox:
        post = Post(campus.database, notify_names=True, **mailbox.settings)
        assert len(deliver()) == 1
        with campus.database.writing() as connection:
            connection.execute(outbox.delete())  # The webhook has had it too.
        campus.act(Action.CONTACTED)
        campus.act(Action.SNOOZE, until=date.fromisoformat(on(90)))
        campus.study(7, absent=[AWAY])
        assert campus.trays() == (0, 0, 1, 0) and len(deliver()) == 1

        campus.miss("Essay")
        assert campus.trays() == (1, 0, 0, 1)
        assert campus.case().worsened_because == "has missed work"
        _, again = deliver()
        assert "got worse" in again and "Essay" in again and "no activity in 24 days" in again

        with campus.database.writing() as connection:  # As when a restored store replays the day.
            replayed = Worsening(campus.case().id, campus.case().worsened, "has missed work")
            bring_back(connection, [replayed], ["email"], 0, campus.now)
        campus.wait(hours=1)
        assert len(deliver()) == 2

        campus.act(Action.CONTACTED)
        for _ in range(9):
            if crashes:
                campus.restart()
            campus.study(1, absent=[AWAY])
        assert campus.trays() == (1, 0, 0, 0) and len(deliver()) == 2
    with campus.database.reading() as connection:
        assert not connection.execute(select(outbox)).all()


def test_a_case_has_present_reasons_under_a_joined_id(campus):
    campus.send(campus.event("enrolment", "other", day=-5))
    campus.send(campus.event("alias", name="other", ids=[AWAY]))
    with campus.database.reading() as connection:
        (case,) = [case for case in find_cases(connection, OPERATOR) if not case.closed]
    assert case.student == "other"
    assert case.reasons[0].startswith("never started: no activity in 15 days")


def test_a_case_that_a_tutor_closed_does_not_come_back(campus):
    campus.act(Action.NOT_APPLICABLE)
    campus.study(7, absent=[AWAY])
    campus.miss("Essay")
    assert campus.case().closed and not campus.case().worsened
