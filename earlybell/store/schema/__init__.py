"""The store's tables. Days are date ordinals and times are Unix seconds."""

from earlybell.store.schema import core, intake, people, site

__all__ = ["core", "intake", "people", "site"]

OLDEST_FORMAT = 2  # That of the first release.
FORMAT = 5  # The last revision in store/migrations.
