"""Courses' dates, and the campus's breaks."""

from collections.abc import Callable
from operator import attrgetter
from typing import NamedTuple

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from sqlalchemy import Connection, select

from earlybell.errors import FieldError
from earlybell.intake.terms import Calendar, campus_breaks, latest_runs, span_of
from earlybell.producers.memory import Topic
from earlybell.store.intake.remembered import courses_with
from earlybell.store.schema.people import course_titles
from earlybell.web.context import Site, TheSite
from earlybell.web.forms import Submission, Submitted
from earlybell.web.rendering import link
from earlybell.web.setup.frame import Section, Step, setup_page
from earlybell.web.table import Column, Filter, Table, Ticks
from earlybell.words import plural
from earlybell.workspace import Workspace

router = APIRouter(prefix="/setup/terms")
MOST_READ = 20  # Courses, for the checklist.


class Term(NamedTuple):
    course: str
    title: str
    start: int | None
    end: int | None
    breaks: int


def _dates_step(site: Site, connection: Connection) -> Step:
    """Dates that came as events are only in a course's state, so a few such courses are read."""
    every = site.checkpoints.course_names()
    unknown = sorted(set(every).difference(courses_with(connection, Topic.DATES)))
    runs = latest_runs(site.archive(), site.days, unknown[:MOST_READ])
    undated, is_sample = sum(run.start is None for run in runs.values()), len(unknown) > MOST_READ
    words = "Without dates, neither breaks nor the end of term stop alerts."
    if undated:
        words += f" Lacking them: {'at least ' if is_sample else ''}{plural(undated, 'course')}."
    elif is_sample:
        words = "Courses have dates. Term dates shows whether any lacks them."
    elif every:
        words = "Every course has its dates."
    return Step("Give term dates", bool(every) and not undated, words, router.prefix)


def steps(site: Site, connection: Connection) -> list[Step]:
    breaks = len(campus_breaks(connection))
    return [
        _dates_step(site, connection),
        Step(
            "List the breaks",
            bool(breaks),
            f"{plural(breaks, 'break')} so far." if breaks else "Silence in a break is no concern.",
            router.prefix,
            is_optional=True,
        ),
    ]


section = Section("Term dates", router, steps)


@router.get("")
def show_terms(request: Request, site: TheSite, done: str = "") -> Response:
    if done:
        site.latest_runs.renew()
    return _show(request, site, Submission(site), done)


@router.post("/dates")
def set_dates(request: Request, site: TheSite, form: Submitted) -> Response:
    def change(calendar: Calendar) -> None:
        site.latest_runs.renew()  # A course that has just been given dates is not undated.
        with site.database.reading() as connection:
            terms = _terms(site, connection)
        ticked, takes_undated = form.fields.get("course", []), form.get("undated")
        chosen = [own for own in terms if own.course in ticked or (takes_undated and not own.start)]
        span = span_of(form.get("start"), form.get("end"))
        if not chosen:
            raise FieldError("course", "Tick at least one course.")
        ended = [own for own in chosen if own.end and own.end < span[0].toordinal()]
        if ended and not form.get("again"):
            raise FieldError(
                "again",
                f"{ended[0].title} ends before these dates, so they begin a new run of it, with "
                "no students or marks. Tick the box if you mean that.",
            )
        calendar.set_dates([own.course for own in chosen], span)

    return _change(request, site, form, change, "dates")


@router.post("/breaks")
def change_breaks(request: Request, site: TheSite, form: Submitted) -> Response:
    def change(calendar: Calendar) -> None:
        if form.get("remove"):
            calendar.remove_break(form.get("remove"))
        else:
            calendar.add_break(span_of(form.get("from"), form.get("to"), ("from", "to")))

    return _change(request, site, form, change, "breaks")


def _change(
    request: Request, site: Site, form: Submission, change: Callable[[Calendar], None], done: str
) -> Response:
    with form.checked(), Workspace(site.settings) as workspace:
        change(Calendar(workspace))
        return RedirectResponse(link(router.prefix, done=done), 303)
    return _show(request, site, form)


def _terms(site: Site, connection: Connection) -> list[Term]:
    titles = dict(connection.execute(select(course_titles.c.course, course_titles.c.title)).all())
    return [
        Term(course, titles.get(course, course), run.start, run.end, len(run.breaks))
        for course, run in sorted(site.latest_runs().items())
    ]


def _show(request: Request, site: Site, form: Submission, done: str = "") -> Response:
    with site.database.reading() as connection:
        terms, breaks = _terms(site, connection), campus_breaks(connection)
    ticked = form.fields.get("course", [])
    table: Table[Term] = Table(
        "terms",
        "Courses",
        router.prefix,
        [
            Column("title", "Course", attrgetter("title")),
            Column("course", "Id", attrgetter("course")),
            Column("start", "First day", attrgetter("start"), "day"),
            Column("end", "Last day", attrgetter("end"), "day"),
            Column("breaks", "Breaks", attrgetter("breaks"), "number"),
        ],
        [Filter("dates", "Dates", {"none": "None yet"}, lambda term, _: term.start is None)],
        ticks=Ticks("dates", "course", attrgetter("course"), attrgetter("title"), ticked),
    )
    return setup_page(
        request,
        "setup/terms.html",
        form,
        terms=table.listing(request.query_params, terms),
        undated=sum(term.start is None for term in terms),
        breaks=breaks,
        done=done,
    )
