"""Finds the columns of Moodle's gradebook in any language.

A heading is "Type: Title (Display)". Where the words are unknown, the layout tells: people first,
then each item once for each display type, the course total, and the time of the download.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from earlybell.producers.formats.gradebooks.layout import TOTAL, Column, Grid, Part
from earlybell.producers.parsing.ids import email_in
from earlybell.producers.parsing.sheets import plain

_DISPLAYS: dict[str, Part | None] = {
    word: part
    for part, words in {
        Part.POINTS: "real punkte brut reale",
        Part.PERCENT: "percentage prozent prozentwert pourcentage porcentaje percentuale "
        "porcentagem percentagem percentatge prosentti procent prosent",
        Part.WORDS: "letter note notenstufe lettre letra lettera lletra",
        None: "feedback retroalimentacion commento retroaccio",
    }.items()
    for word in words.split()
}
_TOTAL = re.compile(
    "coursetotal|kursgesamt|summefurdenkurs|totalducours|totaldelcurso?|totalecorso|totaldocurso"
    "|totaldadisciplina|cursustotaal|kurssiyhteenveto"
)
_SUBTOTAL = re.compile(
    r"\b(?:total|totale|totalt|gesamt|summe|totaal|yhteensä|celkem|razem|итого)\b|合計|合计",
    re.IGNORECASE,
)
_DISPLAY = re.compile(r"(.*?)\s*\(([^()]*)\)")
_UNIX_TIME = re.compile(r"[12]\d{9}")
_NUMBER = re.compile(r"-?\d[\d.,\s]*")
_DOWNLOADED = re.compile(
    "downloaded|geladen|telecharge|descarga|download|scaricat|descarreg|baixad"
)


def _display(heading: str) -> tuple[str, str]:
    """A heading's title, and what its last brackets hold."""
    found = _DISPLAY.fullmatch(heading)
    return (found[1], plain(found[2])) if found else (heading, "")


def is_telltale(heading: str) -> bool:
    title, display = _display(heading)
    return bool(display) and (_DISPLAYS.get(display) is not None or ": " in title)


def downloaded_at(grid: Grid) -> int | None:
    """The column with the time of the download, which is the same in every row."""
    for at in reversed(range(len(grid.names))):
        is_named = _DOWNLOADED.search(grid.names[at]) and not _display(grid.headings[at])[1]
        if is_named or at == len(grid.names) - 1:
            times = grid.cells(at)
            if times and all(map(_UNIX_TIME.fullmatch, times)):
                is_one_moment = int(max(times)) - int(min(times)) < 3600
                return at if is_named or is_one_moment else None
    return None


def fits(grid: Grid) -> bool:
    if grid.fields.keys() & {"assessment", "time"}:
        return False
    shown = [_display(heading) for heading in grid.headings]
    displays = Counter(display for _, display in shown if display and not display.isdecimal())
    has_kinds = any(": " in title and display in displays for title, display in shown)
    if displays and downloaded_at(grid) is not None:
        return True
    has_emails = any(email_in(cell.strip()) for row in grid.rows[:5] for cell in row)
    if not (has_emails or {"first_name", "email"} & grid.fields.keys()):
        return False
    has_total = any(map(_TOTAL.match, grid.names))
    has_colons = any(":" in heading for heading in grid.headings)
    parts = {_DISPLAYS.get(display) for display in displays}
    # "(percentage)" alone is also what a teacher writes.
    if Part.POINTS in parts or (Part.PERCENT in parts and (has_total or has_colons)):
        return True
    return (has_total and has_colons) or (has_kinds and max(displays.values()) > 1)


def columns(grid: Grid) -> Iterator[Column]:
    shown = {at: _display(heading) for at, heading in enumerate(grid.headings)}
    places = defaultdict(list)
    for at, (_, display) in shown.items():
        places[display].append(at)
    # Every item has every display type, so brackets that are rarer belong to a title or a profile.
    commonest = max((len(own) for display, own in places.items() if display), default=0)
    total_at = next((at for at, name in enumerate(grid.names) if _TOTAL.match(name)), None)
    if total_at is not None and not shown[total_at][1]:
        yield from _without_displays(grid)
        return
    parts: dict[str, Part | None] = {}
    for display, own in places.items():
        if display in _DISPLAYS:
            parts[display] = _DISPLAYS[display]
        elif display and len(own) == commonest:
            cells = [cell for at in own for cell in grid.cells(at)]
            parts[display] = _part_by_cells(cells, set(parts.values()))
    found = [
        Column(at, part, title)
        for at, (title, display) in shown.items()
        if (part := parts.get(display))
    ]
    total = shown[total_at][0] if total_at is not None else None
    if total is None and found and ":" not in found[-1].title and not _is_in_english(grid):
        total = found[-1].title
    # A category's total is named with the same word as the course's, such as "total" or "gesamt".
    of_totals = set() if total_at is not None else _long_words(total or "")
    for column in found:
        if column.title == total:
            yield column._replace(title=TOTAL)
        elif ":" in column.title or not (
            _SUBTOTAL.search(column.title) or of_totals & _long_words(column.title)
        ):
            yield column


def _long_words(title: str) -> set[str]:
    return set(re.findall(r"\w{4,}", title.casefold()))


def _is_in_english(grid: Grid) -> bool:
    """Then a last item that is not called "Course total" is a manual item."""
    return "firstname" in grid.names or "emailaddress" in grid.names


def _part_by_cells(cells: list[str], taken: set[Part | None]) -> Part | None:
    """Moodle writes points, then percentages, then letters, and feedback last."""
    numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
    if cells and 2 * sum("%" in cell for cell in cells) > len(cells) and Part.PERCENT not in taken:
        return Part.PERCENT
    if not taken:
        return Part.POINTS
    are_shares = cells and all(re.fullmatch(r"0([.,]\d+)?|1", cell) for cell in cells)
    if are_shares and numbers and Part.PERCENT not in taken:
        return Part.PERCENT
    return None


def _without_displays(grid: Grid) -> Iterator[Column]:
    """As Moodle wrote it before 2.8."""
    for at, heading in enumerate(grid.headings):
        if _TOTAL.match(grid.names[at]):
            yield Column(at, Part.POINTS, TOTAL)
        elif ":" in heading and not re.match(r"feedback:|.*\(feedback\)$", heading, re.IGNORECASE):
            yield Column(at, Part.POINTS, heading)
