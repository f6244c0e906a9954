from contextlib import closing

import pytest

from earlybell.errors import EarlybellError
from earlybell.settings import load_settings
from earlybell.store.engine.database import Database
from earlybell.store.intake.remembered import recall, recall_each, remember, students_in, topics_of
from earlybell.store.intake.sources import add_source, revoke_source, source_with
from earlybell.store.models import Registry
from earlybell.store.people.contacts import save_contacts
from earlybell.store.schema.people import people
from earlybell.store.state.blobs import pack, unpack
from earlybell.store.state.checkpoints import Checkpoints
from earlybell.store.state.records import Checkpoint, CourseHead


def test_the_data_folder_is_private(tmp_path):
    Database(tmp_path / "data")
    assert [
        path.stat().st_mode & 0o077 for path in (tmp_path / "data", tmp_path / "data/earlybell.db")
    ] == [0, 0]


def test_a_newer_blob_is_refused():
    with pytest.raises(EarlybellError, match="newer earlybell"):
        unpack(b"\x63" + pack(1)[1:], int)


def test_the_time_zone_cannot_change_under_stored_days(place):
    Database(place).pin_timezone("Europe/London")
    with pytest.raises(EarlybellError, match="Set it to Europe/London"):
        Database(place).pin_timezone("UTC")


def test_offsets_belong_to_one_log_unless_another_is_adopted(place):
    checkpoints = Checkpoints(Database(place))
    checkpoints.bind("first")
    checkpoints.save(checkpoints.take(0)[0], Checkpoint(offset=9), (), 0)
    with pytest.raises(EarlybellError, match="--adopt-log"):
        checkpoints.bind("second")
    assert checkpoints.offset(0) == 9
    checkpoints.bind("second", adopt=True)
    assert checkpoints.offset(0) == 0


def test_a_course_from_files_is_stale_until_it_is_scored(place):
    checkpoints = Checkpoints(Database(place))
    lease, _ = checkpoints.take(0)
    for stale in True, False:
        head = CourseHead("BIO", None, False, stale, None, b"")
        checkpoints.save(lease, Checkpoint(heads=[head]), (), 0)
        assert checkpoints.has_stale() == stale


def test_a_rollback_serves_the_model_before(place):
    registry = Registry(Database(place))
    for version in "ab":
        registry.add(version, b"", "", 1)
        registry.promote(version, 1)
    assert [registry.champion(), registry.roll_back(), registry.roll_back()] == ["b", "a", None]


def test_what_is_revoked_or_dropped_is_gone(place):
    with Database(place).writing() as connection:
        token = add_source(connection, "lms", "", 1)
        assert source_with(connection, token)
        revoke_source(connection, "lms", 2)
        assert not source_with(connection, token)
        remember(connection, {("mark", "BIO"): {(id_, ""): ("v", 0) for id_ in "ab"}})
        remember(connection, {("mark", "BIO"): {("a", ""): None}})
        assert list(recall(connection, "mark", "BIO")) == [("b", "")]
        assert recall_each(connection, ["BIO", "CHEM"], "mark") == {
            "BIO": {("b", ""): ("v", 0)},
            "CHEM": {},
        }
        assert students_in(connection, ["BIO", "CHEM"], "mark") == {"BIO": {"b"}, "CHEM": set()}
        assert topics_of(connection, "BIO", ("name", "mark")) == {"mark"}
        assert not topics_of(connection, "CHEM", ("name", "mark"))


def test_flags_beat_variables_which_beat_the_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (file := tmp_path / "earlybell.toml").write_text(
        "port = 1\ngrace_minutes = 1\nalert_floor = 0.1\n"
    )
    monkeypatch.setenv("EARLYBELL_PORT", "2")
    monkeypatch.setenv("EARLYBELL_GRACE_MINUTES", "2")
    settings = load_settings(port=3, data=None)
    assert (settings.port, settings.grace_minutes, settings.alert_floor) == (3, 2, 0.1)
    file.write_text("alert_flor = 0.1\n")
    with pytest.raises(EarlybellError, match="Unknown setting: alert_flor"):
        load_settings()


def test_a_blank_replaces_no_contact_and_a_sighting_only_fills_blanks(place):
    with closing(Database(place)) as database, database.writing() as connection:
        save_contacts(connection, people, {"a": ("Ann", "a@x.edu"), "b": ("Bo", None)})
        save_contacts(connection, people, {"a": ("Anne", None), "c": (None, None)})
        save_contacts(connection, people, {"b": ("Bob", "b@x.edu")}, overrule=False)
        assert sorted(connection.execute(people.select())) == [
            ("a", "Anne", "a@x.edu"),
            ("b", "Bo", "b@x.edu"),
            ("c", None, None),
        ]
