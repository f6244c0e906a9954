"""backup and restore, on both stores. PostgreSQL comes with a real Kafka."""

import io
import json
import subprocess
import time
from contextlib import closing
from datetime import UTC, datetime

import pytest
from pydantic import SecretStr
from sqlalchemy import delete

from earlybell.backup import file as backup_file
from earlybell.backup.file import Heading, Rows, write_parts
from earlybell.backup.restoring import Choices, restore
from earlybell.backup.saving import back_up
from earlybell.backup.unpacking import read_erasures
from earlybell.errors import EarlybellError
from earlybell.events import Activity, encoder
from earlybell.privacy.erasure import forget_person
from earlybell.privacy.person import find_person
from earlybell.producers.publisher import publish
from earlybell.settings import Settings
from earlybell.store.cases import listings
from earlybell.store.engine.database import Database
from earlybell.store.intake.sources import add_source, revoke_source, source_with
from earlybell.store.people.accounts import add_account, disable_account
from earlybell.store.people.credentials import Kind, holder, issue, revoke
from earlybell.store.people.viewings import record_viewing
from earlybell.store.schema import FORMAT
from earlybell.store.schema.core import outbox
from earlybell.store.state.identities import read_forgotten
from earlybell.workspace import Workspace
from tests.outreach.receivers import Mailbox
from tests.privacy.quiet import MARKS, ROSTER, fill, history, ingest
from tests.privacy.traces import traces
from tests.programs import eventually
from tests.store.contents import contents
from tests.web.term import CLASS, COURSE, QUIET, term

LATEST = Choices(is_latest=True)


@pytest.fixture
def workspace(tmp_path):
    with Workspace(Settings(data=tmp_path / "data", **Mailbox().settings)) as workspace:
        yield fill(workspace)


@pytest.fixture
def target(store_kind, tmp_path, request):
    """The settings of an empty store."""
    if store_kind == "sqlite":
        return Settings(data=tmp_path / "target")
    return Settings(**request.getfixturevalue("on_cluster").settings)


def backed_up(place, erasures_only=False):
    with closing(Database(place)) as database:
        back_up(database, file := io.BytesIO(), erasures_only)
    return file.getvalue()


def restored(settings, backup, choices=LATEST):
    return restore(settings, io.BytesIO(backup), "the file", choices)


def activity(place):
    with closing(Database(place)) as database, database.reading() as connection:
        return {row["student"]: row["activity"] for row in listings.students(connection)}


def click(id_, student="s01"):
    return Activity(id=id_, time=datetime.now(UTC), course=COURSE, student=student, count=100)


def forget(workspace, student):
    with workspace.database.reading() as connection:
        person = find_person(connection, student)
    forget_person(workspace, person)


def test_every_row_survives_a_trip_through_either_store(workspace, target, tmp_path):
    restored(target, backed_up(workspace.settings.data))
    restored(Settings(data=tmp_path / "back"), backed_up(target.store))
    before, after = contents(workspace.settings.data), contents(tmp_path / "back")
    assert {name for name in before if before[name] != after[name]} == {"meta", "partitions"}
    assert [name for name, _ in before["meta"] - after["meta"]] == ["log"]
    with closing(Database(target.store)) as database, database.writing() as connection:
        record_viewing(connection, 1, "mentor", "student page", None, ["s01"])
    assert sorted(row[0] for row in contents(target.store)["viewings"]) == [1, 2, 3]


def test_a_backup_is_of_one_moment_and_holds_what_is_unprocessed(workspace, tmp_path):
    expected = activity(workspace.settings.data)
    publish(workspace.log, "lms", [click("before")])
    expected["s01"] += 100

    class Slow(io.BytesIO):
        def write(self, part):
            if not self.tell():  # The journal is processed and trimmed before a row is read.
                publish(workspace.log, "lms", [click("during")])
                workspace.process_journal()
            return super().write(part)

    back_up(workspace.database, file := Slow())
    assert activity(workspace.settings.data)["s01"] == expected["s01"] + 100
    restored(Settings(data=tmp_path / "new"), file.getvalue())
    assert activity(tmp_path / "new") == expected


