"""Teams, referrals and message templates for the simulated campus."""

from sqlalchemy import Connection, select

from earlybell.days import DAY_SECONDS, Days
from earlybell.store.cases.casework import Action, Step, find_cases
from earlybell.store.cases.concerns import open_by_hand
from earlybell.store.cases.enrolment_status import STATUS
from earlybell.store.cases.message_templates import Template, save_template
from earlybell.store.cases.referrals import act_on_referral, refer
from earlybell.store.people.accounts import add_account
from earlybell.store.people.scope import Viewer
from earlybell.store.people.teams import add_member, add_team
from earlybell.store.schema.core import cases, standings
from earlybell.store.schema.referrals import referrals

OFFICER = "wellbeing@simulated.invalid"
_TEMPLATES = (
    Template(
        "Missing work",
        "Your work in {courses}",
        "Hello {name},\n\nI don't seem to have all of your work for {courses}. If something is in "
        "the way, tell me, and we can make a plan.\n\nBest wishes,\n{tutor}",
        "missed_work",
    ),
    Template(
        "Invitation to meet",
        "Time for a chat?",
        "Hello {name},\n\n{noticed} Would you like to meet this week?\n\nBest wishes,\n{tutor}",
    ),
)
# How many days ago each referral was made, and what the team has done since.
_REFERRALS: tuple[tuple[int, list[Step]], ...] = (
    (10, []),
    (6, [Step(Action.TAKE_UP), Step(Action.CLOSE_REFERRAL, "Simulated: support is in place.")]),
    (3, [Step(Action.TEAM_NOTE, "Simulated: a first appointment is booked.")]),
    (1, []),
)


def add_referrals(connection: Connection, tutor: Viewer, now: float, days: Days) -> None:
    """Made by this tutor, unless there are some already."""
    if connection.scalar(select(referrals.c.id).limit(1)):
        return
    for template in _TEMPLATES:
        save_template(connection, template)
    for team, login in ("Wellbeing", OFFICER), ("Finance", "finance@simulated.invalid"):
        add_account(connection, login, f"{team} officer")
        add_member(connection, add_team(connection, team), login, leads=True)
    officer = Viewer(OFFICER, "", admin=False)
    still_open = find_cases(connection, tutor, cases.c.closed.is_(None), limit=len(_REFERRALS))
    for case, (ago, steps) in zip(still_open, _REFERRALS, strict=False):
        when = min(now, max(now - ago * DAY_SECONDS, case.time + 3600))
        why = "Simulated: has said that things are hard at home."
        id_ = refer(connection, tutor, case.id, "Wellbeing", why, when)
        for hours, step in enumerate(steps, 1):
            act_on_referral(connection, officer, id_, step, min(now, when + hours * 3600))
    own = standings.c
    fine = select(own.course, own.student).where(
        STATUS == "ok", tutor.sees(own.course, own.student)
    )
    for course, student in connection.execute(fine.order_by(own.risk).limit(1)).all():
        why = "Simulated: doing well, but seemed very low in the seminar."
        open_by_hand(connection, tutor, course, student, why, now, days.of(now))
