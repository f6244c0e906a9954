"""The store's tables. Days are date ordinals and times are Unix seconds."""

from earlybell.store.schema import (
    connectors,
    core,
    intake,
    lti,
    people,
    referrals,
    site,
    structure,
    uploads,
    workers,
)

__all__ = [
    "connectors",
    "core",
    "intake",
    "lti",
    "people",
    "referrals",
    "site",
    "structure",
    "uploads",
    "workers",
]

OLDEST_FORMAT = 2  # That of the first release.
FORMAT = 11  # The last revision in store/migrations.
