"""States who came to which class, so that a correction wins and a repeat changes nothing."""

from collections import Counter
from datetime import UTC, datetime, time
from functools import cache

from earlybell.days import DAY_SECONDS
from earlybell.events import Attendance, Presence
from earlybell.producers.chunks import Chunk
from earlybell.producers.formats.tables.table import Table
from earlybell.producers.memory import Topic
from earlybell.producers.parsing.ids import LONGEST_ID, digest

UNMARKED = "with no attendance recorded"
_TO_COME = "marks for classes that are still to come"


def numbered(session: str, number: int) -> str:
    """The name of the second or a later class that has one time and name."""
    return session if number == 1 else f"{session} #{number}".strip()


class Marking:
    def __init__(self, table: Table) -> None:
        self._table, self._memory = table, table.directory.memory
        self._file = "file " + digest(*table.sheet.header, *(digest(*r.cells) for r in table.rows))
        self._was_read: dict[str, bool] = {}  # By course.
        self._said: Counter[Presence] = Counter()
        self.time_of = cache(self._time_of)

    def _time_of(self, text: str) -> datetime:
        """A date is that date, whatever zone the file's times are in."""
        table = self._table
        if not (moment := table.moment(text)):
            raise ValueError("it has no date")
        if moment.time() == time():
            return datetime.combine(moment.date(), time(), table.options.days.zone)
        return moment.replace(microsecond=0)

    def state(
        self, course: str, student: str, held: datetime, session: str, status: Presence
    ) -> None:
        table, instant, session = self._table, held.timestamp(), session[:LONGEST_ID]
        if instant > table.options.now + DAY_SECONDS:
            table.out.chunk.skipped[_TO_COME] += 1
            return
        item = f"{instant:.0f} {session}"
        before, since = self._memory.shelf(Topic.ATTENDANCE, course).get((student, item), (None, 0))
        if self._has_been_read(course) and before not in (None, status):
            table.note("it was read before, so it does not undo the corrections made since.")
            return
        # A correction is dated just after what it corrects: today's date would move the clock.
        at = datetime.fromtimestamp(since + 1, UTC) if before else held
        head = table.snapshots.state(Topic.ATTENDANCE, course, student, item, status, at)
        own = None if head["time"] == held else held
        table.add(
            Attendance(**head, student=student, status=status, held=own, session=session or None)
        )
        self._said[status] += 1

    def _has_been_read(self, course: str) -> bool:
        if course not in self._was_read:
            known = self._memory.value(Topic.ATTENDANCE, course, "", self._file)
            self._was_read[course] = known is not None
            self._memory.put(Topic.ATTENDANCE, course, "", self._file, "")
        return self._was_read[course]

    def finish(self) -> Chunk:
        if self._said["absent"] and not self._said["present"] + self._said["late"]:
            self._table.note(
                "nobody in it is present. An absence counts only once a register says who came "
                "to that class."
            )
        return self._table.out.take()
