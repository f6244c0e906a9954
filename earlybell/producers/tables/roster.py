"""Rosters: who studies and who teaches each course, how to reach them, and their other ids."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from email.utils import parseaddr
from functools import lru_cache

from earlybell.errors import EarlybellError
from earlybell.events import Enrolment, Leave, Rejection, Staff, Withdrawal, encoder
from earlybell.log.messages import FILE_SOURCE
from earlybell.producers.directory import OUTSET, ROSTER
from earlybell.producers.ids import LONGEST_ID, course_id, digest, email_in, person_id
from earlybell.producers.memory import Topic
from earlybell.producers.reading import OTHER_COURSE, Chunk, Skip
from earlybell.producers.sheets import plain
from earlybell.producers.snapshots import Snapshots
from earlybell.producers.tables.columns import ATTRIBUTES, OTHER_COURSE_IDS, OTHER_IDS
from earlybell.producers.tables.table import FORGOTTEN, NO, YES, Row, Table, several

MASS_REMOVAL_SHARE, MASS_REMOVAL_STUDENTS = 0.2, 2
STUDENT, TUTOR, OTHER_STAFF = "student", "tutor", "staff"
_ROLES = {
    STUDENT: "student learner pupil studentenrollment",
    TUTOR: "tutor coursetutor teacher editingteacher noneditingteacher instructor lecturer ta "
    "teachingassistant teacherenrollment taenrollment",
    OTHER_STAFF: "staff manager admin administrator coursecreator designer observer guest aide "
    "proctor parent guardian relative counselor principal personaltutor advisor adviser "
    "districtadministrator siteadministrator systemadministrator",
}
_ROLE_OF = {name: role for role, names in _ROLES.items() for name in names.split()}
_PRESENT = {"", "active", "enrolled", "current", "registered", "invited", "completed"}
_GONE = {"withdrawn", "suspended", "inactive", "dropped", "left", "deleted", "unenrolled"}
_YES_OR_NO, _NOT_ENROLLED = YES | NO, NO - {"", "0"}
_parse_address = lru_cache(4096)(parseaddr)  # It is slow, and a tutor has many students.
_IN, _OUT = "in", "out"
_MOST_ROWS_A_PLACE = 4  # On average. A student may have a row for each role, term or section.

Attributes = dict[str, str | float | bool | None]


@dataclass
class Member:
    """A person's place in a course."""

    role: str = STUDENT
    joined: datetime | None = None
    has_left: bool = False
    left: datetime | None = None
    attributes: Attributes = field(default_factory=dict)


@lru_cache(256)
def role_of(text: str) -> str:
    """Of several roles, teaching counts first and studying last."""
    try:
        roles = {_ROLE_OF[plain(name)] for name in several(text)}
    except KeyError:
        raise ValueError(f'the role "{text[:40]}" is not student, tutor or staff') from None
    return TUTOR if TUTOR in roles else OTHER_STAFF if OTHER_STAFF in roles else STUDENT


