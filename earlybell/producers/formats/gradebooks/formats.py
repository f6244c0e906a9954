"""Each format's declaration. docs/reference/gradebooks.md says how to add one."""

import re
from collections.abc import Callable, Iterator
from pathlib import PurePath

from earlybell.producers.formats.gradebooks import moodle, own_sheet
from earlybell.producers.formats.gradebooks.layout import Column, Format, Grid, Part, headings, tidy
from earlybell.producers.formats.gradebooks.margins import is_points_possible
from earlybell.producers.identity.moodle_people import ID_NUMBER_HEADINGS

_BLACKBOARD_SIGN = r"\[[^\[\]:]+: ?[^\[\]]*\d[^\[\]]*\] ?\| ?\d+$|\[Total Pts:"
_BRIGHTSPACE_SIGN = r" (?:Points Grade|Grade Symbol|Scheme Symbol)(?: <|$)|Final Grade Numerator$"
_GRADESCOPE_SIGN = r" - Max Points$"
_ANY_SIGN = re.compile(f"{_BLACKBOARD_SIGN}|{_BRIGHTSPACE_SIGN}|{_GRADESCOPE_SIGN}", re.IGNORECASE)


def is_telltale(heading: str) -> bool:
    heading = tidy(heading)
    return bool(_ANY_SIGN.search(heading)) or moodle.is_telltale(heading)


def _has(sign: str) -> Callable[[Grid], bool]:
    return lambda grid: any(re.search(sign, heading, re.IGNORECASE) for heading in grid.headings)


# Essay [Total Pts: 10 Score] |5001
_POINTS_OF = r"(?P<title>.+) \[[^\[\]:]+: ?(?P<most>\d[\d.,]*)"
_TOTAL_OF = r"(?:overall|weighted|final|course)? ?(?:total|grade|mark) \[[^\[\]:]+: ?\D+ "
_PERCENTAGE, _WORDS = r" (?:Percent|Porcentaje|Prozent|Pourcentage)\w*", r" (?:Letter|Letra|Text)"
_ID = r"\](?: ?\| ?(?P<id>\d+))?"
BLACKBOARD = Format(
    "Blackboard",
    fits=_has(_BLACKBOARD_SIGN),
    columns=headings(
        (Part.PERCENT, rf"{_TOTAL_OF}[\d.,]+{_PERCENTAGE}\].*"),
        (None, rf"{_TOTAL_OF}[\d.,]+{_WORDS}\].*"),
        (Part.POINTS, rf"{_TOTAL_OF}(?P<most>[\d.,]+).*"),  # "up to 100" marks a calculated column.
        (Part.PERCENT, rf"{_POINTS_OF}{_PERCENTAGE}{_ID}"),
        (Part.WORDS, rf"{_POINTS_OF}{_WORDS}{_ID}"),
        (Part.POINTS, rf"{_POINTS_OF}[^\[\]]*{_ID}"),
        totals="(?:overall|weighted|final|course)?total|overallgrade",
    ),
    ids=("studentid", "username"),
)

# Quiz 1 Points Grade <Numeric MaxPoints:10 Weight:5 Category:Quizzes>
_DETAILS = r"(?: <(?:.*?Max ?Points:? ?(?P<most>[\d.,]+))?.*>)?"
BRIGHTSPACE = Format(
    "Brightspace",
    fits=_has(_BRIGHTSPACE_SIGN),
    columns=headings(
        (Part.POINTS, "Calculated Final Grade Numerator"),
        (Part.MAXIMUM, "Calculated Final Grade Denominator"),
        (None, r".*(?:Final Grade|Subtotal) Scheme Symbol|.*<(?:Formula|Calculated|Text)\b.*"),
        (Part.POINTS, rf"(?P<title>.+) Points Grade{_DETAILS}"),
        (Part.WORDS, rf"(?P<title>.+) (?:Grade|Scheme) Symbol{_DETAILS}"),
    ),
    ids=("orgdefinedid", "username"),
    id_prefix="#",
)


