"""Who each row of a gradebook is. Most have no id of the log's, so rows join by e-mail or name."""

from collections import Counter, defaultdict
from datetime import datetime

from earlybell.errors import EarlybellError
from earlybell.events import Staff
from earlybell.producers.chunks import Sighting, Skip
from earlybell.producers.formats.gradebooks.layout import Format, Grid
from earlybell.producers.formats.tables.columns import OTHER_IDS
from earlybell.producers.formats.tables.members import LEFT
from earlybell.producers.formats.tables.table import NO, YES, Row, Table
from earlybell.producers.identity.directory import GRADEBOOK, NAMED_ONLY, OUTSET, name_key
from earlybell.producers.identity.moodle_people import claim, identify
from earlybell.producers.parsing.ids import LONGEST_ID, canvas_id, email_in, person_id
from earlybell.producers.parsing.sheets import plain

_SUSPENDED = ("suspended", "gesperrt", "suspendu", "suspendido", "sospeso", "suspenso", "geschorst")
_NAMES = ("name", "first_name", "last_name")
_MOODLE_PROFILE = ("first_name", "last_name", "id_number", "institution", "department", "email")


class People:
    def __init__(self, table: Table, grid: Grid, format_: Format, marks_at: set[int]) -> None:
        self._table, self._directory, self._format = table, table.directory, format_
        names, fields = grid.names, table.fields
        free = {name: at for at, name in reversed(list(enumerate(names))) if at not in marks_at}
        for field in [field for field, at in fields.items() if at in marks_at]:
            if field in (*_NAMES, "student", "email", "passed"):
                del fields[field]
        self._feed_at = free.get(format_.feed_id) if format_.feed_id else None
        if format_.feed_id and "student" in free:
            fields["name"] = free["student"]
        self._ids_at = [free[name] for name in format_.ids if name in free]
        if format_.has_kinds:
            self._place_by_layout(grid, min(marks_at, default=0))
        is_named = "student" in table.options.columns
        has_student = "student" in fields and fields["student"] != fields.get("name")
        if has_student and (is_named or (format_.has_short_ids and not self._ids_at)):
            self._ids_at.insert(0, fields["student"])
        if format_.is_plain:
            self._ids_at += [at for name, at in free.items() if OTHER_IDS.fullmatch(name)]
        self._has_short_ids = format_.has_short_ids or is_named
        self._suspended_at = next((free[name] for name in _SUSPENDED if name in free), None)
        self._available_at = free.get("availability")
        self._login_at = None if format_.has_short_ids else free.get("username")
        self._sis_at = free.get("sisuserid")
        self.places = sorted(
            {*self._ids_at, *(fields[name] for name in (*_NAMES, "email") if name in fields)}
            | ({self._feed_at} if self._feed_at is not None else set())
        )
        if not self.places:
            raise EarlybellError(
                f"{table.sheet.name} is a gradebook with no column of ids, names or e-mail "
                "addresses that earlybell knows. Name one, as in --columns student=NAME."
            )

    def _place_by_layout(self, grid: Grid, first_mark: int) -> None:
        """Moodle's profile columns, where their headings are in a language that we do not know."""
        fields = self._table.fields
        for at in range(first_mark):
            if (cells := grid.cells(at)) and all(map(email_in, cells)):
                fields.setdefault("email", at)
        if not fields.keys() & _NAMES and first_mark > 1 and fields.get("email", 2) > 1:
            fields["first_name"], fields["last_name"] = 0, 1
        if not self._ids_at and fields.get("email") == _MOODLE_PROFILE.index("email"):
            numbers = grid.cells(at := _MOODLE_PROFILE.index("id_number"))
            if len(set(numbers)) == len(numbers):
                self._ids_at.append(at)

    def identify(self, course: str, rows: list[Row], dated: datetime) -> dict[int, str]:
        """The student on each line. Other rows are set aside, with the reason."""
        table, directory = self._table, self._directory
        claims = Counter(id_ for ids in set(map(self._every_id, rows)) for id_ in ids)
        # A teacher's own sheet may be of part of the class, so its date proves nobody's absence.
        listed_at = None if self._format.is_plain else dated
        own: dict[int, tuple[str, str]] = {}  # By line: the row's id, and its name's key.

        def meet(row: Row) -> None:
            if self._is_preview(row):
                id_ = self._feed_id(row) or person_id(next(iter(self._written_ids(row)), "test"))
                table.add(Staff(id=f"staff-{id_}", time=OUTSET, course=course, student=id_))
                raise Skip("of the Test Student")
            own[row.line] = self._sight(course, row, claims, listed_at)

        table.rows = rows
        table.each(meet)
        directory.join_namesakes(course, {key for _, key in own.values()})
        counts = Counter(directory.student(id_) for id_, _ in own.values())
        students: dict[int, str] = {}
        cells_of: defaultdict[str, list[list[str]]] = defaultdict(list)
        table.rows = [row for row in rows if row.line in own]
        for row in table.rows:
            cells_of[own[row.line][0]].append(row.cells)

        def settle(row: Row) -> None:
            id_, key = own[row.line]
            student, name = table.known_as(id_), self._name(row)
            if student in directory.unjoined(course, key):
                raise ValueError(
                    f"more than one person is named {name}: a roster with their e-mail "
                    "addresses and the log's ids tells them apart"
                )
            if counts[student] > 1 and not _are_copies(cells_of[id_], id_, counts[student]):
                raise ValueError(f"more than one row is of {name or id_}, and they differ")
            if key or row["email"]:
                directory.memory.contacts.sighted[student] = name or None, email_in(row["email"])
            students[row.line] = student

        table.each(settle)
        return students

    def has_left(self, row: Row) -> bool:
        if self._suspended_at is not None and plain(row[self._suspended_at]) in YES:
            return True
        if self._available_at is not None and plain(row[self._available_at]) in NO - {""}:
            return True
        return self._format.is_plain and plain(row["status"]) in LEFT

    def _sight(
        self, course: str, row: Row, claims: Counter[str], at: datetime | None
    ) -> tuple[str, str]:
        directory, name = self._directory, self._name(row)
        written = self._written_ids(row)
        if id_ := self._feed_id(row):
            email = next(filter(None, map(email_in, written)), None)
            others = tuple(map(person_id, written))
            self._table.out.chunk.sightings.add(Sighting(course, id_, name or None, email, others))
            return id_, ""
        # An id that two people share, such as a parent's address, joins neither.
        given = self._every_id(row)
        unshared = [text for text in given if claims[text] == 1] or given[:1]
        if not self._has_short_ids:
            login = "" if self._login_at is None else row[self._login_at]
            number = next((text for text in written if text != login), "")
            email, number, login = (
                text if text in unshared else "" for text in (row["email"].lower(), number, login)
            )
            return identify(directory, course, GRADEBOOK, name, email, number, login, at)
        if not unshared:
            return identify(directory, course, GRADEBOOK, name, "", "", "", at)
        ids = [person_id(text) for text in unshared]
        return claim(directory, course, GRADEBOOK, name, ids, ids, at)

    def _every_id(self, row: Row) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, [*self._written_ids(row), row["email"].lower()])))

    def _written_ids(self, row: Row) -> list[str]:
        ids = (row[at].removeprefix(self._format.id_prefix).strip() for at in self._ids_at)
        return list(dict.fromkeys(filter(None, ids)))

    def _feed_id(self, row: Row) -> str | None:
        if self._feed_at is None or not row[self._feed_at]:
            return None
        return person_id(canvas_id(row[self._feed_at]), self._table.options.prefix)

    def _name(self, row: Row) -> str:
        name = f"{row['first_name']} {row['last_name']}".strip() or row["name"]
        if not name and " " in row["student"]:
            name = row["student"]
        if self._format.feed_id:
            last, _, first = name.partition(",")
            name = f"{first.strip()} {last}".strip()
        return name[:LONGEST_ID]

    def _is_preview(self, row: Row) -> bool:
        """The account through which a teacher sees the course as a student does."""
        if self._format.feed_id and name_key(self._name(row)) == "student test":
            return self._sis_at is None or not row[self._sis_at]
        return any(id_.lower().endswith("_previewuser") for id_ in self._written_ids(row))


def _are_copies(same: list[list[str]], id_: str, count: int) -> bool:
    """Whether a student's rows are one row, pasted more than once."""
    return len(same) == count and not id_.startswith(NAMED_ONLY) and same.count(same[0]) == count
