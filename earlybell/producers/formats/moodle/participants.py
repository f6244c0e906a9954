"""Moodle's participants download: everyone who is enrolled, with no user id, role or status."""

import re
from datetime import UTC, datetime

from earlybell.events import Enrolment
from earlybell.producers.chunks import Chunk
from earlybell.producers.formats.tables.placing import place_from_download
from earlybell.producers.formats.tables.roster import Rosters
from earlybell.producers.formats.tables.table import Row, Table
from earlybell.producers.identity.directory import PARTICIPANTS, STAFF_IN_LOG
from earlybell.producers.identity.moodle_groups import BETWEEN_NAMES, Groups
from earlybell.producers.identity.moodle_people import ID_NUMBER_HEADINGS, identify
from earlybell.producers.memory import Topic
from earlybell.producers.parsing.ids import LONGEST_ID, email_in
from earlybell.producers.parsing.sheets import Sheet

_FILE_NAME = re.compile(r"courseid_\d+_participants", re.IGNORECASE)
_GROUPS = ("groups", "groupnames", "gruppen", "groupes", "grupos", "gruppi", "grups", "groepen")
# The department is that of the profile, which users can set themselves, so it is not read.
_OWN_FIELDS = {"first_name", "last_name", "email", "student", "group", "department"}
_OWN_IDS = (*ID_NUMBER_HEADINGS, "username")


def is_participants(sheet: Sheet, fields: dict[str, int]) -> bool:
    """A plain roster has a course, a role or an id of its own, or lacks Moodle's groups."""
    if _FILE_NAME.search(sheet.name) and fields.keys() <= _OWN_FIELDS and len(sheet.names) >= 2:
        return True
    if not {"first_name", "last_name"} <= fields.keys() <= _OWN_FIELDS:
        return False
    if "student" in fields and sheet.names[fields["student"]] not in _OWN_IDS:
        return False
    is_moodles_own = sheet.names in (
        ["firstname", "lastname", "emailaddress"],
        ["firstname", "surname", "emailaddress"],
    )
    return is_moodles_own or _groups_at(sheet) is not None


def _groups_at(sheet: Sheet) -> int | None:
    return next((at for at, name in enumerate(sheet.names) if name in _GROUPS), None)


def read_participants(table: Table) -> Chunk:
    directory, course, names = table.directory, table.only_course, table.sheet.names
    number_at = next((at for at, name in enumerate(names) if name in ID_NUMBER_HEADINGS), None)
    login_at = names.index("username") if "username" in names else None
    groups_at, groups = _groups_at(table.sheet), Groups(directory, course)
    if "first_name" not in table.fields:  # In a language that we do not know: Moodle's order.
        table.fields |= {"first_name": 0, "last_name": 1}
        for at in range(2, len(names)):
            if any(email_in(row[at]) for row in table.rows):
                table.fields.setdefault("email", at)
    noted = dict(directory.memory.shelf(Topic.NAME, course))
    staff = {key for (_, side), (key, _) in noted.items() if side == STAFF_IN_LOG}
    people: dict[str, str] = {}  # The key of each one's name.

    def read_row(row: Row) -> None:
        name = f"{row['first_name']} {row['last_name']}".strip()[:LONGEST_ID]
        number, login = (row[at] if at is not None else "" for at in (number_at, login_at))
        id_, key = identify(directory, course, PARTICIPANTS, name, row["email"], number, login)
        people[id_] = key
        if groups_at is not None:
            groups.note_names(id_, row[groups_at])
            place_from_download(directory.memory, course, id_, row[groups_at].split(BETWEEN_NAMES))
        if key not in staff:
            directory.memory.contacts.sighted[id_] = name or None, email_in(row["email"])

    table.each(read_row)
    directory.join_namesakes(course, set(people.values()))
    groups.tell_namesakes_apart()

    known = {directory.student(id_) for id_, _ in noted}
    is_first = all(side != PARTICIPANTS for _, side in noted)
    now = datetime.fromtimestamp(table.snapshots.present(course), UTC)
    for id_ in people:
        if directory.is_rostered(id_):
            continue
        student = directory.student(id_)
        # Whoever a later list adds is not held to the deadlines before it.
        is_added = not is_first and student not in known
        table.add(
            Enrolment(
                id=f"participant-{id_}",
                time=now if is_added else table.snapshots.outset(course),
                course=course,
                student=student,
                role="unknown",
                undated=not is_added,
            )
        )
    chunk = table.out.take()
    if table.options.full_roster:
        # A namesake who is in doubt may be any of those of that name.
        namesakes = (directory.by_side(course, key).values() for key in people.values())
        present = {id_ for sides in namesakes for ids in sides for id_ in ids}
        rosters = Rosters(table.snapshots)
        rosters.complete(course, present.union(map(directory.student, people)))
        chunk.events += rosters.finish().events
    return chunk
