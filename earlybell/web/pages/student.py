"""One person: their courses together, their cases, and one history."""

import re
from collections import defaultdict
from datetime import date
from operator import attrgetter
from typing import Any

from fastapi import APIRouter, Request, Response
from sqlalchemy import Connection

from earlybell.days import iso
from earlybell.outreach.draft import draft_message
from earlybell.store.cases import casework
from earlybell.store.cases.casework import MAX_SNOOZE_DAYS, Case, NotVisibleError
from earlybell.store.cases.enrolments import ClassRisks, Enrolment, find_enrolments
from earlybell.store.cases.message_templates import list_templates
from earlybell.store.cases.referrals import find_referrals
from earlybell.store.people.other_ids import student_ids
from earlybell.store.people.scope import Viewer
from earlybell.store.people.teams import list_teams
from earlybell.store.people.unit_filters import units_of
from earlybell.store.schema.core import cases, standings
from earlybell.store.schema.site import steps
from earlybell.web.context import Site, TheSite, UnreadableCourse
from earlybell.web.forms import Submission
from earlybell.web.guard import Tutor
from earlybell.web.history import history_of
from earlybell.web.markbook import Work
from earlybell.web.rendering import link, page
from earlybell.web.student_lists import together, units_in_words
from earlybell.web.table import Column, Table

router = APIRouter(prefix="/student")
COURSES_DRAWN = 4  # Any others are a click away.


@router.get("")
def show_student(
    request: Request, site: TheSite, viewer: Tutor, id: str, course: str = "", done: str = ""
) -> Response:
    return student_page(request, site, viewer, id, Submission(site), course, done)


def student_page(
    request: Request,
    site: Site,
    viewer: Viewer,
    id_: str,
    form: Submission,
    course: str = "",
    done: str = "",
    status: int = 200,
) -> Response:
    with site.database.reading() as connection:
        ids = student_ids(connection, id_)
        enrolments = find_enrolments(connection, viewer, standings.c.student.in_(ids))
        own_cases = casework.find_cases(connection, viewer, cases.c.student.in_(ids))
        if not (enrolments or own_cases):
            raise NotVisibleError
        student = (enrolments or own_cases)[0].student
        own_steps = casework.find_steps(connection, viewer, steps.c.student.in_(ids))
        open_cases = [case for case in own_cases if not case.closed]
        assignees = _assignees(connection, open_cases)
        teams, templates = list_teams(connection), list_templates(connection)
        referred = find_referrals(connection, viewer, cases.c.id.in_([own.id for own in own_cases]))
        decided = casework.last_decisions(connection, viewer, ids)
        enrolments.sort(key=lambda own: (own.course != course, own.status != "alert", -own.as_of))
        units = units_of(connection, [(own.course, own.student) for own in enrolments])
        panels: list[dict[str, Any]] = [
            {
                "own": own,
                "units": units_in_words(units[own.course, own.student], "department", "group"),
                "class": ClassRisks(connection, own.course),
                "may_open": viewer.may_open(connection, own.course),
            }
            for own in enrolments[:COURSES_DRAWN]
        ]
    query, listings = dict(request.query_params) | {"id": id_}, {}
    for number, panel in enumerate(panels, 1):
        panel |= _evidence(site, panel["own"], own_cases)
        listing = _work_table(panel["own"], number).listing(query, panel.get("work", ()))
        panel["listing"] = listings[f"work_{number}"] = listing
    is_export = any(listing.is_export for listing in listings.values())
    site.log_viewing(viewer, "CSV export" if is_export else "student page", [student])
    name = next((own.name for group in (enrolments, own_cases) for own in group if own.name), None)
    email = next((own.email for own in enrolments if own.email), None)
    draft = draft_message(enrolments, viewer.name, site.today)
    titles = {each.course: each.title for group in (enrolments, own_cases) for each in group}
    return page(
        request,
        "student.html",
        status,
        form=form,
        address=link("/student", id=id_, course=course),
        done=done,
        decisions={course: case for (course, _), case in decided.items()},
        student=student,
        name=name,
        email=email,
        studies=units_in_words(together([*units.values()]), "programme", "year"),
        enrolments=enrolments,
        panels=panels,
        cases=open_cases,
        assignees=assignees,
        history=history_of(own_cases, own_steps, titles),
        draft=draft,
        snooze=snooze_days(site),
        teams=teams,
        referrals=referred,
        templates=templates,
        **listings,  # Each under a name of its own, so that its CSV is found.
    )


def snooze_days(site: Site) -> list[date]:
    """The first day until which a case can be snoozed, the usual one, and the last."""
    return [date.fromordinal(site.today + days) for days in (1, 7, MAX_SNOOZE_DAYS)]


def _assignees(connection: Connection, open_cases: list[Case]) -> dict[str, str]:
    """By login, each one's name, with their courses if they cannot see every case."""
    titles: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for case in open_cases:
        for tutor in casework.possible_assignees(connection, case.course, case.student).items():
            titles[tutor].append(case.title)
    return {
        login: name if len(own) == len(open_cases) else f"{name} ({', '.join(own)} only)"
        for (login, name), own in titles.items()
    }


def _work_table(own: Enrolment, number: int) -> Table[Work]:
    columns: list[Column[Work]] = [
        Column(
            "assessment",
            "Assessment",
            attrgetter("assessment"),
            also={"due": lambda work: work.due and iso(work.due)},
        ),
        Column("state", "This student", attrgetter("state")),
        Column("mark", "Mark", attrgetter("mark"), order=lambda work: _number_in(work.mark)),
        Column(
            "class_median", "Class median", _median, order=lambda work: _number_in(_median(work))
        ),
        Column("spread", "Against the class", None),
    ]
    label = f"Work in {own.title} ({own.course})"
    return Table(f"work-{number}", label, "/student", columns, prefix=f"work{number}_")


def _median(work: Work) -> str | None:
    return work.spread.quartiles[1] if work.spread else None


def _number_in(mark: str | None) -> float | None:
    """So that 9% comes before 10%."""
    found = re.match(r"-?\d+(\.\d+)?", (mark or "").replace(",", ""))
    return float(found[0]) if found else None


def _evidence(site: Site, own: Enrolment, own_cases: list[Case]) -> dict[str, Any]:
    try:
        room = site.classroom(own.course)
    except UnreadableCourse as error:  # The student's other courses, and their cases, still show.
        return {"problem": str(error), "live": False, "last_heard": own.as_of}
    known = room.knows(own.student)
    risks = room.risk_over_time(own.student) if known else []
    if risks and own.risk is not None and abs(own.risk - risks[-1].risk) > 0.01:
        risks.append(risks[-1]._replace(day=risks[-1].day + 1, risk=own.risk))  # Since the close.
    return {
        "problem": None,
        "risks": risks,
        "concerns": room.concerns(own) if own.band else [],
        "has_risks": room.has_risks,
        "offline_evidence": room.offline_evidence,
        "has_only_visits": room.has_only_visits and not room.has_feed,
        "heatmap": room.heatmap(own.student) if known else None,
        "attendance": room.attendance(own.student),
        "work": room.markbook.work(own.student),
        "total": room.markbook.total(own.student),
        "has_raw_marks": room.markbook.has_raw_marks,
        "alerts": [site.days.of(case.time) for case in own_cases if case.course == own.course],
        "live": room.live,
        "last_heard": room.last_heard,
    }
