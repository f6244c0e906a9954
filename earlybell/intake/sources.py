"""Adds and changes the sources that may post events, for the command and the page alike."""

import re
from collections.abc import Collection

from sqlalchemy import Connection

from earlybell.errors import FieldError
from earlybell.intake.granted import Grantable
from earlybell.intake.options import checked_courses, checked_prefix
from earlybell.log.messages import CLOCK_SOURCE, FILE_SOURCE, UNNAMED_SOURCE
from earlybell.store.intake.sources import Right, Source, add_source, limit_source
from earlybell.store.people.grants import Grant


def check_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}", name):
        raise FieldError("name", "A source's name is up to 64 letters, digits, dots and dashes.")
    if name in (CLOCK_SOURCE, FILE_SOURCE, UNNAMED_SOURCE):
        raise FieldError("name", f"earlybell uses the name {name} itself. Choose another.")


def new_source(
    connection: Connection, name: str, prefix: str, now: float, token: str | None = None
) -> str:
    """Returns its token."""
    check_name(name)
    return add_source(connection, name, checked_prefix(prefix), now, token)


def change_source(
    connection: Connection,
    name: str,
    rights: Collection[str] | None,
    courses: Collection[str] | None,
) -> Source:
    """What is None stays as it was."""
    if rights is not None:
        rights = {each.lower() for each in rights} - {"none"}
        if unknown := sorted(rights - set(Right)):
            known = ", ".join(Right)
            raise FieldError("allow", f"--allow takes {known} or none, not {unknown[0]}.")
    return limit_source(connection, name, rights, courses and checked_courses(courses))


def describe_source(known: Grantable, source: Source) -> str:
    courses = ", ".join(source.courses) or "any course"
    courses += f", with {source.prefix} before its ids" if source.prefix else ""
    rights = ", ".join(source.rights) or "none"
    words = f"{source.name} may post about {courses}. Its further rights: {rights}."
    # A course may be named as earlybell lists it, or as the platform does.
    if unknown := [
        id_
        for id_ in source.courses
        if not any(known.has(Grant(lead + id_, "", "")) for lead in ("", source.prefix))
    ]:
        words += f" Unknown so far, so check the spelling: {', '.join(unknown)}."
    return words
