"""Turns a checked launch into a teacher's session or a student's."""

import logging

from fastapi import HTTPException, Request

from earlybell.errors import EarlybellError
from earlybell.intake.stored import StoredMemory
from earlybell.producers.identity.directory import Directory
from earlybell.producers.parsing.ids import LONGEST_ID
from earlybell.store.people.accounts import account, add_account, change_account, login_of
from earlybell.store.people.launched import give_sight, launched_into, launched_login
from earlybell.web.context import Site
from earlybell.web.guard import begin_session
from earlybell.web.lti.claims import Launch
from earlybell.web.lti.keys import signing_key
from earlybell.web.lti.members import Member, fetch_members
from earlybell.web.lti.roster import take_roster
from earlybell.web.lti.sight import Sight, sight_of_teacher

logger = logging.getLogger(__name__)
_NO_SIGHT = (
    "earlybell cannot tell which students of this course you may see, so it shows none. You may "
    "be in no group, or its record of the groups may be missing or old. An administrator can "
    "connect it to this platform under Set-up, or give you an account."
)


def admit_teacher(request: Request, site: Site, launch: Launch) -> None:
    login, course, problem = _login(launch, launch.claims.sub), launch.course, ""
    with site.database.reading() as connection:
        own = (account(connection, each) for each in (login, login_of(launch.claims.email or "")))
        if any(each and each.disabled for each in own):
            raise HTTPException(403, "Your access to earlybell is off. Ask an administrator.")
    members: list[Member] = []
    try:
        members = fetch_members(launch, signing_key(site.database, site.settings))
        take_roster(site, launch, members)
    except EarlybellError as error:
        logger.error("No roster was read for course %r. %s", course, error)
        problem = "" if error.__cause__ else f" {error}"  # The store's errors name its folder.
    directory = Directory(StoredMemory(site.database, site.days), site.clock())
    with site.database.reading() as connection:
        sight = sight_of_teacher(connection, directory, launch, members)
    with site.database.writing() as connection:
        if members:
            present = {login, *(_login(launch, each.user_id) for each in members)}
            for former in launched_into(connection, launch.platform.name, course) - present:
                give_sight(connection, former, course, whole=False)
        give_sight(connection, login, course, *sight)
        if sight != Sight():
            name = (launch.claims.name or f"Teacher {launch.person}")[:LONGEST_ID]
            add_account(connection, login, name, admin=False)
            # With a subject of its own, single sign-on cannot open it.
            change_account(connection, login, subject=login)
            begin_session(request, site, connection, login)
            return
    raise HTTPException(403, _NO_SIGHT + problem)


def _login(launch: Launch, subject: str) -> str:
    platform = launch.platform
    return launched_login(platform.name, platform.issuer, subject, launch.course)
