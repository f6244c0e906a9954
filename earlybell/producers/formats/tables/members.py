"""A person's place in a course, as a roster gives it."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property, lru_cache

from earlybell.events import OPEN_ENDED_YEAR
from earlybell.producers.formats.tables.placing import UNIT_FIELDS, Units, has_only_groups, units_in
from earlybell.producers.formats.tables.table import NO, YES, Row, Table, several
from earlybell.producers.identity.directory import OUTSET
from earlybell.producers.parsing.ids import LONGEST_ID, digest
from earlybell.producers.parsing.sheets import plain

STUDENT, TUTOR, OTHER_STAFF = "student", "tutor", "staff"
UNSTATED = ""  # On a roster that gives no role, and so taken for a student.
_ROLES = {
    STUDENT: "student learner pupil studentenrollment",
    TUTOR: "tutor coursetutor teacher editingteacher noneditingteacher instructor lecturer ta "
    "teachingassistant teacherenrollment taenrollment",
    OTHER_STAFF: "staff manager admin administrator coursecreator designer observer guest aide "
    "proctor parent guardian relative counselor principal personaltutor advisor adviser "
    "districtadministrator siteadministrator systemadministrator designerenrollment "
    "observerenrollment studentviewenrollment teststudent grader",
}
_ROLE_OF = {name: role for role, names in _ROLES.items() for name in names.split()}
# Of several roles, the last of these counts.
RANK = {role: at for at, role in enumerate((UNSTATED, STUDENT, OTHER_STAFF, TUTOR))}
_PRESENT = {"", "active", "enrolled", "current", "registered", "invited", "completed"}
LEFT = {
    *("withdrawn", "withdrew", "w", "wd", "suspended", "inactive", "dropped", "dropout", "left"),
    *("deleted", "unenrolled", "notcurrent", "expired", "cancelled", "canceled", "transferred"),
}
_YES_OR_NO, _NOT_ENROLLED = YES | NO, NO - {"", "0"}
_WITH_THE_COURSE = timedelta(days=7)  # An enrolment that ends this near its end is no withdrawal.

MEMBER_FIELDS = (
    "role",
    "status",
    "enrolled",
    "withdrawn",
    "start",
    "end",
    "only_groups",
    *UNIT_FIELDS,
)

Attributes = dict[str, str | float | bool | None]


@dataclass(frozen=True)
class Member:
    """Rows that say the same share one."""

    role: str = UNSTATED
    joined: datetime | None = None
    has_left: bool = False
    left: datetime | None = None
    attributes: Attributes = field(default_factory=dict)
    came_as: str | None = None  # The course's id in their row, if that is joined to another.
    # The names of their units, by kind. A kind that is absent stays as it was.
    units: Units = field(default_factory=dict)
    only_groups: bool = False  # A tutor who has their groups, if any, and not the whole course.

    @cached_property
    def is_staff(self) -> bool:
        return self.role in (TUTOR, OTHER_STAFF)

    @cached_property
    def attributes_digest(self) -> str:
        return digest(sorted(self.attributes.items()))


@lru_cache(256)
def role_of(text: str) -> str:
    """Of several roles, teaching counts first and studying last."""
    try:
        roles = {_ROLE_OF[plain(name)] for name in several(text)}
    except KeyError:
        raise ValueError(f'the role "{text[:40]}" is not student, tutor or staff') from None
    return max(roles, key=RANK.__getitem__, default=STUDENT)


def member_in(table: Table, row: Row, course: str, given: dict[str, str]) -> Member:
    """From the row's `MEMBER_FIELDS`. `given` is its attributes, as text."""
    status, enrolled, withdrawn = plain(row["status"]), row["enrolled"], row["withdrawn"]
    if status not in _PRESENT and status not in LEFT:
        raise ValueError(f'the status "{row["status"][:40]}" is neither active nor withdrawn')
    # Each of these two columns holds a date, or yes or no.
    joined = table.moment(row["start"] if plain(enrolled) in _YES_OR_NO else enrolled)
    left = None if plain(withdrawn) in _YES_OR_NO else table.moment(withdrawn, at_end=True)
    is_gone = status in LEFT or plain(withdrawn) in YES or plain(enrolled) in _NOT_ENROLLED
    left = _unless_open_ended(left) or _early_end(table, row, course, is_gone)
    attributes: Attributes = {key: _attribute(given[key]) for key in sorted(given)}
    role = role_of(row["role"]) if row["role"] else UNSTATED
    units, is_held = units_in(table, row), role == TUTOR and has_only_groups(table, row)
    return Member(role, joined, is_gone or bool(left), left, attributes, None, units, is_held)


def merged(one: Member, other: Member) -> Member:
    """Of two rows for one place, the one that lasts longest counts."""
    began = [each.joined for each in (one, other) if each.joined]
    member = max(one, other, key=lambda own: (not own.has_left, own.left or OUTSET, RANK[own.role]))
    attributes = one.attributes | other.attributes | member.attributes
    # A row for a group that they have left, or for another role, adds no group.
    alike = [
        each
        for each in (one, other)
        if each.has_left == member.has_left and (each.role == member.role or not member.is_staff)
    ]
    units = {
        kind: tuple({name for each in alike for name in each.units.get(kind, ())})
        for kind in {*one.units, *other.units}
    }
    return replace(
        member,
        joined=min(began, default=None),
        attributes=attributes,
        units=units,
        only_groups=all(each.only_groups for each in alike),
    )


def _early_end(table: Table, row: Row, course: str, is_gone: bool) -> datetime | None:
    """The end of an enrolment, if that is a withdrawal and not the end of term."""
    if not (end := _unless_open_ended(table.moment(row["end"], at_end=True))):
        return None
    _, course_ends = table.snapshots.dates(course)
    if is_gone:
        return end if end.timestamp() < table.snapshots.present(course) else None
    return end if course_ends and end.date() < course_ends - _WITH_THE_COURSE else None


def _unless_open_ended(end: datetime | None) -> datetime | None:
    return end if end and end.year < OPEN_ENDED_YEAR else None


def _attribute(text: str) -> str | float:
    return float(text) if text.isdecimal() and len(text) < 10 else text[:LONGEST_ID]
