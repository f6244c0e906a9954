"""earlybell's own events, saved as a table with a column for each field."""

from collections.abc import Iterator

from earlybell.producers.chunks import Chunk, ReadOptions
from earlybell.producers.formats.items import OWN_TYPES, read_own_event
from earlybell.producers.formats.translation import Translation
from earlybell.producers.parsing.ids import visible
from earlybell.producers.parsing.numbers import Numbers
from earlybell.producers.parsing.sheets import Sheet

_FRACTIONS = ("score", "points", "weight")


def is_own_events(sheet: Sheet) -> bool:
    """An activity table may have a `type` too, but its values are not ours."""
    if not {"id", "type", "time", "course"} <= {*sheet.names}:
        return False
    at = sheet.names.index("type")
    types = [cell.strip().lower() for cells in sheet.sample for cell in cells[at : at + 1] if cell]
    return 2 * sum(each in OWN_TYPES for each in types) >= len(types) > 0


def read_event_table(sheet: Sheet, options: ReadOptions) -> Iterator[Chunk]:
    out = Translation(options)
    columns = {name: at for at, name in enumerate(sheet.names) if name in _FRACTIONS}
    numbers = Numbers(
        sheet,
        lambda: (cells[at] for _, cells in sheet.rows() for at in columns.values()),
        options.decimal if columns else None,
    )
    for line, cells in sheet.rows():
        try:
            fields: dict[str, object] = dict(zip(sheet.names, map(visible, cells), strict=False))
            fields |= {name: numbers.read(cells[at]) for name, at in columns.items()}
            read_own_event(fields, out)
        except ValueError as problem:
            sheet.set_aside(problem, line, cells, out)
        if out.is_full:
            yield out.take(sheet.progress())
    yield out.take()
