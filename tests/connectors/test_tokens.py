"""A token goes to its own site, and nowhere else."""

import io
import logging
import threading

import pytest
import zstandard
from pydantic import SecretStr

from earlybell.backup.saving import back_up
from earlybell.errors import EarlybellError, FieldError
from earlybell.intake.connectors.managing import add_connector
from earlybell.intake.connectors.schedule import sync_due
from earlybell.producers.connectors.http import checked_address
from earlybell.settings import Settings
from earlybell.store.intake.connectors import Connector
from earlybell.store.sealing import KEY_FILE, SealedElsewhere, seal, unseal
from tests.connectors.moodle import failure
from tests.connectors.stand_in import TOKEN, Answer, StandIn


@pytest.fixture
def elsewhere():
    with StandIn() as other:
        yield other


@pytest.mark.parametrize("status", [302, 307])
def test_a_redirect_is_not_followed(school, site, elsewhere, status):
    site.interfere = lambda what, fields: Answer(b"", status, [("Location", elsewhere.address)])
    assert f"redirects to {elsewhere.address}" in school.connect(site).check().faults[0]
    assert not elsewhere.asked


def test_a_next_page_on_another_site_is_not_asked_for(school, canvas, elsewhere):
    link = [("Link", f'<{elsewhere.address}/api/v1/accounts?page=2>; rel="next"')]
    canvas.interfere = lambda what, fields: what == "accounts" and Answer([], headers=link)
    with pytest.raises(EarlybellError, match="another site"):
        school.connect(canvas).sync()
    assert not elsewhere.asked


def test_no_log_error_file_or_backup_holds_the_token(school, moodle, caplog):
    caplog.set_level(logging.DEBUG)
    school.connect(moodle).sync()
    moodle.interfere = lambda what, fields: failure("odd", f"Nothing is known of {TOKEN}")
    sync_due(school.workspace, threading.Event(), lambda: school.now + 7200)
    assert "Nothing is known of [token]" in caplog.text and TOKEN not in caplog.text
    assert TOKEN not in repr([school.connector(), school.check(), school.status()])
    files = [path for path in school.folder.rglob("*") if path.is_file()]
    assert files and not [path for path in files if TOKEN.encode() in path.read_bytes()]
    back_up(school.database, backup := io.BytesIO())
    packed = backup.getvalue()
    frames = io.BytesIO(packed[packed.index(zstandard.FRAME_HEADER) :])
    held = zstandard.ZstdDecompressor().stream_reader(frames, read_across_frames=True).read()
    assert school.connector().sealed_token.encode() in held
    assert TOKEN.encode() not in held and b"k" * 32 not in held


def test_a_secret_opens_only_with_its_own_key(tmp_path):
    (tmp_path / "other").mkdir()
    sealed = seal(here := Settings(data=tmp_path), TOKEN)
    assert unseal(here, sealed) == TOKEN and (tmp_path / KEY_FILE).stat().st_mode & 0o077 == 0
    with pytest.raises(SealedElsewhere, match="enter the secret again"):
        unseal(Settings(data=tmp_path / "other"), sealed)
    with pytest.raises(EarlybellError, match="secret_key"):
        seal(Settings(database=SecretStr("postgresql://localhost/unused")), TOKEN)


@pytest.mark.parametrize(
    "text",
    [
        *("", "https://", "ftp://lms.example.edu", "http://lms.example.edu", "https://a b"),
        *("https://me:secret@lms.example.edu", "https://lms.example.edu/course/view.php?id=2"),
        *("https://lms.example.edu:port", "http://127.0.0.1.example.edu"),
    ],
)
def test_an_address_must_be_a_sites_own_and_private(text):
    with pytest.raises(FieldError):
        checked_address(text)


def test_an_address_is_taken_as_people_paste_it():
    assert checked_address(" LMS.example.edu/moodle/ ") == "https://lms.example.edu/moodle"


def test_a_second_site_needs_a_prefix_of_its_own(school, moodle, canvas):
    school.connect(moodle)
    with pytest.raises(FieldError, match="mixed"), school.database.writing() as connection:
        second = Connector("second", "canvas", canvas.address)
        add_connector(connection, school.workspace.settings, second, TOKEN)
