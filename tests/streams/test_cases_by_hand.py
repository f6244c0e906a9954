"""What the agents do about a case that a person has opened, or reopened."""

import pytest

from earlybell.store.cases.casework import Action, Step, act_on_cases, find_cases
from earlybell.store.cases.concerns import ask_for_help, open_by_hand
from earlybell.store.people.scope import OPERATOR
from earlybell.store.schema.core import cases, outbox
from earlybell.store.state.records import MERGED, RESOLVED
from tests.campus import COURSE, Campus

HER = "s00"


class Desk(Campus):
    def open(self):
        with self.database.writing() as connection:
            today = self.days.of(self.now)
            return open_by_hand(connection, OPERATOR, COURSE, HER, "Seems low", self.now, today)

    def act(self, id_, action):
        with self.database.writing() as connection:
            today = self.days.of(self.now)
            act_on_cases(connection, OPERATOR, [id_], Step(action), self.now, today)

    def cases(self, student=HER):
        with self.database.reading() as connection:
            return find_cases(connection, OPERATOR, cases.c.student == student)

    def endings(self, student=HER):
        return [case.closed_because for case in self.cases(student)]


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path).open_course(size=20)


def test_it_outlasts_a_low_risk_and_a_restart_and_comes_back_instead_of_a_twin(desk):
    desk.study(9)
    id_ = desk.open()
    desk.study(3)
    desk.restart()
    assert desk.standing(HER)["band"] == "low" and desk.endings() == [None]
    desk.study(14, absent=[HER])
    (case,) = desk.cases()
    assert case.came_back and case.concern == "Seems low" and "stopped" in case.kinds
    assert HER not in desk.alerted()
    desk.act(id_, Action.NOT_APPLICABLE)  # Which says nothing about her silence.
    desk.study(2, absent=[HER])
    assert desk.endings() == ["not applicable", None] and desk.alerted() == [HER]


def test_an_alert_that_is_raised_before_the_agents_hear_of_it_goes_on_in_it(desk, monkeypatch):
    desk.study(2, absent=[HER])
    id_ = desk.open()
    with monkeypatch.context() as patch:
        patch.setattr(desk.checkpoints, "tutors_cases", lambda courses: [])
        desk.study(12, absent=[HER])
    assert desk.endings() == [None, MERGED] and desk.cases()[0].came_back
    desk.study(1, absent=[HER])
    desk.act(id_, Action.RESOLVED)
    desk.act(id_, Action.REOPEN)
    assert desk.endings() == [None, MERGED]


def test_it_follows_the_student_to_a_new_id_and_stays_open_after_a_withdrawal(desk):
    desk.study(2)
    desk.open()
    desk.send(desk.event("alias", hour=1, name="renamed", ids=[HER]))
    desk.study(1)
    desk.send(desk.event("withdrawal", "renamed", hour=1))
    desk.study(2, absent=[HER])
    assert [(case.closed, case.concern) for case in desk.cases("renamed")] == [(None, "Seems low")]


def test_a_case_that_is_reopened_after_the_agents_let_it_go_is_followed_again(desk):
    desk.study(14, absent=[HER])
    (case,) = desk.cases()
    desk.act(case.id, Action.RESOLVED)
    desk.study(2, absent=[HER])
    assert desk.endings() == [RESOLVED]
    desk.act(case.id, Action.REOPEN)
    desk.study(1, absent=[HER])
    desk.send(desk.event("withdrawal", HER, hour=1))
    desk.study(1, absent=[HER])
    assert desk.endings() == ["the student withdrew"]


def test_asking_for_help_opens_one_case_and_tells_people_but_no_program(desk):
    desk.study(2)
    for message in "Can we talk?", "":
        with desk.database.writing() as connection:
            when = desk.now, desk.days.of(desk.now)
            id_ = ask_for_help(connection, COURSE, HER, message, *when, ["email", "webhook:sis"])
            assert connection.execute(outbox.delete().returning(outbox)).all() == [
                ("email", id_, 0)
            ]
    (case,) = desk.cases()
    assert (case.reasons, case.concern) == (["has asked for help"], "Can we talk?")
