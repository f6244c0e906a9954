"""Finds one person in the store: their ids, and the rows and courses that hold them."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import quote

from sqlalchemy import Connection, Table, func, select

from earlybell.producers.parsing.ids import person_id
from earlybell.store.intake import privacy as intake_privacy
from earlybell.store.intake.rejections import KeptAside, kept_aside
from earlybell.store.people.other_ids import student_ids
from earlybell.store.people.scope import Condition
from earlybell.store.schema.core import cases, held_events
from earlybell.store.schema.lti import lti_members
from earlybell.store.schema.people import grant_origins, people, personal_tutors, student_tutors
from earlybell.store.schema.referrals import opened_by_tutors, referral_news, referrals
from earlybell.store.schema.site import attempts, handling, notices, steps, viewings
from earlybell.store.schema.structure import placements
from earlybell.store.state.checkpoints import Checkpoints
from earlybell.streams.core.history.history import stored_students
from earlybell.uploaded import MARK, is_uploaded

SHORTEST_TELLING_ID = 5
_PERSON_FIELD = (
    r"""(?:student|user|learner|actor|name|login|id ?number|(?-i:ID))[a-z _]{0,12}["':=\\ ]{1,8}"""
)
BY_STUDENT = (
    *(people, placements, lti_members, personal_tutors, student_tutors, grant_origins),
    *(steps, viewings, held_events),
)
BY_ALERT = handling, attempts, notices, referrals, referral_news, opened_by_tutors


@dataclass(frozen=True)
class Person:
    ids: frozenset[str]
    emails: frozenset[str]
    names: frozenset[str]

    def rows_in(self, table: Table) -> Condition:
        if "student" in table.c:
            return table.c.student.in_(self.ids | self.emails)
        return table.c.alert.in_(select(cases.c.id).where(self.rows_in(cases)))

    def courses(self, checkpoints: Checkpoints) -> list[str]:
        """Those whose state names them, in this run or an earlier one."""
        return [
            name
            for name, stored in checkpoints.without_clicks(checkpoints.course_names())
            if not self.ids.isdisjoint(stored_students(stored.facts))
        ]

    def rejected_input(self, connection: Connection) -> list[KeptAside]:
        numbers = {id_ for id_ in self.ids if id_.isdecimal() and len(id_) < SHORTEST_TELLING_ID}
        named, plainly = (
            mention_of(self.ids - numbers | self.emails | self.names),
            self.plain_mention(),
        )
        if numbers:  # A bare 12 is more likely a date or a mark, and the line another student's.
            as_id = rf"{_PERSON_FIELD}(?:{'|'.join(numbers)})(?![\w.:-])"
            named = re.compile(f"{named.pattern}|{as_id}", re.IGNORECASE)
        return [
            kept
            for kept in kept_aside(connection)
            if named.search(kept.text.decode(errors="replace"))
            or plainly.search(f"{kept.place} {kept.reason}")
        ]

    def plain_mention(self) -> re.Pattern[str]:
        """For prose, where "12" is more likely a date or a line than a student."""
        return mention_of(
            self.emails | {id_ for id_ in self.ids if len(id_) >= SHORTEST_TELLING_ID}
        )


def find_person(connection: Connection, student: str) -> Person:
    ids = {student}
    with suppress(ValueError):
        ids.add(person_id(student))  # As the readers would have written it.
    ids = _with_every_id(connection, ids)
    ids = _with_every_id(connection, ids | _uploaded_copies(connection, ids, student))
    contacts = connection.execute(select(people).where(people.c.student.in_(ids))).all()
    return Person(
        frozenset(ids),
        frozenset(each.email for each in contacts if each.email),
        frozenset(each.name for each in contacts if each.name),
    )


def _with_every_id(connection: Connection, ids: set[str]) -> set[str]:
    while True:
        found = {other for id_ in ids for other in student_ids(connection, id_)}
        if (found := intake_privacy.every_id(connection, found) - {""}) == ids:
            return ids
        ids = found


def _uploaded_copies(connection: Connection, ids: set[str], typed: str) -> set[str]:
    """Those who have their address in tutors' uploads. An upload's word leads to nobody else."""
    address, own = func.lower(people.c.email), people.c.student
    theirs = select(address).where(own.in_([id_ for id_ in ids if not is_uploaded(id_)]))
    addresses = {typed.lower(), *filter(None, connection.scalars(theirs))}
    copies = select(own).where(own.startswith(MARK), address.in_(addresses))
    return set(filter(is_uploaded, connection.scalars(copies)))


def mention_of(words: frozenset[str]) -> re.Pattern[str]:
    """Any of the words, as plain text, JSON or a URL writes it, but not as part of a longer one."""
    escaped = {
        json.dumps(word, ensure_ascii=only)[1:-1] for word in words for only in (True, False)
    }
    forms = {
        *words,
        *escaped,
        *(form.replace("/", "\\/") for form in escaped),
        *(quote(word, safe="") for word in words),
    }
    choices = "|".join(map(re.escape, sorted(forms, key=len, reverse=True))) or "(?!)"
    return re.compile(rf"(?<![^\W_])(?:{choices})(?![^\W_])", re.IGNORECASE)
