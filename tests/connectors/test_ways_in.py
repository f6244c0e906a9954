"""The set-up page and the commands."""

import io
import re
import time
from contextlib import closing

from typer.testing import CliRunner

from earlybell.backup.restoring import Choices, restore
from earlybell.backup.saving import back_up
from earlybell.cli import app
from earlybell.intake.connectors.managing import add_connector
from earlybell.intake.connectors.syncing import sync_connector
from earlybell.settings import Settings
from earlybell.store.engine.database import Database
from earlybell.store.intake import connectors as store
from earlybell.store.intake.connectors import Connector, Cursor
from earlybell.store.people.accounts import add_account
from tests.connectors.made_up import NEVER, NOW, STOPPED, TEACHER, WEAK
from tests.connectors.moodle import ROSTER
from tests.connectors.stand_in import TOKEN
from tests.privacy.traces import traces
from tests.programs import eventually
from tests.web.school import ADMIN, Served, Visitor

PAGE = "/setup/connectors"


def test_an_administrator_adds_tests_syncs_changes_and_removes_one(school, moodle):
    with school.database.writing() as connection:
        add_account(connection, ADMIN, "Head", True)
        add_account(connection, f"u{TEACHER}@example.edu")
    with Served(school.database, now=NOW, secret_key="k" * 32).running() as served:
        admin, form = served.signed_in(ADMIN), {"platform": "moodle", "token": TOKEN}
        refused = admin.submit(PAGE, address=moodle.address, past_days="soon", **form)
        assert refused.status_code == 400 and "Give a number." in refused.text
        assert moodle.address in refused.text and not moodle.asked

        wrong = admin.submit(PAGE, address=moodle.address, platform="moodle", token="0" * 32)
        assert wrong.status_code == 400 and "Nothing was added." in wrong.text
        assert moodle.address in wrong.text and moodle.address not in admin.text(PAGE)

        moodle.lacking = {"moodle/grade:viewhidden"}
        added = admin.submit(PAGE, address=moodle.address, name="lms", **form)
        assert "lacks moodle/grade:viewhidden, in course 7" in added.text
        moodle.lacking = set()
        assert "Courses to read: 1." in admin.submit(f"{PAGE}/test", connector="lms").text
        admin.submit(f"{PAGE}/sync", connector="lms")
        assert school.connector().requested and "about to start" in admin.words(PAGE)

        during = []
        moodle.interfere = lambda what, _: what == ROSTER and during.append(admin.words(PAGE))
        sync_connector(school.workspace, "lms", clock=lambda: NOW)
        school.process()
        assert "Syncing: 0 of 1 course." in during[0] and "Synced" in admin.words(PAGE)
        assert TOKEN not in refused.text + added.text + admin.text(PAGE)

        teacher = served.signed_in(f"u{TEACHER}@example.edu")
        assert "Only each student's last visit is known" in teacher.words("/course", id="7")
        assert "Only their last visit" in teacher.words("/student", id=STOPPED)
        assert "by connector lms: " in admin.words("/setup/status")
        for path in "", "/test", "/sync", "/change", "/remove":
            assert teacher.submit(PAGE + path, connector="lms").status_code == 403

        moodle.token = "a-new-token"
        changed = admin.submit(f"{PAGE}/change", connector="lms", token=moodle.token, courses="7")
        assert "Connected to" in changed.text and moodle.token not in changed.text
        assert school.connector().courses == ("7",)
        admin.submit(f"{PAGE}/remove", connector="lms")
        assert moodle.address not in admin.text(PAGE) and school.enrolled()


def test_with_only_last_visits_no_page_calls_a_raised_student_low(school, moodle):
    moodle.courses[7].tasks.clear()
    with school.database.writing() as connection:
        add_account(connection, f"u{TEACHER}@example.edu")
    school.connect(moodle).sync()
    with Served(school.database, now=NOW).running() as served:
        teacher = served.signed_in(f"u{TEACHER}@example.edu")
        inbox, course = teacher.words("/inbox"), teacher.words("/course", id="7")
        student = teacher.words("/student", id=STOPPED)
    assert inbox.count("See reasons") == 2 and "Low risk" not in inbox + course + student
    assert "Spread of risk" not in course and "by risk" not in student


def make_current(course):
    """Moves a made-up course from its own day to the present."""
    shift = int(time.time() - NOW)
    course.start, course.end, course.tasks = course.start + shift, course.end + shift, []
    for person in course.people.values():
        person.joined, person.visited = (
            person.joined + shift,
            person.visited and person.visited + shift,
        )


def test_the_commands_sync_and_never_bring_back_someone_forgotten(tmp_path, moodle):
    def run(*words, status=0, **given):
        done = CliRunner().invoke(app, [*words, "--data", str(tmp_path)], **given)
        assert done.exit_code == status and TOKEN not in done.output, (done.output, done.exception)
        return done.output

    make_current(moodle.courses[7])
    adding = "connectors", "add", "moodle", moodle.address, "--data", str(tmp_path)
    refused = CliRunner().invoke(app, adding, input="a-wrong-token")
    assert "Nothing was added." in str(refused.exception)
    assert "There are no connectors" in run("connectors")
    assert "Connected to" in run("connectors", "add", "moodle", moodle.address, input=TOKEN + "\n")
    assert "1 courses checked, 1 read, 0 failed" in run("connectors", "sync")
    assert "never started" in run("alerts")
    assert '"synced"' in run("export-student", str(WEAK))
    run("forget", str(WEAK), "--yes")
    assert "1 read" in run("connectors", "sync", "--everything")
    assert not traces(tmp_path, [f"u{WEAK}@example.edu"]) and f",{WEAK}," not in run(
        "students", "--format", "csv"
    )
    run("connectors", "change", "moodle", "--new-token", input="a-wrong-token")
    assert "does not know this token" in run("connectors", "test", "moodle", status=1)
    run("connectors", "sync", status=1)
    assert "The last sync stopped" in run("connectors")
    run("connectors", "remove", "moodle")
    assert "There are no connectors" in run("connectors")


def test_from_a_running_server_to_alerts_in_the_browser(earlybell, canvas):
    make_current(canvas.courses[7])
    server = earlybell.serve()
    link = re.search(r"http://\S+/welcome\?key=(\S+)", server.output.read_text())
    with Visitor(server.url) as admin:
        password = {"password": "only for these tests"}
        admin.submit("/welcome", key=link[1], login=ADMIN, name="Head", **password)
        admin.submit(PAGE, platform="canvas", address=canvas.address, token=TOKEN)
        eventually(lambda: f"Person {NEVER}" in admin.words("/inbox"))
    server.terminate()
    assert server.wait() == 0 and TOKEN not in server.output.read_text()


def test_a_restore_revives_no_removed_connector_and_reads_everything_again(tmp_path):
    settings, backup = Settings(data=tmp_path), io.BytesIO()
    with closing(Database(tmp_path)) as database:
        with database.writing() as connection:
            for name in "kept", "removed":
                given = Connector(name, "moodle", f"{name}.example.edu", prefix=name)
                add_connector(connection, settings, given, TOKEN)
                store.save_cursors(connection, name, {"7": Cursor(NOW)})
        back_up(database, backup)
        with database.writing() as connection:
            store.remove_connector(connection, "removed")
    restore(settings, io.BytesIO(backup.getvalue()), "backup", Choices(replace=True))
    with closing(Database(tmp_path)) as database, database.reading() as connection:
        assert [each.name for each in store.all_connectors(connection)] == ["kept"]
        assert not store.read_cursors(connection, "kept")
