"""A person's place in a course, as a roster gives it."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache

from earlybell.producers.directory import OUTSET
from earlybell.producers.sheets import plain
from earlybell.producers.tables.table import several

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

Attributes = dict[str, str | float | bool | None]


@dataclass
class Member:
    role: str = UNSTATED
    joined: datetime | None = None
    has_left: bool = False
    left: datetime | None = None
    attributes: Attributes = field(default_factory=dict)
    came_as: str | None = None  # The course's id in their row, if that is joined to another.

    @property
    def is_staff(self) -> bool:
        return self.role in (TUTOR, OTHER_STAFF)


@lru_cache(256)
def role_of(text: str) -> str:
    """Of several roles, teaching counts first and studying last."""
    try:
        roles = {_ROLE_OF[plain(name)] for name in several(text)}
    except KeyError:
        raise ValueError(f'the role "{text[:40]}" is not student, tutor or staff') from None
    return max(roles, key=RANK.__getitem__, default=STUDENT)


def merged(one: Member, other: Member) -> Member:
    """Of two rows for one place, the one that lasts longest counts."""
    began = [each.joined for each in (one, other) if each.joined]
    member = max(one, other, key=lambda own: (not own.has_left, own.left or OUTSET, RANK[own.role]))
    member.joined = min(began, default=None)
    member.attributes = one.attributes | other.attributes | member.attributes
    return member