def test_someone_forgotten_since_stays_out_of_a_new_store(workspace, target):
    publish(workspace.log, "lms", [click("unprocessed", QUIET)])
    backup = backed_up(workspace.settings.data)
    forget(workspace, QUIET)
    with pytest.raises(EarlybellError, match="Add --erasures"):
        restored(target, backup, Choices())
    later = backed_up(workspace.settings.data, erasures_only=True)
    with pytest.raises(EarlybellError, match="holds only erasures"):
        restored(target, later)
    restored(target, backup, Choices(erasures=read_erasures(io.BytesIO(later), "later")))
    assert traces(target.store, [*MARKS, "s02"]) == {"s02"}
    assert sorted(activity(target.store)) == CLASS
    with closing(Database(target.store)) as database, database.reading() as connection:
        assert QUIET in read_forgotten(connection)


def test_replacing_a_store_keeps_its_erasures_and_revocations(workspace, target):
    with workspace.database.writing() as connection:
        keys = [
            issue(connection, kind, add_account(connection, tutor), 0, 1e12)
            for kind, tutor in zip([*[Kind.TOKEN] * 3, Kind.SESSION], "abca", strict=True)
        ]
        token = add_source(connection, "lms", "", 1)
    backup = backed_up(workspace.settings.data)
    forget(workspace, QUIET)
    with workspace.database.writing() as connection:
        disable_account(connection, "b")
        revoke(connection, keys[2])
        revoke_source(connection, "lms", 2)
    restored(target, backed_up(workspace.settings.data))
    before = contents(target.store)
    with pytest.raises(EarlybellError, match="Add --replace"):
        restored(target, backup)
    with closing(Database(target.store)), pytest.raises(EarlybellError, match="Stop every one"):
        restored(target, backup, Choices(replace=True))
    assert contents(target.store) == before
    assert restored(target, backup, Choices(replace=True)).forgotten_ids >= 2
    assert traces(target.store, [*MARKS, "s02"]) == {"s02"}
    with closing(Database(target.store)) as database, database.reading() as connection:
        works = [any(holder(connection, kind, key, 1) for kind in Kind) for key in keys]
        assert works == [True, False, False, False] and not source_with(connection, token)


def test_erasures_made_in_a_store_begun_afresh_are_kept_too(workspace, tmp_path):
    settings = Settings(data=tmp_path / "afresh")
    with Workspace(settings) as afresh:
        ingest(afresh, "roster.csv", ROSTER)
        forget(afresh, QUIET)
    backup = backed_up(workspace.settings.data)
    foreign = read_erasures(io.BytesIO(backed_up(settings.data)), "other")
    with pytest.raises(EarlybellError, match="from another store"):
        restored(settings, backup, Choices(replace=True, erasures=foreign))
    assert restored(settings, backup, Choices(replace=True, is_latest=True)).foreign_erasures
    assert traces(settings.data, [*MARKS, "s02"]) == {"s02"}


@pytest.mark.parametrize("is_lost", [False, True])
@pytest.mark.parametrize("taken", ["before the alert", "before its sending"])
def test_an_alert_that_was_sent_is_not_sent_again(tmp_path, taken, is_lost):
    settings = Settings(data=tmp_path / "data", **Mailbox().settings)
    with Workspace(settings) as workspace:
        if taken == "before its sending":
            ingest(workspace, "events.jsonl", history())
        backup = backed_up(settings.data)
        ingest(workspace, "events.jsonl", history())
        with workspace.database.writing() as connection:
            assert connection.execute(delete(outbox)).rowcount == 1
    choices = Choices(replace=True)
    if is_lost:
        settings = settings.model_copy(update={"data": tmp_path / "new"})
        choices = Choices(erasures=read_erasures(io.BytesIO(backup), "the same"))
    restored(settings, backup, choices)
    with Workspace(settings) as workspace:
        workspace.process_journal()
        ingest(workspace, "events.jsonl", history())
    after = contents(settings.data)
    assert (len(after["cases"]), after["outbox"]) == (1, set())


def test_an_alert_that_still_waited_is_not_lost(tmp_path):
    settings = Settings(data=tmp_path / "data", **Mailbox().settings)
    with Workspace(settings) as workspace:
        early = backed_up(settings.data)
        ingest(workspace, "events.jsonl", history())
    late, waiting = backed_up(settings.data), contents(settings.data)["outbox"]
    for backup in late, early:
        restored(settings, backup, Choices(replace=True))
        with Workspace(settings) as workspace:
            ingest(workspace, "events.jsonl", history())
        assert contents(settings.data)["outbox"] == waiting != set()


