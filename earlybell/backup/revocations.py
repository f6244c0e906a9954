"""Takes from a restored store the access that a later moment of that store no longer had.

That moment is known by a keyed hash of each piece of access that it had. So a list of erasures
can carry it without holding a password, a token or a student's id.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Table, delete, select, update

from earlybell.identities import Forgotten
from earlybell.store.engine.database import put
from earlybell.store.engine.portable import among
from earlybell.store.people.accounts import LOGINS, change_account, disable_account
from earlybell.store.people.grants import GRANT_TABLES, Grant, read_grants, remove_grants
from earlybell.store.people.scope import with_whole_course
from earlybell.store.people.unconfirmed import HELD, hold, waiting_for_confirmation
from earlybell.store.people.units import delete_rows
from earlybell.store.schema.connectors import connectors
from earlybell.store.schema.core import aliases
from earlybell.store.schema.intake import sources
from earlybell.store.schema.lti import lti_platforms
from earlybell.store.schema.referrals import team_members
from earlybell.store.schema.site import accounts, credentials, unconfirmed
from earlybell.store.schema.structure import placements, unit_tutors

ACCESS_TABLES = (
    *(accounts, unconfirmed, credentials, sources, aliases),
    *(lti_platforms, team_members, unit_tutors, placements, *GRANT_TABLES),
)
_UNSET = {"admin": False, "password": None, "subject": None}
# With no deployment, its launches are refused until an administrator allows one again.
_HOLD_PLATFORMS = update(lti_platforms).values(deployments="[]", student_view=False)

Record = Mapping[Any, Any]
Reader = Callable[[Table], Iterable[Record]]


@dataclass(frozen=True)
class Access:
    key: bytes
    hashes: frozenset[str]
    disabled: frozenset[str]  # Logins in clear, as a roster may name one that the backup lacks.

    def has(self, piece: tuple[object, ...]) -> bool:
        return _hash(self.key, piece) in self.hashes


def access_in(key: bytes, rows_of: Reader) -> Access:
    held = {row["tutor"] for row in rows_of(unconfirmed)}
    disabled = {row["tutor"] for row in rows_of(accounts) if row["disabled"]} - held
    hashes = frozenset(_hash(key, piece) for piece in _pieces(rows_of))
    return Access(key, hashes, frozenset(disabled))


def reader_of(connection: Connection) -> Reader:
    return lambda table: connection.execute(select(table)).mappings().all()


def carry_proofs(present: Connection, restored: Connection) -> None:
    """The store that is being replaced also has the new passwords, sources and holds."""
    for row in present.execute(select(accounts)):
        change_account(restored, row.tutor, password=row.password, subject=row.subject)
    put(restored, sources, [tuple(row) for row in present.execute(select(sources))])
    restored.execute(delete(connectors))  # One that was removed since must not sync again.
    put(restored, connectors, [tuple(row) for row in present.execute(select(connectors))])
    put(restored, lti_platforms, [tuple(row) for row in present.execute(select(lti_platforms))])
    hold(restored, *waiting_for_confirmation(present))


def revoke_again(restored: Connection, later: Access, now: float) -> None:
    rows_of = reader_of(restored)
    for tutor in later.disabled:
        disable_account(restored, tutor)
    for row in rows_of(accounts):
        if lost := {name: _UNSET[name] for name in _UNSET if not later.has(_account(row, name))}:
            change_account(restored, row["tutor"], **lost)
    revoked = [row["hash"] for row in rows_of(credentials) if not later.has(_credential(row))]
    restored.execute(delete(credentials).where(among(credentials.c.hash, revoked)))
    changed = [row["name"] for row in rows_of(sources) if not later.has(_source(row))]
    live = update(sources).where(among(sources.c.name, changed), sources.c.revoked.is_(None))
    restored.execute(live.values(revoked=now))
    remove_grants(restored, [own for own in read_grants(restored) if not later.has(_grant(own))])
    for row in rows_of(team_members):
        if not later.has(_membership(row)):
            restored.execute(delete(team_members).filter_by(**row))
    untrusted = [row["name"] for row in rows_of(lti_platforms) if not later.has(_platform(row))]
    restored.execute(_HOLD_PLATFORMS.where(among(lti_platforms.c.name, untrusted)))
    ended = [key for key in _keys(rows_of, unit_tutors) if not later.has(("unit", *key))]
    delete_rows(restored, unit_tutors, ended)
    moved = [key for key in _placed_in_granted(rows_of) if not later.has(("placed", *key))]
    delete_rows(restored, placements, moved)
    # The backup has the courses as one, and only the operator can part them again.
    for row in filter(_is_course_join, rows_of(aliases)):
        if not later.has(_join(row)):
            hold(restored, with_whole_course(restored, row["id"]), ())


def hold_everything(restored: Connection) -> None:
    restored.execute(_HOLD_PLATFORMS)
    hold(restored, list(restored.scalars(LOGINS)), list(restored.scalars(select(sources.c.name))))


def _pieces(rows_of: Reader) -> Iterator[tuple[object, ...]]:
    for row in rows_of(accounts):
        yield from (_account(row, name) for name in _UNSET)
    yield from map(_credential, rows_of(credentials))
    yield from (_source(row) for row in rows_of(sources) if row["revoked"] is None)
    for table in GRANT_TABLES:
        for row in rows_of(table):
            yield _grant(Grant._make(row.get(name, "") for name in Grant._fields))
    yield from (("unit", *key) for key in _keys(rows_of, unit_tutors))
    yield from (("placed", *key) for key in _placed_in_granted(rows_of))
    yield from map(_platform, rows_of(lti_platforms))
    yield from map(_membership, rows_of(team_members))
    yield from map(_join, filter(_is_course_join, rows_of(aliases)))


def _keys(rows_of: Reader, table: Table) -> list[tuple[str, ...]]:
    return [tuple(row[column.name] for column in table.primary_key) for row in rows_of(table)]


def _placed_in_granted(rows_of: Reader) -> list[tuple[str, ...]]:
    """To move a student out of a unit ends its tutors' access to them."""
    granted = {
        unit
        for row in rows_of(unit_tutors)
        for unit in ((row["kind"], row["name"]), ("year", row["year"]))
    }
    return [key for key in _keys(rows_of, placements) if key[:2] in granted] if granted else []


def _account(row: Record, name: str) -> tuple[object, ...]:
    return name, row["tutor"], row[name]


def _credential(row: Record) -> tuple[object, ...]:
    return "credential", row["hash"]


def _source(row: Record) -> tuple[object, ...]:
    limits = (row.get(name, "[]") for name in ("rights", "courses"))  # Format 2 has neither.
    return "source", row["name"], row["token_hash"].removeprefix(HELD), row["prefix"], *limits


def _grant(grant: Grant) -> tuple[object, ...]:
    return "grant", *grant


def _platform(row: Record) -> tuple[object, ...]:
    trusted = "name", "issuer", "client_id", "keys_url", "deployments", "prefix", "student_view"
    return "platform", *(row[name] for name in trusted)


def _membership(row: Record) -> tuple[object, ...]:
    return "member", row["team"], row["tutor"]


def _join(row: Record) -> tuple[object, ...]:
    return "join", row["id"], row["name"]


def _is_course_join(row: Record) -> bool:
    return bool(row["of"] == "course" and row["id"] != row["name"])


def _hash(key: bytes, piece: tuple[object, ...]) -> str:
    return Forgotten(key, set()).hash(repr(piece))