class Rosters:
    """Gathers all the rosters of a reading, since together they say who is missing."""

    def __init__(self, snapshots: Snapshots) -> None:
        self._snapshots, self._directory = snapshots, snapshots.directory
        self._contacts = snapshots.memory.contacts
        self._ids: defaultdict[str, set[str]] = defaultdict(set)
        self._people: dict[str, tuple[str | None, str | None]] = {}
        self._members: defaultdict[str, dict[str, Member]] = defaultdict(dict)
        self._tutors: defaultdict[str, dict[str, list[str]]] = defaultdict(dict)
        self._personal: defaultdict[str, list[str]] = defaultdict(list)
        self._courseless: set[str] = set()  # In a table of people alone.
        self.unread: set[str] = set()  # In a row that was rejected, so not missing.
        self.full: set[str] = set()

    def person(self, id_: str, name: str, email: str, others: list[str]) -> str:
        address = email_in(email) or email_in(id_)
        person = person_id(id_ or email)
        ids = {person_id(each) for each in (*others, address) if each}
        if any(map(self._snapshots.memory.is_forgotten, ids | {person})):
            raise Skip(FORGOTTEN)
        if not id_ or email_in(id_):
            person = self._directory.student(person)
        self._ids[person] |= ids - {person}
        known = self._people.get(person, (None, None))
        self._people[person] = name[:LONGEST_ID] or known[0], address or known[1]
        return person

    def member(self, course: str, person: str, member: Member) -> None:
        """Of several rows for one place, the one that lasts longest counts."""
        if other := self._members[course].get(person):
            began = [each.joined for each in (member, other) if each.joined]
            member = max(
                member,
                other,
                key=lambda each: (not each.has_left, each.role != STUDENT, each.left or OUTSET),
            )
            member.joined = min(began, default=None)
        self._members[course][person] = member

    def read(self, table: Table) -> Chunk:
        names, taken = table.sheet.names, set(table.fields.values())
        spare = [(at, name) for at, name in enumerate(names) if name and at not in taken]
        ids = [at for at, name in spare if OTHER_IDS.fullmatch(name)]
        course_ids = [at for at, name in spare if OTHER_COURSE_IDS.fullmatch(name)]
        attributes = {
            at: ATTRIBUTES.get(name) or name.removeprefix("attribute")
            for at, name in spare
            if name in ATTRIBUTES or (name.startswith("attribute") and name != "attribute")
        }
        used = {*ids, *course_ids, *attributes}
        if unused := [table.sheet.header[at] for at, _ in spare if at not in used]:
            table.note(f"read as a roster, without the columns {', '.join(unused[:20])}.")
        has_courses = "course" in table.fields or bool(table.options.only_course)
        if not has_courses:
            if not (ids or "personal_tutor" in table.fields):
                raise EarlybellError(f"{table.sheet.name} names no course. Give --course.")
            table.note("it names no course, so it enrols nobody; --course names one.")
        _refuse_repeats(table)

        def read_row(row: Row) -> None:
            name = row["name"] or f"{row['first_name']} {row['last_name']}".strip()
            others = [id_ for at in ids for id_ in several(row[at])]
            person = self.person(row["student"], name, row["email"], others)
            self.unread.add(person)
            self._personal[person] += several(row["personal_tutor"])
            if has_courses:
                course = table.course(row)
                if also := [course_id(id_) for at in course_ids for id_ in several(row[at])]:
                    self._directory.enlist_course(course, also)
                given = {name: row[at] for at, name in list(attributes.items())[:64] if row[at]}
                self._place(table, row, course, person, given)
            else:
                self._courseless.add(person)
            self.unread.discard(person)

        table.each(read_row)
        return table.out.take()

    def _place(
        self, table: Table, row: Row, course: str, person: str, given: dict[str, str]
    ) -> None:
        status, enrolled, withdrawn = plain(row["status"]), row["enrolled"], row["withdrawn"]
        if status not in _PRESENT and status not in _GONE:
            raise ValueError(f'the status "{row["status"][:40]}" is neither active nor withdrawn')
        # Each of these two columns holds a date, or yes or no.
        joined = None if plain(enrolled) in _YES_OR_NO else table.moment(enrolled)
        left = None if plain(withdrawn) in _YES_OR_NO else table.moment(withdrawn, at_end=True)
        has_left = status in _GONE or plain(withdrawn) not in NO or plain(enrolled) in _NOT_ENROLLED
        attributes: Attributes = {name: _attribute(given[name]) for name in sorted(given)}
        member = Member(role_of(row["role"]), joined, has_left, left, attributes)
        if back := table.day(row["leave_end"]):
            if not (away := table.moment(row["leave_start"])):
                raise ValueError("leave needs a leave_start")
            id_ = digest("leave", person, away, back)
            table.add(Leave(id=id_, time=away, course=course, student=person, end=back))
        self.member(course, person, member)
        if row["tutor"] and member.role == STUDENT:
            self._tutors[course][person] = several(row["tutor"])
        if row["title"]:
            self._contacts.titles[course] = row["title"]
        if table.options.full_roster:
            self.full.add(course)

    def finish(self) -> Chunk:
        """The events of all the rosters. Stops, having given none, at a mass removal."""
        chunk, wanted = Chunk(progress=1.0), self._snapshots.options.courses
        if wanted:
            for course in self._members.keys() - set(map(self._directory.course, wanted)):
                chunk.skipped[OTHER_COURSE] += len(self._members.pop(course))
        # Nothing is kept of the others whom a file lists, such as parents.
        places = [place for members in self._members.values() for place in members.items()]
        self._join_ids(chunk, self._courseless.union(person for person, _ in places))
        students = self._courseless.union(id_ for id_, own in places if own.role == STUDENT)
        for course, members in self._members.items():
            if course in self.full:
                members |= {id_: Member(has_left=True) for id_ in self._missing(course, members)}
                self._contacts.full_courses.add(course)
            is_first = not self._snapshots.memory.shelf(Topic.ENROLMENT, course)
            for person, member in members.items():
                if member.role == STUDENT:
                    self._enrol(chunk, course, person, member, is_first)
                    continue
                chunk.events.append(
                    Staff(id=f"staff-{person}", time=OUTSET, course=course, student=person)
                )
                if member.role == TUTOR and not member.has_left:
                    self._contacts.course_tutors[course].add(self._tutor(person))
            self._join_names(course, members)
            self._assign_tutors(course)
        for student in students:
            if any(contact := self._people[student]):
                self._contacts.people[student] = contact
            if tutors := self._personal.get(student):
                self._contacts.personal_tutors[student].update(map(self._tutor, tutors))
        return chunk

    def _join_ids(self, chunk: Chunk, people: set[str]) -> None:
        own = {person: self._ids[person] for person in sorted(people)}
        claims = Counter(id_ for person, ids in own.items() for id_ in (person, *ids))
        for person, ids in own.items():
            shared = {id_ for id_ in ids if claims[id_] > 1}
            for id_ in sorted(shared):
                reason = "the roster gives one id or e-mail address to two people; it joins neither"
                text = encoder.encode({"student": person, "id": id_})
                chunk.rejections.append(Rejection(FILE_SOURCE, "roster", reason, text))
            self._directory.enlist(person, ids - shared)

    def _join_names(self, course: str, members: dict[str, Member]) -> None:
        keys = {
            self._directory.note_name(course, person, ROSTER, name)
            for person, member in members.items()
            if member.role == STUDENT and (name := self._people.get(person, (None,))[0])
        }
        self._directory.join_namesakes(course, keys)

    def _missing(self, course: str, members: dict[str, Member]) -> list[str]:
        memory, known_as = self._snapshots.memory, self._directory.student
        stated = memory.shelf(Topic.ENROLMENT, course)
        enrolled = {id_ for (id_, _), (value, _) in stated.items() if value.startswith(_IN)}
        if not stated and course not in self._snapshots.renewed:
            enrolled = memory.enrolled(course)
        enrolled = set(map(known_as, enrolled))
        missing = sorted(enrolled - set(members) - self.unread)
        most = max(MASS_REMOVAL_STUDENTS, MASS_REMOVAL_SHARE * len(enrolled))
        if len(missing) > most and not self._snapshots.options.allow_mass_removal:
            raise EarlybellError(
                f"The roster lacks {len(missing):,} of the {len(enrolled):,} students of course "
                f"{course}, so nothing was read. If they have all left, give --allow-mass-removal."
            )
        return missing

    def _enrol(
        self, chunk: Chunk, course: str, student: str, member: Member, is_first: bool
    ) -> None:
        snapshots = self._snapshots
        is_new = (student, "") not in snapshots.memory.shelf(Topic.ENROLMENT, course)
        left = member.left
        if member.has_left and is_new and not left:
            left = datetime.fromtimestamp(snapshots.present(course), UTC)
        if is_new or not member.has_left:
            # Whoever a later roster adds is not held to the deadlines before it.
            at = member.joined or (snapshots.outset(course) if is_first or left else None)
            if at and course in snapshots.renewed:  # One who stays on is in the new run too.
                at = max(at, snapshots.outset(course))
            if at and left:
                at = min(at, left - timedelta(seconds=1))
            value = f"{_IN} {digest(sorted(member.attributes.items()))}"
            head = snapshots.state(Topic.ENROLMENT, course, student, "", value, at)
            chunk.events.append(Enrolment(**head, student=student, attributes=member.attributes))
        if member.has_left:
            head = snapshots.state(Topic.ENROLMENT, course, student, "", _OUT, left)
            chunk.events.append(Withdrawal(**head, student=student))

    def _assign_tutors(self, course: str) -> None:
        """A tutor column that differs from row to row gives each tutor their own students only."""
        given = self._tutors[course]
        if len({frozenset(tutors) for tutors in given.values()}) > 1:
            for student, tutors in given.items():
                self._personal[student] += tutors
        elif given:
            self._contacts.course_tutors[course].update(
                map(self._tutor, next(iter(given.values())))
            )

    def _tutor(self, text: str) -> str:
        """A tutor is named by their id in the roster, an address, or "Name <address>"."""
        text = text[:LONGEST_ID]
        name, email = self._people.get(self._directory.student(text), (None, None))
        if "@" in text:
            name, email = _parse_address(text)
            email = email_in(email)
        key = (email or text).lower()
        known = self._contacts.tutors.get(key, (None, None))
        self._contacts.tutors[key] = name or known[0], email
        return key


def _attribute(text: str) -> str | float:
    return float(text) if text.isdecimal() and len(text) < 10 else text[:LONGEST_ID]


def _refuse_repeats(table: Table) -> None:
    """A table of clicks with headings that we do not know must not pass for a roster."""
    places = {(row["student"] or row["email"], row["course"]) for row in table.rows}
    if len(table.rows) > _MOST_ROWS_A_PLACE * len(places):
        raise EarlybellError(
            f"{table.sheet.name} has many rows for each student, so it is not a roster. If it is "
            "activity, name its columns: --columns student=NAME,time=NAME."
        )
