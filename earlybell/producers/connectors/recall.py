"""What a connector has said of each course before, and who its people already are."""

import re
from collections.abc import Iterable
from datetime import date
from functools import cached_property

from earlybell.days import Days
from earlybell.producers.connectors.records import Cell, Contents, Course, Known, Person
from earlybell.producers.formats.tables.members import STUDENT
from earlybell.producers.identity.directory import Directory
from earlybell.producers.memory import Memory, Topic
from earlybell.producers.parsing.ids import email_in, person_id

# The items of `Topic.SYNCED`. All but the first are followed by an assessment.
_ROLE, _WORK, _OWN_DATE, _ASKED = "role", "work ", "own date ", "asked "


class Recall:
    """Takes and gives the platform's own ids."""

    def __init__(self, memory: Memory, prefix: str, days: Days, now: float) -> None:
        self.memory, self.prefix, self._days = memory, prefix, days
        self._directory = Directory(memory, now)
        self._is_account = re.compile(rf"{re.escape(prefix)}\d+").fullmatch

    def known(self, course: Course) -> Known:
        """A course that begins a new run keeps only its staff."""
        roles = {person: role for (person, _), role in self._held(course, _ROLE).items()}
        if self._begins_run(course):
            return Known({person: role for person, role in roles.items() if role != STUDENT}, {})
        asked = self._held(course, _ASKED)
        return Known(roles, {cell: float(due) if due else None for cell, due in asked.items()})

    def deleted_work(self, course: Course, contents: Contents) -> list[str]:
        present = {work.id for work in contents.work}
        return sorted(work for _, work in self._held(course, _WORK) if work not in present)

    def lapsed_dates(self, course: Course, contents: Contents) -> list[Cell]:
        """Own dates that the platform once gave a present student, and gives no more."""
        present = {person.id for person in contents.people if not person.has_left}
        lapsed = self._held(course, _OWN_DATE).keys() - contents.own_dates.keys()
        return sorted(cell for cell in lapsed if cell[0] in present)

    def note(self, course: Course, contents: Contents) -> None:
        roles = self.known(course).roles
        roles = {
            **roles,
            **{each.id: each.role if each.is_listed else "" for each in contents.people},
        }
        self._keep(course, _ROLE, {(person, ""): role for person, role in roles.items() if role})
        self._keep(course, _WORK, {("", work.id): "" for work in contents.work})
        away = {person.id for person in contents.people if person.has_left}
        kept = [cell for cell in self._held(course, _OWN_DATE) if cell[0] in away]
        self._keep(course, _OWN_DATE, dict.fromkeys([*kept, *contents.own_dates], ""))
        self._keep(course, _ASKED, {cell: str(due or "") for cell, due in contents.asked.items()})

    def listed_ids(self, course: Course, people: Iterable[Person]) -> dict[str, str]:
        """The id to list each under: the one that another roster has given them, if any has."""
        directory, people = self._directory, list(people)
        accounts = {self.prefix + person.id for person in people}
        on_roster = self.memory.shelf(Topic.ENROLMENT, self._name(course))
        found = {}
        for person in people:
            own, address = self.prefix + person.id, email_in(person.email)
            found[person.id] = directory.student(own) if directory.is_rostered(own) else own
            if address and not directory.is_rostered(own):
                holder = directory.listed_as(person_id(address))
                # Two accounts may share an address, and are still two people.
                is_account = self._is_account(holder) and (holder, "") not in on_roster
                is_taken = is_account or holder in accounts or holder in self._with_account
                if directory.is_rostered(holder) and not is_taken:
                    found[person.id] = holder
                    self._with_account[holder] = own
                elif self._with_account.get(holder) == own:
                    found[person.id] = holder
        return found

    @cached_property
    def _with_account(self) -> dict[str, str]:
        """Those listed under another id whose account on this platform is known."""
        listed = self.memory.shelf(Topic.LISTED).items()
        return {
            name: id_ for (id_, _), (name, _) in listed if id_ != name and self._is_account(id_)
        }

    def _begins_run(self, course: Course) -> bool:
        _, end, *_ = (self.memory.value(Topic.DATES, self._name(course)) or "/").split("/")
        if not (end and course.start):
            return False
        return self._days.of(course.start) > date.fromisoformat(end).toordinal()

    def _name(self, course: Course) -> str:
        return self._directory.course(self.prefix + course.id)

    def _held(self, course: Course, kind: str) -> dict[Cell, str]:
        shelf = self.memory.shelf(Topic.SYNCED, self._name(course))
        lead = self._lead(course, kind)
        return {
            (person.removeprefix(self.prefix), item.removeprefix(lead)): value
            for (person, item), (value, _) in shelf.items()
            if item.startswith(lead)
        }

    def _keep(self, course: Course, kind: str, values: dict[Cell, str]) -> None:
        place, lead = (Topic.SYNCED, self._name(course)), self._lead(course, kind)
        for person, item in self._held(course, kind).keys() - values.keys():
            self.memory.drop(*place, person and self.prefix + person, lead + item)
        for (person, item), value in values.items():
            self.memory.put(*place, person and self.prefix + person, lead + item, value)

    def _lead(self, course: Course, kind: str) -> str:
        """Several of a platform's courses may be joined into one of ours."""
        return f"{self.prefix}{course.id} {kind}"
