"""Column types that behave alike in SQLite and PostgreSQL."""

import sqlalchemy

# Compared and sorted by its bytes, whatever the server's locale.
Text = sqlalchemy.Text().with_variant(sqlalchemy.Text(collation="C"), "postgresql")
# SQLite numbers rows itself only in a column that is called INTEGER.
Serial = sqlalchemy.BigInteger().with_variant(sqlalchemy.Integer(), "sqlite")
