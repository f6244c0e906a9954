"""The rows of a gradebook that are no student's: maxima, posting policies and class averages."""

import re
from collections.abc import Collection

from earlybell.producers.sheets import plain
from earlybell.producers.tables.table import Row

_MAXIMA = re.compile(
    "(?:points|marks)(?:possible|available)|possible(?:points|marks)?|outof|fullmarks|"
    "max(?:imum)?(?:points|marks?|score|pts)|maxpunkte|maximalpunktzahl|bareme"
)
_MAYBE_MAXIMA = re.compile("max|maximum|points|totalpoints")  # Above the students.
_SUMMARY = re.compile(  # Beside the totals and averages that every table drops.
    "mode|count|range|minimum|maximum|(?:highest|lowest)(?:mark|score)?|stdev|weights?|weighting|"
    "duedate|due|date|passrate"
)
_MIN_OR_MAX = ("min", "max")


def is_points_possible(cells: list[str]) -> bool:
    return "(read only)" in cells or any(plain(cell) == "pointspossible" for cell in cells[:3])


def is_maxima_label(text: str) -> bool:
    return bool(_MAXIMA.fullmatch(plain(text)))


class Margins:
    def __init__(self, rows: list[Row], people_at: Collection[int]) -> None:
        """`people_at` are the columns of names and ids."""
        self.students: list[Row] = []
        self.maxima: Row | None = None
        self.unlabelled: list[Row] = []  # Above the students, such as Canvas's "Manual Posting".
        self.summaries = 0
        written = ("".join(row[at] for at in people_at) for row in rows)
        labels = [plain(text) or text for text in written]
        # Max and Min are also names. In a sheet with one column of names, only the pair is a sign.
        are_extremes = len(people_at) > 1 or set(_MIN_OR_MAX) <= set(labels)
        for at, (row, label) in enumerate(zip(rows, labels, strict=True)):
            is_first = not self.students
            is_summary = _SUMMARY.fullmatch(label) or (are_extremes and label in _MIN_OR_MAX)
            is_at_foot = not label and not is_first and not any(labels[at:])
            is_top = is_first and _MAYBE_MAXIMA.fullmatch(label) and _is_unbeaten(row, rows)
            if is_top or is_points_possible(row.cells) or is_maxima_label(label):
                self.maxima = row
            elif is_first and not label and any(labels):
                self.unlabelled.append(row)
            elif is_summary or is_at_foot:
                self.summaries += 1
            else:
                self.students.append(row)


def _is_unbeaten(row: Row, rows: list[Row]) -> bool:
    """Whether nobody's whole number is above this row's, as nobody's is above a maximum."""
    return all(
        int(other[at]) <= int(row[at])
        for at in range(len(row.cells))
        if row[at].isdecimal() and len(row[at]) < 10
        for other in rows
        if at < len(other.cells) and other[at].isdecimal() and len(other[at]) < 10
    )
