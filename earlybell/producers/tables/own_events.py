"""earlybell's own events, saved as a table with a column for each field."""

from collections.abc import Iterator

from earlybell.producers.items import OWN_TYPES, read_own_event
from earlybell.producers.reading import Chunk, ReadOptions
from earlybell.producers.sheets import Sheet
from earlybell.producers.translation import Translation


def is_own_events(sheet: Sheet) -> bool:
    """An activity table may have a `type` too, but its values are not ours."""
    if not {"id", "type", "time", "course"} <= {*sheet.names}:
        return False
    at = sheet.names.index("type")
    types = {cells[at].strip().lower() for cells in sheet.sample if len(cells) > at} - {""}
    return bool(types) and types <= OWN_TYPES.keys()


def read_event_table(sheet: Sheet, options: ReadOptions) -> Iterator[Chunk]:
    out = Translation(options)
    for line, cells in sheet.rows():
        try:
            read_own_event(dict(zip(sheet.names, map(str.strip, cells), strict=False)), out)
        except ValueError as problem:
            sheet.set_aside(problem, line, cells, out)
        if out.is_full:
            yield out.take(sheet.progress())
    yield out.take()
