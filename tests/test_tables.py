"""Rows as CSV."""

import csv
import io

from earlybell.tables import write_csv


def test_a_long_table_keeps_every_row_and_its_text_stays_text():
    given = -1, -0.5, None, True, 1, 1.0, "-1", " =A1", ["@a", "b"], 'a "b",\rc'
    read = "-1", "-0.5", "", "true", "1", "1.0", "'-1", "' =A1", "'@a | b", 'a "b",\nc'
    rows = ({"value": given[at % len(given)], "at": at} for at in range(1234))
    write_csv(file := io.StringIO(), ["at", "value"], rows)
    assert list(csv.reader(io.StringIO(file.getvalue()))) == [
        ["at", "value"],
        *([str(at), read[at % len(read)]] for at in range(1234)),
    ]