def test_a_damaged_or_newer_file_changes_nothing(workspace, tmp_path, monkeypatch):
    good, settings = backed_up(workspace.settings.data), Settings(data=tmp_path / "target")
    restored(settings, good)
    before = contents(settings.data)
    write_parts(newer_store := io.BytesIO(), Heading(FORMAT + 1, 0, False), [])
    with monkeypatch.context() as patch:
        patch.setattr(backup_file, "FORMAT", backup_file.FORMAT + 1)
        newer_file = backed_up(settings.data)
    places = range(40, len(good) - 8, len(good) // 6)
    for bad, why in (
        (b"", "not a backup"),
        ((settings.data / "earlybell.db").read_bytes(), "not a backup"),
        (newer_store.getvalue(), "newer earlybell"),
        (newer_file, "newer earlybell"),
        *((good[:size], "damaged") for size in (19, len(good) // 2, len(good) - 9)),
        *((good[:at] + bytes([good[at] ^ 16]) + good[at + 1 :], "damaged") for at in places),
    ):
        with pytest.raises(EarlybellError, match=why):
            restored(settings, bad, Choices(replace=True))
    with pytest.raises(EarlybellError, match="cut in UTC"):
        restored(Settings(data=settings.data, timezone="Asia/Tokyo"), good, Choices(replace=True))
    assert contents(settings.data) == before


def test_a_backup_of_an_older_format_is_migrated(tmp_path):
    parts = [
        Rows("meta", ["name", "value"], [["format", "2"], ["secret", "old"]]),
        Rows("people", ["student", "name", "email"], [["s1", "Sam", None]]),
    ]
    write_parts(file := io.BytesIO(), Heading(2, time.time(), False), parts)
    restored(Settings(data=tmp_path), file.getvalue())
    after = contents(tmp_path)
    assert after["people"] == {("s1", "Sam", None)} and ("format", str(FORMAT)) in after["meta"]


def test_the_file_is_private_and_replaces_only_a_backup(workspace, earlybell):
    file = earlybell.folder / "nightly"
    earlybell("backup", file)
    earlybell("backup", file)
    assert file.stat().st_mode & 0o777 == 0o600 and list(file.parent.glob("nightly*")) == [file]
    for other in [file, "--erasures-only"], [earlybell.data / "earlybell.db"]:
        assert "Name another" in earlybell("backup", *other, status=1).stderr


def test_moving_to_the_cluster_counts_each_event_once(on_cluster, tmp_path):
    cluster, earlybell = dict(on_cluster.settings), on_cluster
    place, events = SecretStr(cluster["database"]), term()
    mail = Mailbox().settings
    with Workspace(Settings(data=tmp_path / "embedded", **mail)) as workspace:
        ingest(workspace, "term.jsonl", "\n".join(map(json.dumps, events)))
        expected = activity(workspace.settings.data)
        publish(workspace.log, "file", [click("unprocessed")])
    earlybell.settings = {"data": tmp_path / "embedded"}
    backup = subprocess.run(**earlybell._how(["backup", "-"]), capture_output=True, check=True)
    earlybell.settings = cluster
    how = earlybell._how(["restore", "-", "--latest"])
    subprocess.run(**how, input=backup.stdout, check=True)
    assert [(row[0], row[2]) for row in sorted(contents(place)["partitions"])] == [
        (number, 0) for number in range(4)
    ]

    worker = earlybell.serve("worker")
    later = [json.loads(encoder.encode(click(id_))) for id_ in ("unprocessed", "after")]
    earlybell("ingest", earlybell.write("again.jsonl", events + later))
    counted = {("applied", len(events) + 2), ("duplicate", len(events) + 1)}

    def counts():
        return {row[1:3] for row in contents(place)["tallies"] if row[0] == "file"}

    eventually(lambda: counts() == counted)
    expected["s01"] += 200
    eventually(lambda: activity(place) == expected)
    stored = contents(place)
    assert len(stored["cases"]) == 1 and [row[0] for row in stored["outbox"]] == ["email"]

    # On the same topic, a restore reads on from the backup's offsets.
    earlybell("backup", tmp_path / "nightly")
    earlybell("ingest", earlybell.write("last.jsonl", [later[0] | {"id": "last"}]))
    expected["s01"] += 100
    eventually(lambda: activity(place) == expected)
    worker.terminate()
    assert worker.wait() == 0
    earlybell("restore", tmp_path / "nightly", "--replace")
    assert counts() == counted
    earlybell.serve("worker")
    counted = {("applied", len(events) + 3), ("duplicate", len(events) + 1)}
    eventually(lambda: counts() == counted and activity(place) == expected)
    assert not earlybell.data.exists()
