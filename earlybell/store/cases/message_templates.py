"""The institution's templates for messages to students."""

from typing import NamedTuple

from sqlalchemy import Connection, delete, select

from earlybell.store.engine.database import put
from earlybell.store.schema.referrals import message_templates


class Template(NamedTuple):
    name: str
    subject: str
    body: str
    only_for: str = ""  # A kind of concern that must hold for the student.


def list_templates(connection: Connection) -> list[Template]:
    found = map(Template._make, connection.execute(select(message_templates)))
    return sorted(found, key=lambda template: template.name.casefold())


def save_template(connection: Connection, template: Template) -> None:
    put(connection, message_templates, [template])


def remove_template(connection: Connection, name: str) -> None:
    connection.execute(delete(message_templates).where(message_templates.c.name == name))
