"""The rows of a gradebook that are no student's: maxima, posting policies and class averages."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection

from earlybell.producers.formats.tables.table import Row, Table
from earlybell.producers.parsing.sheets import TOTALS_ROWS, plain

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
        foot = len(rows)
        while foot > 1 and _is_footnote(rows[foot - 1], rows[: foot - 1], people_at):
            foot -= 1
        for at, (row, label) in enumerate(zip(rows, labels, strict=True)):
            is_first = not self.students
            is_summary = _SUMMARY.fullmatch(label) or (are_extremes and label in _MIN_OR_MAX)
            is_at_foot = not is_first and at >= foot
            is_top = is_first and _MAYBE_MAXIMA.fullmatch(label) and _is_unbeaten(row, rows)
            if is_top or is_points_possible(row.cells) or is_maxima_label(label):
                self.maxima = row
            elif is_first and not label and any(labels):
                self.unlabelled.append(row)
            elif is_summary or is_at_foot:
                self.summaries += 1
            else:
                self.students.append(row)

    def by_course(self, table: Table, course_of: Callable[[Row], str]) -> dict[str, list[Row]]:
        """The students' rows. The summaries count as skipped."""
        if self.summaries:
            table.out.chunk.skipped[TOTALS_ROWS] += self.summaries
        classes: defaultdict[str, list[Row]] = defaultdict(list)
        table.rows = self.students
        table.each(lambda row: classes[course_of(row)].append(row))
        return classes


def _is_footnote(row: Row, above: list[Row], people_at: Collection[int]) -> bool:
    """A last line with no name, one that sums even the ids, or a remark under the table."""
    words = [plain(row[at]) for at in people_at if plain(row[at])]
    if not words or [word for word in words if not word.isdecimal()] in (["total"], ["average"]):
        return True
    filled = [at for at, cell in enumerate(row.cells) if cell.strip()]
    if len(filled) != 1 or filled[0] not in people_at:
        return False
    longest = max(len(other[filled[0]].split()) for other in above)
    text = row[filled[0]]
    return len(text.split()) > 2 * longest and not _could_be_a_name(text)


def _could_be_a_name(text: str) -> bool:
    """Names have few words in lower case, such as "de la", and no digits or colons."""
    words = text.split()
    return not re.search(r"[\d:=*]", text) and 2 * sum(map(str.islower, words)) <= len(words)


def _is_unbeaten(row: Row, rows: list[Row]) -> bool:
    """Whether nobody's whole number is above this row's, as nobody's is above a maximum."""
    return all(
        int(other[at]) <= int(row[at])
        for at in range(len(row.cells))
        if row[at].isdecimal() and len(row[at]) < 10
        for other in rows
        if at < len(other.cells) and other[at].isdecimal() and len(other[at]) < 10
    )
