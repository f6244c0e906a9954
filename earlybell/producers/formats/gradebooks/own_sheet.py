"""Finds the marks in a teacher's own sheet, where nothing but the headings and cells can tell."""

import re
from collections.abc import Iterator

from earlybell.producers.formats.gradebooks.layout import TOTAL, Column, Grid, Part
from earlybell.producers.formats.gradebooks.margins import is_maxima_label
from earlybell.producers.formats.tables.cells import MARK, PERCENT, Word, is_letter, word_in
from earlybell.producers.formats.tables.columns import OF_A_ROSTER, SESSION, is_id_or_attribute


def _any_of(words: str) -> re.Pattern[str]:
    """Whole words, also in the plural or with a number after them, as in "HW3"."""
    choices = "|".join(words.split())
    return re.compile(rf"(?<![^\W\d_])(?:{choices})(?:e?s)?(?![^\W\d_])", re.IGNORECASE)


_WORK = _any_of(
    r"quiz+ test exam\w* mid.?term problem.set final essay assignment assessment homework hw cw "
    r"coursework lab project report paper presentation portfolio practical exercise task "
    r"worksheet pset mock viva oral mark score grade points [aqt](?=\d) klausur aufgabe übung "
    r"prüfung devoir contrôle partiel tarea prueba parcial práctica prova compito toets opdracht "
    r"tentamen"
)
_NEVER_WORK = _any_of(
    r"id phone mobile tel zip postcode dob rank gpa ucas sat entry prior previous target predicted "
    r"admission attendance attended absence absent present late lateness click view login fee paid "
    r"comment feedback weight max possible percentile"
)
# These describe a student, unless a word for work follows: "Lab group", but "Group project".
_DESCRIPTION = _any_of(
    r"(?:no|nr|number)(?!\W*\d) code year age group section (?<!problem.)set class room seat team "
    r"date (?<!mid.)term semester level stage position attempt credit hour minute day size note "
    r"campus cohort programme program gruppe groupe grupo"
)
_SUM = _any_of(
    r"total subtotal sum overall average avg mean weighted gesamt summe moyenne promedio"
)
_COURSE_TOTAL = re.compile(
    "(?:overall|total|coursetotal|grandtotal|weightedtotal|final(?=.)|course(?=.)|module(?=.))"
    "(?:mark|score|grade|points|total|percent|percentage|result)?|result|gesamt|endnote|notefinale|notafinal"
)
_STATED = re.compile(
    r"(?P<title>.+?)[\s_]*[(\[]?\s*(?:(?:out[ _]?of|max\w*\.?:?|(?<!\d)/|von|sur)[\s_]*"
    r"(?P<most>\d[\d.,]*)(?: ?(?:points|pts|marks))?|(?<=[(\[])(?P<points>\d[\d.,]*) ?"
    r"(?:points|pts|marks))\s*[)\]]?",
    re.IGNORECASE,
)
_BRACKETED = re.compile(r"(?P<title>.+?)\s*[(\[](?P<most>\d{1,3})[)\]]")
_IN_PERCENT = re.compile(rf"(?P<title>.*?)[\s_]*[(\[]?{PERCENT.pattern}[)\]]?", re.IGNORECASE)
_PEOPLE = {"student", "email", "name", "first_name", "last_name"}
_OF_LONG_TABLES = {"time", "due", "submitted", "start", "running_total"}
_MAY_BE_MARKS = "score", "passed", "assessment"
_NO_MARK = Word.BLANK, Word.MISSED, Word.EXCUSED
_UNNAMED_COLUMNS_NEEDED = 3


def fits(grid: Grid) -> bool:
    has = grid.fields.keys()
    if not has & _PEOPLE or has & _OF_LONG_TABLES:
        return False
    places = [at for field, at in grid.fields.items() if field in _PEOPLE or field == "course"]
    people = {tuple(row[at] for at in places if at < len(row)) for row in grid.rows}
    if 4 * len(people) < 3 * len(grid.rows):
        return False
    found = list(columns(grid))
    work = [column for column in found if column.title != TOTAL]
    if "assessment" in has:  # "Assignment" may head marks, or name each row's piece of work.
        own = [column for column in work if column.at == grid.fields["assessment"]]
        if not own or len(set(grid.cells(own[0].at))) < 2 or "out_of" in has:
            return False
        work.remove(own[0])
        return any(_is_named(grid, column) for column in work)
    if not work:  # With a pass mark or a result, totals alone are a plain table of outcomes.
        is_running = any(re.match("overall|.*total", grid.names[each.at]) for each in found)
        return is_running and "passed" not in has and grid.options.pass_mark is None
    if any(_is_named(grid, column) and column.part is not Part.WORDS for column in work):
        return True
    has_maxima = any(is_maxima_label(cell) for row in grid.rows[:3] for cell in row[:3])
    return has_maxima or (len(found) >= _UNNAMED_COLUMNS_NEEDED and not grid.options.columns)


