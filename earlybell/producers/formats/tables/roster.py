"""Rosters: who studies and who teaches each course, how to reach them, and their other ids."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import NamedTuple

from earlybell.errors import EarlybellError
from earlybell.events import Leave, Rejection, encoder
from earlybell.log.messages import FILE_SOURCE
from earlybell.producers.chunks import OTHER_COURSE, Chunk, Skip
from earlybell.producers.formats.tables.columns import ATTRIBUTES, OTHER_COURSE_IDS, OTHER_IDS
from earlybell.producers.formats.tables.enrolling import Enrolling
from earlybell.producers.formats.tables.members import (
    MEMBER_FIELDS,
    UNSTATED,
    Member,
    member_in,
    merged,
)
from earlybell.producers.formats.tables.placing import (
    OF_A_PERSON,
    UNIT_FIELDS,
    place_course,
    place_student,
    units_in,
)
from earlybell.producers.formats.tables.table import FORGOTTEN, Row, Table, several, several_people
from earlybell.producers.formats.tables.tutors import Tutors, tutors_in
from earlybell.producers.identity.directory import ROSTER
from earlybell.producers.memory import Contact, Listing, Topic
from earlybell.producers.parsing.ids import LONGEST_ID, course_id, digest, email_in, person_id
from earlybell.producers.snapshots import Snapshots

MASS_REMOVAL_SHARE, MASS_REMOVAL_STUDENTS = 0.2, 2
NOBODY_WITHDRAWN = "Nobody is withdrawn for being missing"
_MOST_ROWS_A_PLACE = 4  # On average. A student may have a row for each role, term or section.
_EXTRA_FIELDS = "leave_end", "course_department", "title"
_PERSON_FIELDS = "student", "name", "first_name", "last_name", "email"

Courses = dict[str, dict[str, Member]]  # The members of each, by their ids.


class Person(NamedTuple):
    """As a row gives them."""

    id: str
    other_ids: set[str]
    name: str
    address: str | None


class Rosters:
    """Gathers all the rosters of a reading, since together they say who is missing."""

    def __init__(self, snapshots: Snapshots) -> None:
        self._snapshots, self._directory = snapshots, snapshots.directory
        self._memory, self._listing = snapshots.memory, snapshots.memory.listing
        self._ids: defaultdict[str, set[str]] = defaultdict(set)
        self._people: dict[str, Contact] = {}
        self._rows: list[tuple[str, str, Member]] = []
        self._tutors = Tutors(self._directory, self._people)
        self._courseless: set[str] = set()  # In a table of people alone.
        self._unread: set[str] = set()  # In a row that was rejected, so not missing.
        self._completed: dict[str, set[str]] = {}
        self.full: set[str] = set()

    def identify(self, id_: str, name: str, email: str, others: list[str]) -> Person:
        address = email_in(email) or email_in(id_)
        person = person_id(id_ or email)
        ids = set(map(person_id, filter(None, (*others, address))))
        if any(map(self._memory.is_forgotten, (person, *ids))):
            raise Skip(FORGOTTEN)
        if not id_ or email_in(id_):
            person = self._directory.listed_as(person)
        return Person(person, ids - {person}, name[:LONGEST_ID], address)

    def person(self, given: Person) -> str:
        """Notes what a row says of someone. Returns their id."""
        id_, other_ids, name, address = given
        self._ids[id_] |= other_ids
        known = self._people.get(id_, (None, None))
        self._people[id_] = name or known[0], address or known[1]
        return id_

    def member(self, course: str, person: str, member: Member) -> None:
        """`course` is the id that the row gives, whatever that is joined to."""
        self._rows.append((course, person, member))

    def department(self, course: str, names: Iterable[str]) -> None:
        """The whole course is in these departments."""
        self._memory.place("department", course, "", names)

    def complete(self, course: str, present: set[str]) -> None:
        """The course has these students and no others. This says nothing of its tutors."""
        self._completed.setdefault(course, set()).update(present)
        self._listing.present[course] |= present

    def doubt(self, reason: str) -> None:
        """Some people may be missing by a fault, so nobody goes for being missing."""
        self._listing.doubts.append(reason)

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
            if not (ids or table.fields.keys() & {"personal_tutor", *UNIT_FIELDS}):
                raise EarlybellError(f"{table.sheet.name} names no course. Give --course.")
            table.note("it names no course, so it enrols nobody; --course names one.")
            if "tutor" in table.fields:
                table.note("with no course, its tutor column is not used.")
        _refuse_repeats(table)
        if not table.rows:
            self.doubt(f"{table.sheet.name} has no rows")

        def person_in(row: Row) -> Person:
            name = row["name"] or f"{row['first_name']} {row['last_name']}".strip()
            others = [id_ for at in ids for id_ in several_people(row[at])]
            return self.identify(row["student"], name, row["email"], others)

        @cache
        def members_of(course: str) -> Callable[[Row], Member]:
            def read(row: Row) -> Member:
                given = {name: row[at] for at, name in list(attributes.items())[:64] if row[at]}
                return member_in(table, row, course, given)

            return table.once_per([*MEMBER_FIELDS, *attributes], read)

        person_of = table.once_per([*_PERSON_FIELDS, *ids], person_in)
        course_of = table.once_per(["course"], lambda row: _written_course(table, row))
        # A row that joins courses changes what the next row's id stands for.
        joined_course_of = table.course if course_ids else table.once_per(["course"], table.course)
        has_extras = not table.fields.keys().isdisjoint(_EXTRA_FIELDS)
        has_tutors, has_advisers = "tutor" in table.fields, "personal_tutor" in table.fields

        def read_row(row: Row) -> None:
            person = self.person(person_of(row))
            course = course_of(row) if has_courses else ""
            if course:
                if course_ids:
                    self._join_courses(
                        course, (id_ for at in course_ids for id_ in several(row[at]))
                    )
                member = members_of(joined_course_of(row))(row)
                if has_extras:
                    self._read_extras(table, row, course, person)
                self.member(course, person, member)
                if has_tutors and not member.is_staff:
                    self._tutors.in_course[course, person] += tutors_in(row["tutor"])
                if table.options.full_roster:
                    self.full.add(course)
            else:
                place_student(self._memory, "", person, units_in(table, row))
                self._courseless.add(person)
            if has_advisers:
                self._tutors.personal[course, person] += tutors_in(row["personal_tutor"])

        self.each(table, read_row, "student", "email")
        return table.out.take()

    def each(self, table: Table, read: Callable[[Row], None], *id_fields: str) -> None:
        """As `table.each`, but whoever a rejected row is about is not missing."""
        self._listing.files.add(table.sheet.name)
        for row in table.each(read):
            self._spare(table, row, next(filter(None, (row[each] for each in id_fields)), ""))

    def _spare(self, table: Table, row: Row, id_: str) -> None:
        is_shifted = "".join(row.cells[len(table.sheet.header) :]).strip()  # By a stray comma.
        for text in map(str.strip, row.cells) if is_shifted else [id_]:
            try:
                self._unread |= {person_id(text)} if text else set()
            except ValueError:
                self.doubt(f"the id on line {row.line} of {table.sheet.name} cannot be read")

    def _join_courses(self, course: str, others: Iterable[str]) -> None:
        if also := list(map(course_id, others)):
            self._directory.enlist_course(course, also)

    def _read_extras(self, table: Table, row: Row, course: str, person: str) -> None:
        if row["leave_end"] and (back := table.day(row["leave_end"])):
            if not (away := table.moment(row["leave_start"])):
                raise ValueError("leave needs a leave_start")
            id_ = digest("leave", person, away, back)
            table.add(Leave(id=id_, time=away, course=course, student=person, end=back))
        if row["course_department"] and self._is_wanted(course):
            place_course(table, row, course, ["course_department"])
        if row["title"]:
            self._memory.contacts.titles[table.course(row)] = row["title"]

    def finish(self) -> Chunk:
        """The events of all the rosters. Stops, having given none, at a mass removal."""
        chunk = Chunk(progress=1.0)
        courses = self._members(chunk)
        # Nothing is kept of the others whom a file lists, such as parents.
        self._join_ids(chunk, self._courseless.union(*courses.values()))
        self._memory.expect(courses)
        listed = {course: members.copy() for course, members in courses.items()}
        others = self._other_rosters() if courses else Listing()
        full = self._whole_courses(chunk, set(courses), others)
        for course, members in courses.items():
            enrolling = Enrolling(self._snapshots, course)
            self._weigh_leavers(course, members, others)
            self._tutors.note_members(course, members)
            if course in full:
                members |= self._missing(course, enrolling.enrolled(), members, others)
            chunk.events += enrolling.events(members)
            self._join_names(course, members)
        self._note_units(listed)
        self._finish_people(chunk, listed)
        return chunk

    def _is_wanted(self, course: str) -> bool:
        wanted = self._snapshots.options.courses
        return not wanted or self._directory.course(course) in map(self._directory.course, wanted)

    def _note_units(self, courses: Courses) -> None:
        """Of staff, only their groups are kept. Being in a unit gives nobody access to it."""
        present = set[str]().union(*self._listing.present.values())
        placed = (
            (course, person, member)
            for course, members in courses.items()
            for person, member in members.items()
            if member.units
        )
        for course, person, member in placed:
            units = member.units
            if units.get("group"):
                self._memory.put(Topic.GROUPED, course, "", "", "")
            if member.is_staff:
                units = {kind: names for kind, names in units.items() if kind == "group"}
            elif member.has_left and person in present:  # It may be their former programme.
                units = {kind: names for kind, names in units.items() if kind not in OF_A_PERSON}
            place_student(self._memory, member.came_as or course, person, units)

    def _members(self, chunk: Chunk) -> Courses:
        """By course, now that every row has had its say on which ids are one course."""
        courses: defaultdict[str, dict[str, Member]] = defaultdict(dict)
        courses.update({course: {} for course in self._completed})
        course_of, is_wanted = cache(self._directory.course), cache(self._is_wanted)
        for written, person, member in self._rows:
            course = course_of(written)
            if not is_wanted(course):
                chunk.skipped[OTHER_COURSE] += 1
                continue
            if written != course:
                member = replace(member, came_as=written)
            (self._listing.left if member.has_left else self._listing.present)[course].add(person)
            if member.role != UNSTATED:
                self._listing.tutoring.with_roles.add(course)
            other = courses[course].get(person)
            courses[course][person] = merged(member, other) if other else member
        return courses

    def _other_rosters(self) -> Listing:
        """Under the ids as they are listed now, since these files may have joined some."""
        read, directory = self._memory.other_rosters(), self._directory
        listing = Listing(tutoring=read.tutoring, doubts=read.doubts)
        for old, new in (read.present, listing.present), (read.left, listing.left):
            for course, people in old.items():
                new[directory.course(course)] |= set(map(directory.student, people))
        return listing

    def _whole_courses(self, chunk: Chunk, courses: set[str], others: Listing) -> set[str]:
        """Those from which whoever is missing has gone."""
        said = self._listing.tutoring
        self._unread = set(map(self._directory.student, self._unread))
        said.unread |= self._unread | set(map(self._tutors.login, self._unread))
        full = set(map(self._directory.course, self.full)) & courses
        if (doubts := self._listing.doubts + others.doubts) and (full or self._completed):
            chunk.notes.append(f"{NOBODY_WITHDRAWN}, as {doubts[0]}.")
            return set()
        said.full |= full
        return full.union(self._completed)

    def _weigh_leavers(self, course: str, members: dict[str, Member], others: Listing) -> None:
        """One who moved between two rosters stays, though the first still says that they left.

        A row that says so for the first time is news, and overrules the rosters read before.
        """
        memory, leavers = self._memory, self._listing.left[course]
        known = memory.shelf(Topic.LEAVER, course)
        for person in members.keys() & leavers.union(id_ for id_, _ in known):
            is_old_news = (person, "") in known
            if person in leavers:
                memory.put(Topic.LEAVER, course, person, "", "")
                if is_old_news and members[person].has_left and person in others.present[course]:
                    del members[person]
            elif is_old_news and person not in others.left[course]:
                memory.drop(Topic.LEAVER, course, person, "")

    def _missing(
        self, course: str, enrolled: set[str], members: dict[str, Member], others: Listing
    ) -> dict[str, Member]:
        listed = self._unread.union(members, self._completed.get(course, ()))
        listed |= others.present[course] | others.tutoring.unread
        missing = sorted(enrolled and enrolled - set(map(self._directory.student, listed)))
        most = max(MASS_REMOVAL_STUDENTS, MASS_REMOVAL_SHARE * len(enrolled))
        if len(missing) > most and not self._snapshots.options.allow_mass_removal:
            raise EarlybellError(
                f"The roster lacks {len(missing):,} of the {len(enrolled):,} students of course "
                f"{course}, so nothing was read. If they have all left, give --allow-mass-removal."
            )
        written = {member.came_as for member in members.values()}
        came_as = written.pop() if len(written) == 1 else None
        return {person: Member(has_left=True, came_as=came_as) for person in missing}

    def _finish_people(self, chunk: Chunk, courses: Courses) -> None:
        studying = {
            course: {person for person, member in members.items() if not member.is_staff}
            for course, members in courses.items()
        }
        for student in self._courseless.union(*studying.values()):
            if any(contact := self._people[student]):
                self._memory.contacts.people[student] = contact
        # From every row, also those of courses that are not wanted.
        staff = {person for _, person, own in self._rows if own.is_staff}
        only_students = self._tutors.tutees().union(person for _, person, _ in self._rows) - staff
        self._tutors.finish(studying | {"": self._courseless}, only_students)
        if former := sorted(self._tutors.former):
            chunk.notes.append(
                f"These tutors have left the course, and get no access: {', '.join(former[:10])}. "
                "If they are back, give them a row with a role."
            )
        if refused := sorted(self._tutors.refused):
            chunk.notes.append(
                f"These ids in a tutor column are students', and give no access: "
                f"{', '.join(refused[:10])}. Name a tutor by e-mail address, or give their role."
            )

    def _join_ids(self, chunk: Chunk, people: set[str]) -> None:
        own = {person: self._ids[person] for person in sorted(people)}
        claims = Counter(chain(own, *own.values()))
        shared = {id_ for id_, count in claims.items() if count > 1}
        for person, ids in own.items():
            for id_ in sorted(ids & shared):
                reason = "the roster gives one id or e-mail address to two people; it joins neither"
                text = encoder.encode({"student": person, "id": id_})
                chunk.rejections.append(Rejection(FILE_SOURCE, "roster", reason, text))
            self._directory.enlist(person, ids - shared)

    def _join_names(self, course: str, members: dict[str, Member]) -> None:
        names = {
            person: name
            for person, member in members.items()
            if not member.is_staff and (name := self._people.get(person, (None,))[0])
        }
        self._directory.join_namesakes(course, self._directory.note_names(course, ROSTER, names))


def _written_course(table: Table, row: Row) -> str:
    if "course" in table.fields:
        return course_id(row["course"])
    return table.options.only_course or table.only_course


def _refuse_repeats(table: Table) -> None:
    """A table of clicks with headings that we do not know must not pass for a roster."""
    places = set()
    for row in table.rows:
        places.add((row["student"] or row["email"], row["course"], row["tutor"], row["group"]))
        if _MOST_ROWS_A_PLACE * len(places) >= len(table.rows):
            return
    if places:
        raise EarlybellError(
            f"{table.sheet.name} has many rows for each student, so it is not a roster. If it is "
            "activity, name its columns: --columns student=NAME,time=NAME."
        )
