"""A restore gives nobody access that had been ended."""

import io
from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest
import zstandard
from sqlalchemy import select, update

from earlybell.backup.restoring import Choices
from earlybell.backup.revocations import hold_everything
from earlybell.backup.unpacking import read_erasures
from earlybell.settings import Settings
from earlybell.store.engine.database import Database, put
from earlybell.store.intake.sources import add_source, revoke_source, source_with
from earlybell.store.people import accounts as store
from earlybell.store.people import teams
from earlybell.store.people.credentials import Kind, holder, issue, revoke
from earlybell.store.people.grants import Grant, add_grants, read_grants
from earlybell.store.people.unconfirmed import confirm, waiting_for_confirmation
from earlybell.store.people.units import UnitGrant, add_unit_grants, read_unit_grants
from earlybell.store.people.units import place as put_in
from earlybell.store.schema.core import aliases
from earlybell.store.schema.intake import sources
from earlybell.store.schema.structure import placements
from earlybell.units import Place, Unit
from tests.backup.test_backup import backed_up, restored
from tests.intake.sight import accounts

PEOPLE = "disabled", "demoted", "leaked", "steady"


@contextmanager
def opened(place):
    with closing(Database(place)) as database, database.writing() as connection:
        yield connection


class Site:
    """Four administrators and three sources, of which most lose something after the backup."""

    def __init__(self, place):
        self.place = place
        with opened(self.place) as connection:
            self.keys = {
                name: issue(
                    connection, Kind.TOKEN, store.add_account(connection, name, admin=True), 0, 1e12
                )
                for name in PEOPLE
            }
            store.change_account(connection, "leaked", password="old hash")
            self.tokens = {
                name: add_source(connection, name, "", 1) for name in ("revoked", "narrowed", "lms")
            }
            add_grants(
                connection,
                [
                    Grant("BIO", "", "rostered"),
                    Grant("BIO", "s-90210", "lab"),
                    Grant("ART", "", "lab"),
                ],
            )
        self.backup = backed_up(self.place)
        with opened(self.place) as connection:
            for name in "disabled", "rostered", "newcomer":
                store.disable_account(connection, name)
            store.add_account(connection, "demoted", admin=False)
            store.change_account(connection, "leaked", password="new hash")
            revoke(connection, self.keys["leaked"])
            store.withdraw(connection, "lab", ["ART"], [])
            revoke_source(connection, "revoked", 2)
            connection.execute(update(sources).filter_by(name="narrowed").values(courses='["BIO"]'))

    def working(self, place):
        with opened(place) as connection:
            viewers = (holder(connection, Kind.TOKEN, key, 1) for key in self.keys.values())
            return {each.tutor: each.admin for each in viewers if each}, {
                name for name, token in self.tokens.items() if source_with(connection, token)
            }


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path / "data")


def lose(site, tmp_path, later):
    settings = Settings(data=tmp_path / "new")
    restored(settings, site.backup, Choices(erasures=read_erasures(io.BytesIO(later), "later")))
    return SimpleNamespace(workspace=SimpleNamespace(settings=settings), place=settings.data)


@pytest.mark.parametrize("erasures_only", [True, False])
def test_revocations_travel_with_the_erasures(place, tmp_path, erasures_only):
    site = Site(place)
    new = lose(site, tmp_path, backed_up(site.place, erasures_only))
    assert site.working(new.place) == ({}, set())
    accounts(new, "confirm", "--all")
    assert site.working(new.place) == ({"demoted": False, "steady": True}, {"lms"})
    with opened(new.place) as connection:
        assert store.account(connection, "leaked").password is None
        assert all(store.account(connection, name).disabled for name in ("rostered", "newcomer"))
        assert read_grants(connection, "lab") == {Grant("BIO", "s-90210", "lab")}


