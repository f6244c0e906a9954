"""The store's tables. Days are date ordinals and times are Unix seconds."""

from earlybell.store.schema import connectors, core, intake, people, referrals, site, structure

__all__ = ["connectors", "core", "intake", "people", "referrals", "site", "structure"]

OLDEST_FORMAT = 2  # That of the first release.
FORMAT = 8  # The last revision in store/migrations.
