"""What release 0.1.0 stored opens whole. released/write.py wrote it, with that release's code."""

import json
import sqlite3
import tarfile
import time
from contextlib import closing
from pathlib import Path

import pytest

from earlybell.days import Days
from earlybell.models.inputs import FEATURES
from earlybell.privacy.export import export_person
from earlybell.store.engine.database import Database
from earlybell.store.intake.sources import source_with
from earlybell.store.models import Registry
from earlybell.store.people.accounts import account
from earlybell.store.people.credentials import Kind, holder
from earlybell.store.state.checkpoints import Checkpoints
from earlybell.store.state.records import Checkpoint, Rescored
from earlybell.streams.core.course import Course
from earlybell.streams.core.scoring.closing import Rules
from earlybell.streams.core.scoring.rescoring import Outputs, rescore
from earlybell.streams.core.scoring.risk_table import RiskTable
from earlybell.streams.runtime.champion import load_champion
from tests.web.school import Served

RELEASE = Path(__file__).with_name("released") / "0.1.0"
THEN = json.loads((RELEASE / "listings.json").read_text())
WAITING_CLICKS = 1000  # Of student-05, in the journal.


def unpack(name, folder):
    with tarfile.open(RELEASE / name) as packed:
        packed.extractall(folder, filter="data")


def listing(earlybell, name):
    return json.loads(earlybell(name, "--course", "BIO101", "--format", "json").stdout)


def holds_all(now, then):
    """Later releases may add fields."""
    if isinstance(then, dict):
        return all(name in now and holds_all(now[name], value) for name, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds_all, now, then))
    return now == then


def goes_on(earlybell, place):
    """Tokens, passwords, notes, the model, the erasure and the keys of old events all hold."""
    click = {"type": "activity", "time": "2025-09-28T10:00:00Z", "course": "BIO101"}
    sent = [
        click | {"id": "activity 28 student-05", "student": "student-05"},
        click | {"id": "new", "student": "student-06"},
        click | {"id": "forgotten", "student": "student-29"},
    ]
    said = earlybell("ingest", earlybell.write("more.jsonl", sent)).stdout
    assert "1 applied, 1 duplicate, 1 skipped" in said
    clicks = {row["student"]: row["activity"] for row in THEN["students"]}
    clicks["student-05"] += WAITING_CLICKS
    clicks["student-06"] += 1
    students = listing(earlybell, "students")
    assert {row["student"]: row["activity"] for row in students} == clicks
    assert {row["model"] for row in students} == {THEN["students"][0]["model"]}
    assert not students[0]["model"].startswith("starter")

    with closing(Database(place)) as database, Served(database, now=time.time()).running() as site:
        with database.reading() as connection:
            assert source_with(connection, THEN["source"]).name == "lms"
            assert holder(connection, Kind.TOKEN, THEN["token"], time.time()).tutor == THEN["tutor"]
            assert account(connection, "head@example.org").admin
        tutor = site.nobody()
        assert tutor.submit("/login", login=THEN["tutor"], password=THEN["password"]).is_redirect
        student = THEN["alerts"][0]["student"]
        page = tutor.words("/student", id=student)
        assert "Rang her at home." in page and f"Name {student[-2:]}" in page


def test_a_model_that_the_release_trained_gives_the_scores_that_it_gave(tmp_path):
    unpack("folder.tar.xz", tmp_path)
    with closing(Database(tmp_path)) as database:
        days, out = Days(database.timezone()), Outputs(Rescored([], []), Checkpoint())
        rules = Rules(days, load_champion(Registry(database)))
        course = Course("BIO101", days, Checkpoints(database))
        rescore({course: out}, RiskTable(), rules, time.time())
    assert len(rules.blend.card.features) < len(FEATURES) and rules.blend.sight.sequences
    now = {id_: (risk, disengaging) for _, id_, _, risk, disengaging, *_ in out.standings.standings}
    for then in THEN["students"]:
        assert now[then["student"]] == pytest.approx((then["risk"], then["disengaging"]), abs=1e-5)


def test_a_void_finds_an_event_that_the_release_stored(earlybell):
    unpack("folder.tar.xz", earlybell.data)
    void = {"id": "v", "type": "void", "time": "2025-09-28T10:00:00Z"}
    earlybell(
        "ingest", earlybell.write("void.jsonl", [void | {"target": "activity 28 student-05"}])
    )
    then = {row["student"]: row["activity"] for row in THEN["students"]}
    then["student-05"] += WAITING_CLICKS
    now = {row["student"]: row["activity"] for row in listing(earlybell, "students")}
    assert [student for student in then if now[student] < then[student]] == ["student-05"]


def test_a_data_folder_opens_whole_and_goes_on(earlybell):
    unpack("folder.tar.xz", earlybell.data)
    with closing(sqlite3.connect(earlybell.data / "earlybell.db")) as store:
        tables = store.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
        queries = {
            f"SELECT {', '.join(f'[{column[1]}]' for column in columns)} FROM {name}"
            for (name,) in tables
            for columns in [store.execute(f"PRAGMA table_info({name})").fetchall()]
            if name != "alembic_version"
        }
        before = {query: set(store.execute(query)) for query in queries}
    for name in "students", "alerts", "scores":
        assert THEN[name] and holds_all(listing(earlybell, name), THEN[name]), name
    with closing(sqlite3.connect(earlybell.data / "earlybell.db")) as store:
        lost = [row for query in queries for row in before[query] - set(store.execute(query))]
    assert lost == [("format", "2")]
    with closing(Database(earlybell.data)) as database:
        exported = export_person(database, "student-05")
    assert holds_all(exported["courses"], THEN["export"]["courses"])
    goes_on(earlybell, earlybell.data)


@pytest.mark.parametrize("to_cluster", [False, True], ids=["sqlite", "postgresql"])
def test_a_backup_restores_whole_and_goes_on(earlybell, request, to_cluster):
    if to_cluster:
        request.getfixturevalue("on_cluster")
    earlybell("restore", RELEASE / "backup.ebk", "--latest")
    for name in "alerts", "scores":
        assert holds_all(listing(earlybell, name), THEN[name]), name
    if not to_cluster:
        goes_on(earlybell, earlybell.data)


def test_a_store_that_an_open_ended_leave_had_stopped_starts_again(earlybell):
    unpack("stuck.tar.xz", earlybell.data)
    earlybell("forget", "student-28", "--yes")
    assert [row["set_aside"] for row in earlybell.rows("courses")] == [""] * 3
    facts = json.loads(earlybell("export-student", "student-01").stdout)["courses"][0]["facts"]
    assert [fact["end"] for fact in facts if fact["fact"] == "on_leave"] == ["2199-12-31"]
    assert len(listing(earlybell, "students")) == len(THEN["students"]) - 1