def test_what_nothing_vouches_for_stays_off_until_the_operator_confirms_it(site, tmp_path):
    new = lose(site, tmp_path, site.backup)
    assert site.working(new.place) == ({}, set())
    accounts(new, "confirm", "steady", "--source", "lms")
    assert site.working(new.place) == ({"steady": True}, {"lms"})
    accounts(new, "disable", "disabled")
    with opened(new.place) as connection:
        revoke_source(connection, "revoked", 3)
        waiting = ["demoted", "lab", "leaked", "rostered"], ["narrowed"]
        assert waiting_for_confirmation(connection) == waiting
    accounts(new, "confirm", "--all")
    people, tokens = site.working(new.place)
    assert (set(people), tokens) == ({*PEOPLE[1:]}, {"lms", "narrowed"})


def test_either_store_holds_access_and_gives_it_back(place):
    site = Site(place)
    with opened(place) as connection:
        hold_everything(connection)
        waiting = waiting_for_confirmation(connection)
    assert waiting == (["demoted", "lab", "leaked", "steady"], ["lms", "narrowed"])
    assert site.working(place) == ({}, set())
    with opened(place) as connection:
        confirm(connection, *waiting)
    assert site.working(place) == ({"demoted": False, "steady": True}, {"lms", "narrowed"})


def test_winding_back_keeps_all_that_was_narrowed(site):
    done = restored(Settings(data=site.place), site.backup, Choices(replace=True))
    assert done.unconfirmed == ([], [])
    assert site.working(site.place) == ({"demoted": False, "steady": True}, {"lms", "narrowed"})
    with opened(site.place) as connection:
        assert connection.scalar(select(sources.c.courses).filter_by(name="narrowed")) == '["BIO"]'
        assert store.account(connection, "leaked").password == "new hash"
        assert read_grants(connection, "lab") == {Grant("BIO", "s-90210", "lab")}


@pytest.mark.parametrize("now_with", ["LAW", "ART"])
def test_a_join_that_was_undone_since_leaves_its_tutors_unconfirmed(site, now_with):
    with opened(site.place) as connection:
        store.grant(connection, "lawyer", ["LAW"], [])
        put(connection, aliases, [("course", "LAW", "BIO", 1)])
    backup = backed_up(site.place)
    with opened(site.place) as connection:
        put(connection, aliases, [("course", "LAW", now_with, 2)])
    done = restored(Settings(data=site.place), backup, Choices(replace=True))
    assert done.unconfirmed == (["lawyer"], [])


def test_someone_who_has_left_a_team_since_stays_out_of_it(site):
    with opened(site.place) as connection:
        for login in "leaver", "stayer":
            teams.add_member(connection, teams.add_team(connection, "Wellbeing"), login)
    backup = backed_up(site.place)
    with opened(site.place) as connection:
        teams.remove_member(connection, "Wellbeing", "leaver")
    restored(Settings(data=site.place), backup, Choices(replace=True))
    with opened(site.place) as connection:
        assert teams.find_team(connection, "Wellbeing").active == ["stayer"]


def test_a_list_of_erasures_names_no_student_and_holds_no_password(site):
    stream = backed_up(site.place, erasures_only=True).partition(b"\n")[2]
    text = zstandard.ZstdDecompressor().decompressobj().decompress(stream)
    assert b"newcomer" in text and not any(
        own in text for own in (b"90210", b"new hash", b"steady")
    )


@pytest.mark.parametrize("erasures_only", [True, False])
def test_a_unit_that_was_withdrawn_or_left_is_not_restored(tmp_path, erasures_only):
    law, group = UnitGrant("head", Unit("department", "Law")), Unit("group", "A", "BIO")
    with opened(place := tmp_path / "data") as connection:
        put_in(connection, {Place("group", "BIO", id_): ["A"] for id_ in ("stays", "moves")})
        add_unit_grants(connection, [law, UnitGrant("tom", group)])
    site = SimpleNamespace(backup=backed_up(place))
    with opened(place) as connection:
        put_in(connection, {Place("group", "BIO", "moves"): ["B"]})
        store.withdraw(connection, "head", [], [], [law.unit])
    with opened(lose(site, tmp_path, backed_up(place, erasures_only)).place) as connection:
        assert read_unit_grants(connection) == {UnitGrant("tom", group)}
        assert [row.student for row in connection.execute(placements.select())] == ["stays"]