def columns(grid: Grid) -> Iterator[Column]:
    taken = {at for field, at in grid.fields.items() if field not in _MAY_BE_MARKS}
    is_roster = bool(grid.fields.keys() & {*OF_A_ROSTER, "status"})
    found = [
        column
        for at, name in enumerate(grid.names)
        if at not in taken and not is_id_or_attribute(name) and (column := _column(grid, at))
    ]
    total = _total_among(grid, found)
    if total:
        yield total._replace(title=TOTAL)
        if "out_of" in grid.fields:
            yield Column(grid.fields["out_of"], Part.MAXIMUM, TOTAL)
    for column in found:
        title = column.title
        if column is total or not title or _SUM.search(title) or _is_course_total(column):
            continue
        if column.at == grid.fields.get("score") or (_is_description(title) and not column.most):
            continue
        if _is_named(grid, column) or not (is_roster or _is_of_something_else(grid, column)):
            yield column


def _is_description(title: str) -> bool:
    last = max((found.end() for found in _DESCRIPTION.finditer(title)), default=0)
    return bool(_NEVER_WORK.search(title) or (last and not _WORK.search(title, last)))


def _is_of_something_else(grid: Grid, column: Column) -> bool:
    """Under a heading that says nothing, letters may be groups, and ticks may be attendance."""
    are_ticks = set(grid.cells(column.at)) <= {"0", "1"}
    return column.part is Part.WORDS or are_ticks or bool(SESSION.search(column.title))


def _is_course_total(column: Column) -> bool:
    return bool(_COURSE_TOTAL.fullmatch(re.sub(r"[\W_]", "", column.title.casefold())))


def _total_among(grid: Grid, found: list[Column]) -> Column | None:
    numeric = [column for column in found if column.part is not Part.WORDS]
    scores = [column for column in numeric if column.at == grid.fields.get("score")]
    if "score" in grid.options.columns:
        return next(iter(scores), None)
    # "Grade" beside the names is as often a pupil's year.
    scores = [column for column in scores if column is numeric[-1]]
    totals = [column for column in numeric if _is_course_total(column) or not column.title]
    return next(reversed(totals or scores), None)


def _is_named(grid: Grid, column: Column) -> bool:
    is_stated = column.part is Part.PERCENT or _STATED.fullmatch(grid.headings[column.at])
    return bool(is_stated or _WORK.search(column.title))


def _column(grid: Grid, at: int) -> Column | None:
    """None unless most of its cells are marks."""
    heading = grid.headings[at]
    cells = [cell for cell in grid.cells(at) if word_in(cell) not in _NO_MARK or cell[0].isdigit()]
    numbers = [cell for cell in cells if MARK.fullmatch(cell)]
    verdicts = sum(word_in(cell) in (Word.PASSED, Word.FAILED, Word.AWAITED) for cell in cells)
    is_verdict = len(numbers) < len(cells) / 2 or set(numbers) <= {"0", "1"}
    if not heading or not cells or (at == grid.fields.get("passed") and is_verdict):
        return None
    if 2 * len(numbers) < len(cells):
        if 2 * verdicts > len(cells) and _WORK.search(heading):
            return Column(at, Part.POINTS, heading)
        return Column(at, Part.WORDS, heading) if all(map(is_letter, cells)) else None
    if found := _STATED.fullmatch(heading):
        return Column(at, Part.POINTS, found["title"], most=found["most"] or found["points"])
    if found := _IN_PERCENT.fullmatch(heading):
        return Column(at, Part.PERCENT, found["title"])
    if found := _BRACKETED.fullmatch(heading):
        # The number may also be a weight or an id, unless the class's best mark comes near it.
        best = max(float(re.split(r"[^\d]", cell)[0] or 0) for cell in numbers)
        if int(found["most"]) / 2 < best <= int(found["most"]):
            return Column(at, Part.POINTS, found["title"], most=found["most"])
    return Column(at, Part.POINTS, heading)
