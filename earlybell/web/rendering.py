"""Templates, and the words in which they show days, spans of time and ranks."""

import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any
from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from sqlalchemy import Connection

from earlybell.days import Days
from earlybell.store.cases.bands import read_bands
from earlybell.store.state.editions import ending_edition
from earlybell.store.state.set_aside import set_aside_for
from earlybell.tables import write_csv
from earlybell.uploaded import is_uploaded
from earlybell.web.awaiting import Awaiting
from earlybell.web.context import Site
from earlybell.web.forms import Submission, new_stamp
from earlybell.web.guard import csrf_token
from earlybell.web.student_lists import STATUSES, units_in_words
from earlybell.web.table import Listing
from earlybell.web.trends import trend_of
from earlybell.words import called, plural, shown_id, span


@dataclass(frozen=True)
class Times:
    """Instants and days as a reader would say them at `now`."""

    days: Days
    now: float

    def day(self, ordinal: int) -> str:
        day, today = date.fromordinal(ordinal), self.days.of(self.now)
        return f"{day.day} {day:%b}" + (f" {day.year}" if abs(today - ordinal) > 180 else "")

    def moment(self, instant: float) -> str:
        return f"{self.day(self.days.of(instant))}, {self.days.moment(instant):%H:%M}"

    def since(self, written: str) -> str:
        return span(self.now - datetime.fromisoformat(written).timestamp())

    def recent(self, ordinal: int) -> str:
        ago = self.days.of(self.now) - ordinal
        if not 0 <= ago < 28:
            return self.day(ordinal)
        return {0: "today", 1: "yesterday"}.get(ago, f"{ago} days ago")


def ordinal(number: int) -> str:
    ending = "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10)
    return f"{number:,}{ending or 'th'}"


def link(path: str, **query: object) -> str:
    """Ids go in the query: in a path, a browser would rewrite one such as `..`."""
    given = urlencode({name: value for name, value in query.items() if value})
    return f"{path}?{given}" if given else path


def csv_file(name: str, fields: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> Response:
    write_csv(table := io.StringIO(), fields, rows)
    # Without the byte-order mark, Excel garbles accents.
    return download(f"{name}.csv", table.getvalue().encode("utf-8-sig"), "text/csv")


def download(name: str, content: str | bytes, media_type: str) -> Response:
    saved_as = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(content, media_type=media_type, headers=saved_as)


templates = Environment(
    loader=PackageLoader("earlybell.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.globals |= {
    "link": link,
    "called": called,
    "STATUSES": STATUSES,
}
templates.tests["uploaded"] = is_uploaded
templates.filters |= {
    "plural": plural,
    "span": span,
    "shown_id": shown_id,
    "trend": trend_of,
    "units_in_words": units_in_words,
    "ordinal": ordinal,
    "number": "{:,.0f}".format,
    "percent": "{:.0%}".format,
    "sentence": lambda text: text[:1].upper() + text[1:],
}


def sight_of(site: Site, connection: Connection) -> str:
    """Changes when anyone may see less than before, and when "today" becomes "yesterday"."""
    return f"{ending_edition(connection, 'sight')} {site.today}"


def page(request: Request, template: str, status: int = 200, **values: object) -> Response:
    """A page or, if the request is for the CSV of a table among its values, that."""
    site, viewer = request.app.state.site, getattr(request.state, "viewer", None)
    listings = (each for each in values.values() if isinstance(each, Listing))
    for listing in sorted(listings, key=lambda each: not each.is_export):
        if listing.is_export:
            return csv_file(
                listing.table.csv_name or listing.table.id,
                listing.csv_fields(),
                listing.csv_records(site.days),
            )
        if listing.is_past_the_end:
            return RedirectResponse(listing.link(at=listing.at), 303)
    set_aside, sight, bands, awaiting = [], None, None, None
    if viewer and status < 500:  # Or the store may be what failed.
        site.census.expect_use()
        site.directory.expect_use()
        with site.database.reading() as connection:
            set_aside = set_aside_for(connection, viewer)
            awaiting = Awaiting(site, connection, viewer)
            sight, bands = sight_of(site, connection), read_bands(connection)
    around = {
        "viewer": viewer,
        "set_aside": set_aside,
        "sight": sight,
        "awaiting": awaiting,
        "bands": bands,
        "path": request.url.path,
        "query": request.query_params,
        "csrf": csrf_token(request),
        "stamp": new_stamp(site, viewer.tutor if viewer else ""),
        "form": Submission(site),
        "address": None,  # Where the page is, if it answers a form.
        "times": Times(site.days, site.clock()),
        "simulated": site.simulated,
        "standalone": False,
    }
    return HTMLResponse(templates.get_template(template).render(around | values), status)
