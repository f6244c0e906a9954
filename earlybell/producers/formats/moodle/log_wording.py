"""What a row of Moodle's log report says, from its description or else its event's name."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from earlybell.producers.formats.meanings import Meaning, Meanings
from earlybell.producers.formats.moodle.names import ABOUT_ANOTHER
from earlybell.producers.formats.translation import UNKNOWN
from earlybell.producers.parsing.ids import digest

_ID = r" (?:with )?(?:the )?id(?: of)? ['\"]?(-?\d{1,20})(?!\w)"
USER, COURSE, MODULE = (re.compile(word + _ID) for word in ("ser", "course", "module"))
_ROLE, _GROUP = re.compile("role" + _ID), re.compile("group" + _ID)
_VIEWED_MODULE = re.compile(r"viewed the '(\w+)' activity")
_MASK = re.compile(r"(?<=id )'[^']+'|(?<=id of )'[^']+'")


class Change(Enum):
    """What a row tells of a person's place in the course, whether or not it is an event."""

    ROLE_GIVEN = auto()
    ROLE_TAKEN = auto()
    ENROLMENT_UPDATED = auto()
    EXTENSION = auto()
    JOINED_GROUP = auto()
    LEFT_GROUP = auto()
    GROUP_DRAFT = auto()


# The words that show each, and what finds its role's or group's id.
_CHANGES = (
    (Change.ROLE_GIVEN, " assigned the role", _ROLE),
    (Change.ROLE_TAKEN, " unassigned the role", _ROLE),
    (Change.ENROLMENT_UPDATED, "updated the enrolment for", None),
    (Change.EXTENSION, "has granted an extension", None),
    (Change.JOINED_GROUP, "' to the group with", _GROUP),
    (Change.LEFT_GROUP, "' from the group with", _GROUP),
    (Change.GROUP_DRAFT, "' for the group with", _GROUP),
)


@dataclass(frozen=True, slots=True, eq=False)
class Kind:
    """What rows have in common whose descriptions differ only in their digits."""

    key: str
    meaning: Meaning
    is_about_another: bool
    names_course: bool
    names_module: bool
    has_description: bool
    change: Change | None
    detail: re.Pattern[str] | None


def kind_of(meanings: Meanings, words: bytes, component: str, event: str) -> Kind:
    written = " ".join(words.decode().lower().split())
    wording, component, event = _MASK.sub("''", written), component.strip(), event.strip()
    viewed = _VIEWED_MODULE.search(wording)
    module = viewed and viewed[1].replace("hpactivity", "h5pactivity")
    meaning = (
        (meanings.of("moodle", f"mod_{module} course_module_viewed") if module else None)
        or meanings.of("moodle_report", wording)
        or meanings.of("moodle_report", f"event name: {event}")
        or meanings.of("moodle_report", f"component: {component}")
        or meanings.of("moodle_report", f"otherwise: {wording or event}")
        or Meaning(skip=f"{UNKNOWN} moodle_report {component[:40]}: {event[:80]}")
    )
    change, detail = next(
        ((change, detail) for change, sign, detail in _CHANGES if sign in wording), (None, None)
    )
    if not wording and event.lower() == "user enrolment updated":
        change = Change.ENROLMENT_UPDATED
    return Kind(
        digest(written) if written else digest(component, event),
        meaning,
        bool(meaning.facts & ABOUT_ANOTHER) or change not in (None, Change.GROUP_DRAFT),
        "course with" in wording or "course id" in wording,
        "module" in wording,
        bool(wording),
        change,
        detail,
    )
