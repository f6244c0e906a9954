"""Brings a store to a format. A revision's id is the number of the format that it makes."""

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection


def upgrade(connection: Connection, to_format: int) -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "earlybell:store/migrations")
    command.upgrade(config, str(to_format))
