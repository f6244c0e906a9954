"""The store's tables. Days are date ordinals and times are Unix seconds."""

from earlybell.store.schema import core, intake, people, site

__all__ = ["core", "intake", "people", "site"]

FORMAT = 2  # The last revision in store/migrations.
