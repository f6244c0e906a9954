"""States marks, excusals and course totals, for plain tables and gradebooks alike."""

from datetime import UTC, date, datetime
from functools import cached_property, lru_cache
from typing import Any

from earlybell.events import Assessment, Mark, Total
from earlybell.producers.formats.tables.cells import Amount, Cell, Word, are_shares, bare_numbers
from earlybell.producers.formats.tables.table import Table
from earlybell.producers.formats.translation import share
from earlybell.producers.memory import Shelf, Topic

EXTRA_CREDIT = 1.25  # A mark may be this many times its maximum.
# How the last word on a piece of work is remembered. A score is remembered as the bare number.
_POINTS, _WITHHELD, _UNCONFIRMED, _EXEMPT = "points ", "withheld", "unconfirmed ", "exempt"
_NO_MAXIMUM = (
    "no maximum is known, so the marks are shown raw and compared within the class. Give out_of in "
    "a table of assessments, or --out-of if all have one maximum; in Moodle, export percentages."
)


def given_maximum(table: Table, cells: list[Cell], may_be_shares: bool) -> float | None:
    """The maximum of marks for which no file gives one: --out-of, if they fit it."""
    if not (marks := bare_numbers(cells)):
        return None
    options = table.options
    if options.out_of and max(marks) <= options.out_of * EXTRA_CREDIT:
        options.unused.discard("out_of")
        return options.out_of
    return 1 if may_be_shares and are_shares(marks) else None


def score_of(amount: Amount, most: float | None) -> float | None:
    return share(amount.points, most if amount.most is None else amount.most)


def state_total(
    table: Table,
    course: str,
    student: str,
    total: Cell,
    most: float | None,
    as_of: datetime | None = None,
) -> None:
    score = points = None
    if isinstance(total, Amount) and (score := score_of(total, most)) is None:
        points = total.points
    score = score and round(score, 6)
    head = table.snapshots.state(Topic.TOTAL, course, student, "", f"{score} {points}", as_of=as_of)
    table.add(Total(**head, student=student, score=score, points=points))


@lru_cache(4096)  # Marks repeat.
def _worded(amount: Amount, most: float | None) -> tuple[str, dict[str, Any]]:
    """How a mark is remembered, and the fields of its event."""
    if (score := score_of(amount, most)) is None:
        return f"{_POINTS}{amount.points}", {"points": amount.points}
    return f"{score:.6f}", {"score": round(score, 6)}


