"""The one table: its order, filters, pages, ticks and CSV."""

import html
import random
import re
from operator import itemgetter

import pytest
from fastapi import HTTPException

from earlybell.days import Days
from earlybell.web.rendering import Times, templates
from earlybell.web.table import Column, Filter, Table, Ticks

DAYS = Days("UTC")
NAME, MARK, SEEN = map(itemgetter, range(3))
TABLE = Table(
    "marks",
    "Marks",
    "/marks",
    [
        Column("name", "Name", NAME),
        Column("mark", "Mark", MARK, "number"),
        Column("seen", "Seen", SEEN, "day", also={"initial": lambda row: row[0][0]}),
        Column("buttons", "Buttons", None),
    ],
    [Filter("only", "Show", {"passed": "Passed"}, lambda row, _: (row[1] or 0) >= 40)],
    prefix="m_",
    ticks=Ticks("many", "student", NAME, NAME, ["Zoë"]),
)
ROWS = [("Zoë", 9, 739_000), ("émile <b>", None, None), ("Ann", 70, 739_001), ("Fay", 70, None)]


def names(rows=ROWS, **query):
    return [row[0] for row in TABLE.listing(query, rows).rows]


def drawn(**query):
    source = """{% import "table.html" as table with context %}
    {% call(row, key) table.show(marks) %}{% if key == "buttons" %}<i>{{ row[0] }}</i>{% endif %}
    {% endcall %}"""
    values = {"marks": TABLE.listing(query, ROWS), "times": Times(DAYS, 0), "standalone": False}
    return templates.from_string(source).render(values)


def test_text_sorts_without_accents_numbers_as_numbers_and_blanks_last():
    assert names(m_order="name") == ["Ann", "émile <b>", "Fay", "Zoë"]
    assert names(m_order="mark") == ["Zoë", "Ann", "Fay", "émile <b>"]
    assert names(m_order="-mark") == ["Ann", "Fay", "Zoë", "émile <b>"]
    assert names(m_order="buttons") == names(order="name") == [row[0] for row in ROWS]


def test_filters_and_search_narrow_together():
    assert names(m_q="ZOE") == ["Zoë"] and names(m_q="zoe", m_only="passed") == []
    assert names(m_only="passed") == ["Ann", "Fay"] and names(m_q=",") == []


@pytest.mark.parametrize("seed", range(5))
def test_the_pages_together_are_the_csv(seed):
    chance = random.Random(seed)
    rows = [(f"n{at}", chance.choice([None, 5, 50, 60]), None) for at in range(130)]
    query = {"m_order": chance.choice(["", "name", "-mark"]), "m_only": "passed" * (seed % 2)}
    whole = TABLE.listing(query | {"csv": "marks"}, rows)
    paged = [name for at in range(whole.pages) for name in names(rows, m_at=str(at + 1), **query)]
    assert paged == [record["name"] for record in whole.csv_records(DAYS)] and len(paged) > 40


def test_the_csv_has_each_column_that_has_a_value():
    listing = TABLE.listing({"csv": "marks"}, ROWS)
    assert listing.csv_fields() == ["name", "mark", "seen", "initial"]
    assert next(listing.csv_records(DAYS))["seen"] == "2024-04-24"


def test_links_keep_the_rest_of_the_address_and_text_stays_text():
    page = drawn(id="A&B", m_order="-mark", done="note")
    links = [html.unescape(each) for each in re.findall(r'href="([^"#]+)', page)]
    assert links == [
        *(f"/marks?id=A%26B&m_order={order}" for order in ("name", "mark", "-seen")),
        "/marks?id=A%26B&m_order=-mark&csv=marks",
    ]
    assert "<b>" not in page and "<i>émile &lt;b&gt;</i>" in page
    assert re.findall(r'form="many" name="student" value="(\w+)"[^>]*checked', page) == ["Zoë"]
    assert "Nothing matches" in drawn(m_q="nobody")


@pytest.mark.parametrize(
    "query", [{"m_at": "0"}, {"m_at": "x"}, {"m_q": "a\0"}, {"m_q": "a" * 301}]
)
def test_a_bad_address_is_refused_by_name(query):
    with pytest.raises(HTTPException, match=f"422: {next(iter(query))}"):
        names(**query)
