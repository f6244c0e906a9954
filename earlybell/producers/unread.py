"""Tells a file that could not be read from one that merely holds nothing for us."""

from collections import Counter

from earlybell.producers.chunks import UNUSABLE, Chunk
from earlybell.producers.formats.translation import NO_COURSE, NOBODY, UNKNOWN

_NEARLY_ALL = 0.9
_CAUSES_SHOWN = 3
_FAULTS = (UNUSABLE, UNKNOWN, NOBODY, f"{NO_COURSE} (", "whose course", "of no kind")


class Faults:
    """What became of one file's rows."""

    def __init__(self, file: str) -> None:
        self._file, self._used, self._needless = file, 0, 0
        self._causes: Counter[str] = Counter()

    def add(self, chunk: Chunk) -> None:
        given = len(chunk.events) + len(chunk.courseless) + len(chunk.assignments)
        self._used += max(given, chunk.rows_read)
        self._causes.update(f"rejected: {each.reason}" for each in chunk.rejections)
        for reason, count in chunk.skipped.items():
            if reason.startswith(_FAULTS):
                self._causes[reason.removeprefix(UNUSABLE).strip()] += count
            else:
                self._needless += count

    def failure(self) -> str | None:
        """Rows that are rightly skipped, such as the staff's, are no fault however many."""
        lost = self._causes.total()
        if lost <= self._needless or lost < _NEARLY_ALL * (lost + self._used):
            return None
        causes = self._causes.most_common()
        why = "; ".join(f"{count:,} {cause}" for cause, count in causes[:_CAUSES_SHOWN])
        rest = sum(count for _, count in causes[_CAUSES_SHOWN:])
        return (
            f"{self._file}: {'almost ' * bool(self._used)}nothing in it could be used "
            f"({why}{f'; and {rest:,} more' * bool(rest)})."
        )