class Marking:
    """One assessment's marks."""

    def __init__(self, table: Table, course: str, name: str) -> None:
        self._table, self.course, self.name = table, course, name
        self._memory = table.directory.memory
        self.most: float | None = None
        self.has_numbers = self._is_pass_or_fail = False
        self.is_latest = False  # Whether a changed mark holds even if its date is earlier.

    def survey(self, cells: list[Cell], title: str, may_be_shares: bool) -> None:
        """Finds, from the whole class's cells, what kind of marks these are."""
        self.has_numbers = any(isinstance(cell, Amount) for cell in cells)
        self._is_pass_or_fail = not self.has_numbers and Word.OTHER not in cells
        if self.most is not None:
            return
        if most := self._table.options.maxima.get(self.name):
            if (best := max(bare_numbers(cells), default=0)) <= most * EXTRA_CREDIT:
                return self.learn_maximum(most)
            self._table.note_about(title, f"it cannot be out of {most:g}, as it has a {best:g}.")
        known = self._memory.value(Topic.OUT_OF, self.course, "", self.name)
        self.most = float(known) if known else given_maximum(self._table, cells, may_be_shares)
        if self.most is None and bare_numbers(cells):
            self._table.note_about(title, _NO_MAXIMUM)

    def learn_maximum(self, most: float) -> None:
        """Raw marks that came earlier become scores, and keep their dates."""
        self.most, memory = most, self._memory
        if most <= 0 or memory.value(Topic.OUT_OF, self.course, "", self.name) == str(most):
            return
        memory.put(Topic.OUT_OF, self.course, "", self.name, str(most))
        name, marks = self.name, memory.shelf(Topic.MARK, self.course)
        for student in [student for student, own in marks if own == name]:
            value, since = marks[student, name]
            if value.startswith(_POINTS):
                amount = Amount(float(value.removeprefix(_POINTS)))
                said, fields = self._wording(amount)
                just_after = datetime.fromtimestamp(since + 0.002, UTC)
                head = self._table.snapshots.state(
                    Topic.MARK, self.course, student, name, said, just_after
                )
                self._table.add(Mark(**head, student=student, assessment=name, **fields))

    def state(
        self, student: str, cell: Cell, as_of: datetime | None = None, is_unconfirmed: bool = False
    ) -> None:
        if self._is_pass_or_fail and cell in (Word.PASSED, Word.FAILED):
            cell = Amount(cell is Word.PASSED, 1)
        if isinstance(cell, Amount):
            said, fields = self._wording(cell)
            if is_unconfirmed and said != self._last_word(student):
                said, fields = _UNCONFIRMED + said, fields | {"unconfirmed": True}
            self._mark(student, said, as_of, fields)
        elif cell is Word.EXCUSED:
            self._exempt(student, True)
            self.take_back(student, as_of)
        elif cell is Word.MISSED:
            self.take_back(student, as_of)
        elif cell is Word.AWAITED or (cell is not Word.BLANK and not self._has_number(student)):
            # A letter shows that the work was done, but not how well.
            self.withhold(student, as_of)

    def withhold(self, student: str, as_of: datetime | None) -> None:
        self._mark(student, _WITHHELD, as_of, {"withheld": True})

    def take_back(self, student: str, as_of: datetime | None) -> None:
        if self._has_number(student):
            self.withhold(student, as_of)

    def take_back_if_newer(self, student: str, as_of: datetime | None) -> None:
        """A mark that a later gradebook has lost was cleared or hidden."""
        held = self._memory.shelf(Topic.MARK, self.course).get((student, self.name))
        if (
            held
            and (dated := as_of or self._table.options.as_of)
            and dated.timestamp() > held[1] + 1
        ):
            self.take_back(student, as_of)

    def end_excusal(self, student: str) -> None:
        """Only one that a cell of marks gave. A table of extensions has its own say."""
        if (held := self._dues.get((student, self.name))) and held[0] == _EXEMPT:
            self._exempt(student, False)

    def is_known(self, student: str, cell: Cell) -> bool:
        return isinstance(cell, Amount) and self._wording(cell)[0] == self._last_word(student)

    def _wording(self, amount: Amount) -> tuple[str, dict[str, Any]]:
        return _worded(amount, self.most)

    def _last_word(self, student: str) -> str | None:
        return self._memory.value(Topic.MARK, self.course, student, self.name)

    def _has_number(self, student: str) -> bool:
        return self._last_word(student) not in (None, _WITHHELD)

    def _mark(
        self, student: str, said: str, as_of: datetime | None, fields: dict[str, Any]
    ) -> None:
        table = self._table
        dates = (as_of, None) if self.is_latest else (None, as_of)
        head = table.snapshots.state(Topic.MARK, self.course, student, self.name, said, *dates)
        if not as_of and self._undated:
            table.note(self._undated)
        table.add(Mark(**head, student=student, assessment=self.name, **fields))

    @cached_property
    def _dues(self) -> Shelf:
        return self._memory.shelf(Topic.DUE, self.course)

    @cached_property
    def _undated(self) -> str | None:
        if self._table.options.as_of:
            return None
        days, present = self._table.options.days, self._table.snapshots.present(self.course)
        day = date.fromordinal(days.of(present))
        return f"its marks have no dates, so new ones are dated {day}; --as-of changes that."

    def _exempt(self, student: str, is_exempt: bool) -> None:
        snapshots, said = self._table.snapshots, _EXEMPT if is_exempt else f"not {_EXEMPT}"
        since = snapshots.outset(self.course)
        head = snapshots.state(Topic.DUE, self.course, student, self.name, said, since)
        self._table.add(Assessment(**head, assessment=self.name, student=student, exempt=is_exempt))
