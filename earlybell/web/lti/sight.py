"""How much of a course a teacher sees on the platform. A launch does not say, so it is worked out.

Where that is in doubt, she gets less.
"""

import re
from typing import NamedTuple

from sqlalchemy import Connection, select

from earlybell.producers.identity.directory import Directory
from earlybell.producers.memory import Topic
from earlybell.producers.parsing.ids import email_in, person_id
from earlybell.store.intake.connectors import read_cursors
from earlybell.store.people.grants import read_grants
from earlybell.store.people.lti_platforms import CANVAS, connector_of
from earlybell.store.people.other_ids import ids_of, listed_id, student_ids
from earlybell.store.people.units import read_unit_grants
from earlybell.store.schema.structure import placements
from earlybell.web.lti.claims import Launch
from earlybell.web.lti.members import Member, sections_in


class Sight(NamedTuple):
    whole: bool = False
    groups: frozenset[str] = frozenset()


def sight_of_teacher(
    connection: Connection, directory: Directory, launch: Launch, members: list[Member]
) -> Sight:
    """`members` is empty if Names and Roles did not answer."""
    claims = launch.claims
    if launch.platform.kind == CANVAS:
        if str(claims.custom.get("only_own_sections")).lower() == "false":
            return Sight(whole=True)
        return Sight(groups=frozenset(sections_in(claims.custom)))
    if claims.is_site_administrator:
        return Sight(whole=True)
    by_roster = _given_by_roster(connection, directory, launch)
    if _is_known_to_connector(connection, directory, launch):
        return by_roster  # It has read the course's group mode, and her rights.
    # Moodle lists those who may edit the course, and so see every group, as Instructors.
    if any(each.user_id == claims.sub and each.is_instructor for each in members):
        return Sight(whole=True)
    groups = by_roster.groups or _own_groups(connection, directory, launch)
    # The launch gives her groups' ids, not their names. If we know of more, our record is old.
    present = re.findall(r"[0-9]+", str(claims.custom.get("group_ids", "")))
    return Sight(groups=groups if len(groups) <= len(present) else frozenset())


def _is_known_to_connector(connection: Connection, directory: Directory, launch: Launch) -> bool:
    connector, course = connector_of(connection, launch.platform), directory.course(launch.course)
    if not connector or not read_cursors(connection, connector.name).get(launch.claims.context.id):
        return False
    ids = {launch.person, listed_id(connection, launch.person)}
    return any(directory.memory.value(Topic.ENROLMENT, course, id_) == "staff" for id_ in ids)


def _given_by_roster(connection: Connection, directory: Directory, launch: Launch) -> Sight:
    """What a roster grants to her platform id. The launch's e-mail address is not trusted."""
    ids = launch.person, listed_id(connection, launch.person)
    logins = {directory.memory.value(Topic.LOGIN, "", id_) or id_.lower() for id_ in ids}
    course = set(connection.scalars(ids_of(launch.course, "course")))
    grants = (each for login in logins for each in read_grants(connection, login))
    units = (own.unit for login in logins for own in read_unit_grants(connection, login, True))
    if any(each.course in course and not each.student for each in grants):
        return Sight(whole=True)
    return Sight(groups=frozenset(each.name for each in units if each.course in course))


def _own_groups(connection: Connection, directory: Directory, launch: Launch) -> frozenset[str]:
    """Those that a list of participants puts her in. It names people by e-mail address."""
    ids = student_ids(connection, launch.person)
    if email := email_in(launch.claims.email or ""):
        ids |= student_ids(connection, person_id(email))
    own = placements.c
    here = own.course.in_(ids_of(launch.course, "course")), own.student.in_(ids)
    return frozenset(connection.scalars(select(own.name).where(own.kind == "group", *here)))