def _gradescope_columns(grid: Grid) -> Iterator[Column]:
    details = list(
        headings(
            (Part.MAXIMUM, r"(?P<title>.+?)[ _-]+Max[ _]Points"),
            (Part.SUBMITTED, r"(?P<title>.+?)[ _-]+Submission[ _]Time"),
        )(grid)
    )
    titles = {column.title for column in details}
    for at, heading in enumerate(grid.headings):
        if heading in titles:
            yield Column(at, Part.POINTS, heading)
    yield from details


GRADESCOPE = Format(
    "Gradescope",
    fits=lambda grid: any(column.part is Part.POINTS for column in _gradescope_columns(grid)),
    columns=_gradescope_columns,
    ids=("sid",),
)


def _one_assignment(grid: Grid) -> Iterator[Column]:
    """Its title is only in the file's name, such as Lab_1_scores.csv."""
    title = re.sub(r"_scores.*", "", PurePath(grid.sheet.name).stem).replace("_", " ") or "scores"
    columns = headings(
        (Part.POINTS, "Total Score"),
        (Part.MAXIMUM, "Max Points"),
        (Part.STATUS, "Status"),
        (Part.SUBMITTED, "Submission Time"),
    )
    return (column._replace(title=title) for column in columns(grid))


GRADESCOPE_ASSIGNMENT = Format(
    "Gradescope",
    fits=lambda grid: {"sid", "totalscore", "maxpoints", "status"} <= set(grid.names),
    columns=_one_assignment,
    ids=("sid",),
)

_CANVAS_IDS = ("sisuserid", "sisloginid", "integrationid")
_CANVAS_PEOPLE = {*_CANVAS_IDS, "student", "lastname", "firstname", "id", "rootaccount", "section"}
_PERIOD = r"(?: \(.*\))?"
_canvas_headings = headings(
    (Part.PERCENT, f"Current Score{_PERIOD}"),
    (Part.UNPOSTED, f"Unposted Current Score{_PERIOD}"),
    (Part.FINAL, f"Final Score{_PERIOD}"),
    (Part.OVERRIDE, f"Override Score{_PERIOD}"),
    (None, r"(?:.* )?(?:Current|Final|Override) (?:Score|Points|Grade)(?: \((?!\d+\)).*\))?"),
    (Part.POINTS, r"(?P<title>.+?) ?\((?P<id>\d+)\)"),
)


def _is_canvas(grid: Grid) -> bool:
    names, parts = set(grid.names), {column.part for column in _canvas_headings(grid)}
    has_points = any(map(is_points_possible, grid.rows))
    has_own_ids = bool(names & {"sisuserid", "sisloginid"}) or {"id", "section"} <= names
    has_own_totals = Part.UNPOSTED in parts or {Part.PERCENT, Part.FINAL} <= parts
    if Part.POINTS in parts:
        return has_own_ids or has_own_totals or (has_points and bool(names & {"id", "student"}))
    return has_own_ids and (has_points or has_own_totals)


def _canvas_columns(grid: Grid) -> Iterator[Column]:
    """An assignment that was added by hand has no id, but has its points possible."""
    columns = {column.at: column for column in _canvas_headings(grid)}
    points = next(filter(is_points_possible, grid.rows), [])
    for at, heading in enumerate(grid.headings):
        if at in columns:
            yield columns[at]
        elif re.match(r"\d", "".join(points[at : at + 1])) and grid.names[at] not in _CANVAS_PEOPLE:
            yield Column(at, Part.POINTS, heading)


CANVAS = Format(
    "Canvas",
    fits=_is_canvas,
    columns=_canvas_columns,
    ids=_CANVAS_IDS,
    feed_id="id",
    not_assigned="N/A",
)

MOODLE = Format(
    "Moodle",
    fits=moodle.fits,
    columns=moodle.columns,
    ids=(*ID_NUMBER_HEADINGS, "username"),
    has_short_ids=False,
    has_kinds=True,
)

OWN_SHEET = Format("a teacher's own", own_sheet.fits, own_sheet.columns, is_plain=True)

FORMATS = BLACKBOARD, BRIGHTSPACE, GRADESCOPE, GRADESCOPE_ASSIGNMENT, CANVAS, MOODLE, OWN_SHEET
