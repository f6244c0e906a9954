"""For administrators: how the system is running, and who has looked at whom."""

from collections.abc import Mapping
from operator import attrgetter, itemgetter
from typing import Any, Literal

from fastapi import APIRouter, Request, Response

from earlybell.intake.connectors.findings import connector_statuses
from earlybell.intake.drops import drop_findings
from earlybell.intake.source_status import source_statuses
from earlybell.intake.worker_status import worker_findings, worker_statuses
from earlybell.store.cases.deliveries import delivery_status
from earlybell.store.models import Registry
from earlybell.store.people.accounts import login_of
from earlybell.store.people.known import names_of
from earlybell.store.people.viewings import latest_viewings
from earlybell.store.state.set_aside import held_counts, set_aside_courses
from earlybell.store.workers import PERIODS, latest_reports, totals_in
from earlybell.web.context import TheSite
from earlybell.web.rendering import page
from earlybell.web.table import PAGE_ROWS, Column, Filter, Listing, Table
from earlybell.web.vitals import STAGES, Vitals, bound_in_words

router = APIRouter()


def _count_of(result: str) -> Column[Any]:
    return Column(result, result.title(), lambda row: getattr(row[0], result), "number")


_FEEDS: Table[Any] = Table(
    *("feeds", "Sources of events", "/system"),
    [
        Column("source", "Source", lambda row: row[0].name, also={"state": lambda r: r[0].state}),
        Column(
            *("last_heard", "Last heard", lambda row: row[0].last_event),
            high_first=True,
            also={"warning": lambda row: row[1]},
        ),
        *map(_count_of, ("applied", "duplicate", "skipped", "rejected")),
    ],
    prefix="feeds_",
)
_DELIVERIES: Table[Any] = Table(
    *("deliveries", "Destinations", "/system"),
    [
        Column("destination", "Destination", itemgetter("destination")),
        Column("waiting", "Waiting", itemgetter("waiting"), "number"),
        Column("last_sent", "Last sent", itemgetter("last_sent"), "moment"),
        Column("problem", "State", itemgetter("problem"), wide=True),
    ],
    prefix="deliveries_",
)
_CONNECTORS: Table[Any] = Table(
    *("connectors", "Connected platforms", "/system"),
    [
        Column("connector", "Connector", attrgetter("name")),
        Column("platform", "Platform", lambda row: row.platform.title()),
        Column("last_sync", "Last sync", attrgetter("last_sync"), high_first=True),
        Column("problems", "State", attrgetter("problems"), wide=True),
    ],
    prefix="connectors_",
)


def _workers_table(vitals: Vitals) -> Table[Any]:
    return Table(
        *("workers", "Workers of the last day", "/system"),
        [
            Column("worker", "Worker", attrgetter("name"), also={"model": attrgetter("model")}),
            Column("state", "State", attrgetter("state"), also={"heard": attrgetter("last_heard")}),
            Column("started", "Started", attrgetter("started"), high_first=True),
            Column(
                *("partitions", "Partitions"),
                lambda row: None if row.partitions is None else len(row.partitions),
                "number",
            ),
            Column("events_a_second", "Events a second", attrgetter("events_a_second"), "number"),
            Column("lag", "Lag", attrgetter("lag"), "number"),
            Column(
                *("score_p99_seconds", "99% scored within"),
                lambda row: vitals.by_worker[row.id].percentile("score", 0.99),
                "number",
            ),
        ],
        prefix="workers_",
    )


def _set_aside_table(held: Mapping[str, int]) -> Table[Any]:
    return Table(
        *("set-aside", "Courses that are set aside", "/system"),
        [
            Column("course", "Course", attrgetter("course")),
            Column("since", "Since", attrgetter("time"), "moment"),
            Column("events_held", "Events held", lambda row: held.get(row.course, 0), "number"),
            Column("cause", "Cause", attrgetter("reason"), wide=True),
        ],
        prefix="aside_",
    )


def _viewings_table(names: Mapping[str, str]) -> Table[Any]:
    return Table(
        *("viewings", "Viewings", "/access-log"),
        [
            Column("tutor", "Who", attrgetter("tutor")),
            Column("time", "When", attrgetter("time"), "moment"),
            Column(
                *("student", "Was shown", attrgetter("student")),
                also={"name": lambda row: names.get(row.student)},
            ),
            Column("what", "Where", attrgetter("what"), also={"course": attrgetter("course")}),
        ],
        [Filter("tutor", "Tutor's login", None)],
        search_key="student",
        search_label="Student's name, address or id",
    )


@router.get("/system")
def show_system(request: Request, site: TheSite, last: Literal["hour", "day"] = "hour") -> Response:
    query, now, period = request.query_params, site.clock(), PERIODS[last]
    with site.database.reading() as connection:
        reports = latest_reports(connection)
        vitals = Vitals(reports, totals_in(connection, period, now), period, now)
        findings = worker_findings(reports, now) + drop_findings(connection)
        feeds = source_statuses(connection, site.days, now)
        connectors = connector_statuses(connection, site.days, now)
        deliveries = delivery_status(connection, site.settings.destinations())
        held, set_aside = held_counts(connection), set_aside_courses(connection)
    return page(
        request,
        "system.html",
        last=last,
        vitals=vitals,
        stages=STAGES,
        in_words=bound_in_words,
        findings=findings,
        workers=_workers_table(vitals).listing(query, worker_statuses(reports, site.days, now)),
        connectors=_CONNECTORS.listing(query, connectors),
        feeds=_FEEDS.listing(query, feeds),
        aside=_set_aside_table(held).listing(query, sorted(set_aside.values())),
        card=site.blend().card,
        trainings=Registry(site.database).trainings(1),
        deliveries=_DELIVERIES.listing(query, deliveries),
    )


@router.get("/access-log")
def show_access_log(request: Request, site: TheSite) -> Response:
    names: dict[str, str] = {}
    listing = Listing(_viewings_table(names), request.query_params)
    first = 0 if listing.is_export else (listing.at - 1) * PAGE_ROWS
    directory = site.directory() if listing.q else None
    with site.database.reading() as connection:
        found = latest_viewings(
            connection,
            None if directory is None else directory.meant_by(connection, listing.q),
            login_of(listing.chosen.get("tutor", "")),
            *(None if listing.is_export else PAGE_ROWS + 1, first),
            order=(listing.order.key, listing.descending) if listing.order else None,
        )
        names |= names_of(connection, {each.student for each in found if each.student})
    listing.is_counted = False  # The log is too long to count for each page.
    listing.part(first + len(found) if found else 0)
    listing.showing(found if listing.is_export else found[:PAGE_ROWS])
    return page(request, "access_log.html", viewings=listing, names=names)
