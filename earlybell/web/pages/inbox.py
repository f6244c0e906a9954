"""The inbox, and the stream that tells an open one when to refresh."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import PlainTextResponse, RedirectResponse, StreamingResponse

from earlybell.store.cases import inbox
from earlybell.store.cases.casework import last_decisions
from earlybell.store.cases.enrolments import BY_ID, find_enrolments
from earlybell.store.state.editions import ending_edition
from earlybell.web.awaiting import has_only_a_team
from earlybell.web.context import TheSite
from earlybell.web.guard import Tutor, session_holder
from earlybell.web.pages.inbox_tables import InboxTables
from earlybell.web.rendering import page, sight_of

router = APIRouter()
LOOK_SECONDS = 0.5
HEARTBEAT_SECONDS = 20


@router.get("/")
async def home() -> Response:
    return RedirectResponse("/inbox", 303)


@router.get("/inbox")
def show_inbox(
    request: Request, site: TheSite, viewer: Tutor, tray: inbox.Tray = "open"
) -> Response:
    with site.database.reading() as connection:
        if has_only_a_team(connection, viewer):
            return RedirectResponse("/referrals", 303)
        counts, version = inbox.inbox_state(connection, viewer, site.today)
        tables = InboxTables(site, connection, viewer, request.query_params)
        people, watch = tables.with_cases(tray), tables.watch_list()
        has_students = people.rows or find_enrolments(connection, viewer, order=BY_ID, limit=1)
        shown = [row.student for row in watch.rows]
        decisions = last_decisions(connection, viewer, shown)
    if exported := [each for each in (people, watch) if each.is_export]:
        site.log_listing(viewer, "inbox", exported[0])
    else:
        site.log_viewing(viewer, "inbox", [row.student for row in people.rows] + shown)
    return page(
        request,
        "inbox.html",
        version=version,
        tray=tray,
        counts=counts,
        tables=tables,
        people=people,
        watch=watch,
        decisions=decisions,
        has_students=bool(has_students),
    )


@router.get("/sight")
def sight(site: TheSite, viewer: Tutor) -> Response:
    """Open pages poll this, and load themselves again when it changes."""
    with site.database.reading() as connection:
        return PlainTextResponse(sight_of(site, connection))


@router.get("/inbox/live")
async def live_inbox(request: Request, site: TheSite) -> Response:
    """Sends the version of the viewer's inbox, and so nothing of anyone else's students."""

    def own_version() -> str | None:
        if not (viewer := session_holder(request, site)):
            return None
        with site.database.reading() as connection:
            return inbox.inbox_state(connection, viewer, site.today)[1]

    def read_campus_version() -> str:
        with site.database.reading() as connection:
            signed_out = ending_edition(connection, "sessions")
            return f"{inbox.campus_version(connection, site.today)} {signed_out}"

    def campus_version() -> str:
        """Shared by all streams, so that an idle one costs no query of its own."""
        return site.lately("campus version", LOOK_SECONDS, read_campus_version)

    async def versions() -> AsyncIterator[str]:
        campus, own, spoke = "", "", 0.0
        while not site.stopping.is_set():
            before, campus = campus, await run_in_threadpool(campus_version)
            overdue = site.clock() - spoke >= HEARTBEAT_SECONDS
            if campus != before or overdue:
                if not (latest := await run_in_threadpool(own_version)):
                    return
                if latest != own or overdue:
                    own, spoke = latest, site.clock()
                    yield f"data: {own}\n\n"
            with suppress(TimeoutError):
                await asyncio.wait_for(site.stopping.wait(), LOOK_SECONDS)

    unbuffered = {"X-Accel-Buffering": "no"}
    return StreamingResponse(versions(), media_type="text/event-stream", headers=unbuffered)
