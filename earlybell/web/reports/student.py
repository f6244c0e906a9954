"""A person's export, as a page that they can read."""

from typing import Any

from earlybell.days import Days
from earlybell.privacy.readable import Cell, Section, chapters_of
from earlybell.web.reports.standalone import standalone_page
from earlybell.web.table import Column, Listing, Table

_LONG_TEXT = 40


def student_file(held: dict[str, Any], days: Days, now: float) -> str:
    return standalone_page(
        "reports/student.html",
        names=sorted({row["name"] for row in held.get("people", ()) if row["name"]}),
        made=days.moment(now),
        chapters=list(chapters_of(held, days)),
        listing_of=_listing,
    )


def _listing(id_: str, chapter: str, section: Section) -> Listing[list[Cell]]:
    def column(at: int, heading: str) -> Column[list[Cell]]:
        is_wide = any(len(row[at].text) > _LONG_TEXT for row in section.rows)
        return Column(
            *(f"column{at}", heading, lambda row: row[at].text or None),
            order=lambda row: row[at].place,
            wide=is_wide,
        )

    columns = [column(*each) for each in enumerate(section.headings)]
    return Table(id_, f"{chapter}: {section.title}", "", columns).listing({}, section.rows, True)
