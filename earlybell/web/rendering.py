"""Templates, and the words in which they show days, spans of time and ranks."""

import io
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from sqlalchemy import Connection

from earlybell.days import Days
from earlybell.store.cases.bands import read_bands
from earlybell.store.state.editions import ending_edition
from earlybell.store.state.set_aside import set_aside_for
from earlybell.tables import write_csv
from earlybell.web.awaiting import Awaiting
from earlybell.web.context import Site
from earlybell.web.forms import Submission, new_stamp
from earlybell.web.guard import csrf_token
from earlybell.web.table import PAGE_ROWS as PAGE_ROWS
from earlybell.web.table import Listing
from earlybell.words import plural, span

PageNumber = Annotated[int, Query(ge=1, le=1_000_000)]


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


def last_page(rows: int) -> int:
    return max(1, -(-rows // PAGE_ROWS))


def to_page(request: Request, **numbers: int) -> RedirectResponse:
    """The same list at another page."""
    query = request.url.include_query_params(**numbers).query
    return RedirectResponse(f"{request.url.path}?{query}", 303)


def csv_file(name: str, fields: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> Response:
    write_csv(table := io.StringIO(), fields, rows)
    return Response(
        table.getvalue().encode("utf-8-sig"),  # Without the mark, Excel garbles accents.
        media_type="text/csv",
        headers={"Content-Disposition": f'attachment; filename="{name}.csv"'},
    )


def shown_id(student: str) -> str:
    """An id that earlybell made from a name or an address means nothing to a tutor."""
    return "" if re.search(r"^name-|(^|:)[0-9a-f]{40}$", student) else student


def called(student: str, name: str | None = None, email: str | None = None) -> str:
    return name or shown_id(student) or email or f"Unnamed student {student[-6:]}"


def page_of(number: int) -> dict[str, Any]:
    return {"limit": PAGE_ROWS, "offset": (number - 1) * PAGE_ROWS}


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
    "PAGE_ROWS": PAGE_ROWS,
}
templates.filters |= {
    "plural": plural,
    "span": span,
    "shown_id": shown_id,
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
    for listing in (each for each in values.values() if isinstance(each, Listing)):
        if listing.is_export:
            return csv_file(listing.table.id, listing.csv_fields(), listing.csv_records(site.days))
        if listing.is_past_the_end:
            return RedirectResponse(listing.link(at=listing.at), 303)
    set_aside, sight, bands, awaiting = [], None, None, None
    if viewer and status < 500:  # Or the store may be what failed.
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
