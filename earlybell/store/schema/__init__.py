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
]

OLDEST_FORMAT = 2  # That of the first release.
FORMAT = 10  # The last revision in store/migrations.
