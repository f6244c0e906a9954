import pytest

from earlybell.errors import EarlybellError
from earlybell.settings import load_settings
from earlybell.store.blobs import pack, unpack
from earlybell.store.checkpoints import Checkpoints
from earlybell.store.database import Database, write_meta
from earlybell.store.records import Checkpoint


def test_the_data_folder_is_private(tmp_path):
    Database(tmp_path / "data")
    assert [
        path.stat().st_mode & 0o077 for path in (tmp_path / "data", tmp_path / "data/earlybell.db")
    ] == [0, 0]


def test_a_newer_store_or_blob_is_refused(tmp_path):
    with Database(tmp_path).writing() as connection:
        write_meta(connection, "format", "99")
    with pytest.raises(EarlybellError, match="newer earlybell"):
        Database(tmp_path)
    with pytest.raises(EarlybellError, match="newer earlybell"):
        unpack(b"\x63" + pack(1)[1:], int)


def test_the_time_zone_cannot_change_under_stored_days(tmp_path):
    Database(tmp_path).pin_timezone("Europe/London")
    with pytest.raises(EarlybellError, match="Set it to Europe/London"):
        Database(tmp_path).pin_timezone("UTC")


def test_offsets_belong_to_one_log_unless_another_is_adopted(tmp_path):
    checkpoints = Checkpoints(Database(tmp_path))
    checkpoints.bind("first")
    checkpoints.save(checkpoints.take(0)[0], Checkpoint(offset=9), (), 0)
    with pytest.raises(EarlybellError, match="--adopt-log"):
        checkpoints.bind("second")
    assert checkpoints.offset(0) == 9
    checkpoints.bind("second", adopt=True)
    assert checkpoints.offset(0) == 0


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
