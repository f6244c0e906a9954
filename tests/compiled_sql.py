"""Compiles each SQL statement once for the whole run, and not again for each test's store."""

from sqlalchemy import Engine, event
from sqlalchemy.util import LRUCache

_statements = LRUCache(5000)


class _ByKindOfStore:
    """SQLAlchemy's key begins with the engine's own dialect object."""

    def get(self, key):
        return _statements.get((key[0].name, *key[1:]))

    def __setitem__(self, key, compiled):
        _statements[key[0].name, *key[1:]] = compiled


def share_compiled_sql():
    @event.listens_for(Engine, "engine_connect")
    def use_shared(connection):
        connection.execution_options(compiled_cache=_ByKindOfStore())
