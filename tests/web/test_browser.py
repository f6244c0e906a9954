"""The pages in Chromium."""

import json
import re
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime

import httpx2
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright
from sqlalchemy import update
from standardwebhooks import Webhook

from earlybell.privacy.erasure import forget_person
from earlybell.privacy.person import find_person
from earlybell.store.people.accounts import disable_account, withdraw
from earlybell.store.people.credentials import Kind, revoke_all
from earlybell.store.schema.core import standings
from earlybell.web.rendering import link
from earlybell.workspace import Workspace
from tests.outreach.receivers import SECRET, Mailbox, Receiver
from tests.privacy.traces import traces
from tests.programs import eventually, require_programs
from tests.web.reports import report_a_day
from tests.web.school import ADMIN, ART, BIO, BIO_TUTOR, BOTH, MENTOR, NAMES, PASSWORD, Visitor
from tests.web.term import COURSE, term

QUIET_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
TUTOR, STUDENT, NAME = "tutor@example.org", "wobbly-90210", "Wendy <script>Wobble</script>"
expect.set_options(timeout=60_000)


@pytest.fixture
def store_kind():
    """The other tests of the pages run on both stores."""
    return "sqlite"


@pytest.fixture(scope="module")
def browser(pristine):
    """The school is made first: its agents cannot run inside Playwright's event loop."""
    require_programs("chromium")
    pristine("sqlite")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET_FLAGS)


@pytest.fixture
def page(browser):
    """Fails its test if a script fails, or the policy has to block anything."""
    errors = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error.message))
        page.on("console", lambda said: "Policy" in said.text and errors.append(said.text))
        yield page
    assert errors == []


def findings(page):
    """What axe finds, of any gravity, and whether the page is wider than the screen."""
    found = [
        (each["id"], each["nodes"][0]["html"]) for each in Axe().run(page).response["violations"]
    ]
    too_wide = page.evaluate("document.documentElement.scrollWidth > innerWidth")
    return found + ["too wide"] * too_wide


def first_link(process):
    return eventually(lambda: re.search(r"http\S+/welcome\S+", process.output.read_text()))[0]


def test_from_a_posted_event_to_a_live_alert_to_a_closed_case(page, earlybell):
    events = [
        each | ({"student": STUDENT} if each.get("student") == "s00" else {})
        for each in term(quiet=False)
    ]
    roster = ["course,student,name,tutor_email", f"{COURSE},{STUDENT},{NAME},{TUTOR}"]
    with Mailbox().running() as mailbox, Receiver() as receiver:
        earlybell.settings |= mailbox.settings | {"webhooks": json.dumps({"sis": receiver.webhook})}
        earlybell.settings["alert_floor"] = 0.2  # So that any model raises one with a reason.
        server = earlybell.serve()
        earlybell("ingest", earlybell.write("term.jsonl", events), earlybell.write("r.csv", roster))
        source = earlybell("sources", "add", "lms").stdout
        token = {"Authorization": "Bearer " + re.search(r"[\w-]{32,}", source)[0]}
        invitation = earlybell("accounts", "add", TUTOR, "--course", COURSE).stdout.strip()
        assert httpx2.get(first_link(server)).status_code == 200
        assert httpx2.get(f"{server.url}/api/cases", headers=token).status_code == 401

        page.goto(invitation.replace("http://127.0.0.1:8000", server.url))
        assert findings(page) == []
        page.get_by_label("Password").fill(PASSWORD)
        page.keyboard.press("Enter")
        expect(page.get_by_text("No open cases")).to_be_visible()
        assert findings(page) == []

        mark = {"id": "low", "type": "mark", "time": datetime.now(UTC).isoformat()}
        mark |= {"course": COURSE, "student": STUDENT, "assessment": "Essay", "score": 0.05}
        httpx2.post(f"{server.url}/events", json=mark, headers=token).raise_for_status()
        expect(page.locator("#cases tr.new")).to_contain_text("Scored 5% in Essay")
        expect(page.get_by_role("status")).to_contain_text("1 student may be worth a conversation")
        eventually(lambda: mailbox.mail and receiver.taken)
    assert mailbox.recipients == [TUTOR]
    assert Webhook(SECRET).verify(*receiver.taken[0])["data"]["student"] == STUDENT

    page.get_by_role("link", name=NAME).press("Enter")
    page.get_by_text("Draft a message").press("Enter")
    page.locator("#draft").fill("Shall we talk? A & B")
    assert page.locator("#send-draft").get_attribute("href").endswith("talk%3F%20A%20%26%20B")
    page.get_by_label("Note").fill("Rang her.\n<b>Ill</b> last week.")
    page.get_by_role("button", name="Mark as contacted").press("Enter")
    expect(page.locator(".note")).to_have_text("Rang her.\n<b>Ill</b> last week.")
    page.get_by_role("button", name="Resolved").press("Enter")
    expect(page.get_by_role("heading", name="No open case")).to_be_visible()
    assert findings(page) == []
    page.get_by_role("link", name="Inbox").click()
    expect(page.get_by_text("No open cases")).to_be_visible()
    assert earlybell.rows("alerts")[0]["closed_because"].startswith("resolved")

    assert traces(earlybell.data, [STUDENT, NAME]) == {STUDENT, NAME}
    earlybell("forget", STUDENT, "--yes")
    assert traces(earlybell.data, [STUDENT, NAME, "Rang her"]) == set()
    server.send_signal(signal.SIGTERM)  # With the inbox's stream still open.
    assert server.wait(60) == 0 and "ERROR" not in server.output.read_text()


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (360, "dark")])
def test_every_page_is_accessible_and_loads_nothing_from_elsewhere(page, served, width, scheme):
    asked = set()
    report_a_day(served.database, served.now)
    page.on("request", lambda request: asked.add(request.url))
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    for path in (
        *("/login", link("/welcome", key=served.key(Kind.DEMO, ADMIN))),
        *(link("/student", id=BOTH), link("/course", id=ART), link("/course", id="unknown")),
        *("/students", "/students?q=nobody"),
        *("/campus", "/follow-up", "/review", "/system", "/access-log", "/account"),
    ):
        page.goto(served.url + path)
        assert findings(page) == [], path
    assert all(url.startswith(served.url) for url in asked)


def test_an_inbox_keeps_its_focus_as_it_changes_and_empties_when_the_session_ends(page, served):
    page.goto(served.url + link("/welcome", key=served.key(Kind.DEMO, ADMIN)))
    name = page.get_by_role("link", name="Twocourse")
    name.focus()
    step = f"/api/cases/{served.case(BIO, BOTH).id}/steps"
    served.caller(ADMIN).post(step, json={"action": "contacted"})
    served.now += 1
    expect(page.get_by_text("Contacted today")).to_be_visible()
    expect(name).to_be_focused()
    served.now += 13 * 3600
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_a_lone_teachers_report_is_one_file_that_works_by_itself(page, earlybell):
    log = ["Time,User full name,Event context,Component,Event name,Description"]
    for each in term():
        if each["type"] == "activity":
            when, name = datetime.fromisoformat(each["time"]), f"Pupil {each['student']}"
            number = re.search(r"\d+", each["student"])[0]
            said = f"The user with id '1{number}' viewed the course with id '7'."
            log.append(
                f'"{when:%d/%m/%y, %H:%M}",{name},Course: Biology,System,Course viewed,{said}'
            )
    book = ["First name,Last name,ID number,Assignment: Essay (Percentage)"]
    book += [f"Pupil,s{number:02d},,{60 + number // 2} %" for number in range(60)]
    files = earlybell.write("log.csv", log), earlybell.write("grades.csv", book)
    done = earlybell("report", *files, "--course", "Biology", "--date-order", "dmy")
    assert not earlybell.data.exists()

    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto((earlybell.folder / done.stdout.strip()).as_uri())
    rows = page.locator("#list tbody tr:visible")
    expect(rows).to_have_count(61)
    expect(rows.filter(has_text="Pupil quiet")).to_contain_text("Stopped: no activity")
    assert findings(page) == [] and len(asked) == 1
    page.get_by_label("Name or id").fill("QUIËT pupil")
    expect(rows).to_have_count(1)
    page.get_by_label("Name or id").fill("")
    page.locator("#list").get_by_label("Status").select_option("No case")
    expect(rows.filter(has_text="Pupil quiet")).to_have_count(0)
    for first in "60%", "89%":
        page.get_by_role("button", name="Average mark").press("Enter")
        expect(rows.first).to_contain_text(first)
    page.locator("#grid-table").get_by_role("button", name="Essay").click()
    page.locator("#grid-table").get_by_role("button", name="Essay").click()
    expect(page.locator("#grid-table tbody tr").first).to_contain_text("89%")


def check_the_demos_roles(demo):
    links = re.findall(r"http\S+/welcome\S+", demo.output.read_text())[1:]
    with ExitStack() as stack:
        visitors = [stack.enter_context(Visitor(demo.url)) for _ in links]
        assert all(own.get(link).is_redirect for own, link in zip(visitors, links, strict=True))
        adviser, lecturer, _, head, officer = visitors
        assert "Assigned to me 1 Snoozed 1" in adviser.words("/inbox")
        advised, taught, grouped, led, none = (
            len(own.text("/students.csv").splitlines()) - 1 for own in visitors
        )
        assert advised > 100 and none == 0 < grouped < taught < led
        assert "Wellbeing" in lecturer.words("/referrals")
        assert "/student?" in head.text("/overdue")
        assert "Referrals (2)" in officer.words("/referrals")


def test_the_demo_opens_signed_in_keeps_moving_and_tells_nobody(page, earlybell, monkeypatch):
    opened = earlybell.folder / "opened"
    opener = earlybell.write("browser", ["#!/bin/sh", f'echo "$1" > {opened}'])
    opener.chmod(0o700)
    monkeypatch.setenv("BROWSER", str(opener))
    with Receiver() as receiver:
        earlybell.settings["webhooks"] = json.dumps({"real": receiver.webhook})
        demo = earlybell.serve("demo")
        address = eventually(lambda: opened.exists() and opened.read_text().strip())
        page.goto(address)
        expect(page.get_by_text("None of these people is real")).to_be_visible()
        alerts = page.locator("#cases tbody tr").filter(has_not_text="has raised a concern")
        expect(alerts.first).to_contain_text("Alert")
        assert httpx2.get(address).status_code == 410
        assert httpx2.get(first_link(demo)).headers["location"] == "/inbox"
        check_the_demos_roles(demo)
        page.get_by_role("link", name="System").click()
        expect(page.get_by_text("ROC AUC").first).to_be_visible()
        expect(page.locator(".figure b").first).to_have_text(re.compile("[1-9]"))
        demo.terminate()
        assert demo.wait(60) == 0 and not receiver.taken


def forget(settings, student):
    with Workspace(settings, adopt_log=True) as workspace:
        with workspace.database.reading() as connection:
            person = find_person(connection, student)
        forget_person(workspace, person)


@pytest.mark.parametrize("ending", ["disable", "withdraw", "sign out", "forget"])
def test_an_open_inbox_lets_go_of_students_before_any_heartbeat(served, page, ending):
    """The site's clock moves by less than a heartbeat, however long the browser takes."""
    with served.database.writing() as connection:
        connection.execute(update(standings).filter_by(student="b07").values(watch=True))
    page.goto(f"{served.url}/welcome?key={served.key(Kind.DEMO, BIO_TUTOR)}")
    with page.expect_response("**/inbox/live"):
        page.reload()
    expect(page.locator("#watch")).to_contain_text("b07")
    if ending == "forget":
        with ThreadPoolExecutor() as apart:  # The agents cannot run in Playwright's event loop.
            apart.submit(forget, served.site.settings, "b07").result()
    else:
        with served.database.writing() as connection:
            if ending == "disable":
                disable_account(connection, BIO_TUTOR)
            elif ending == "withdraw":
                withdraw(connection, BIO_TUTOR, [BIO], [])
            else:
                revoke_all(connection, BIO_TUTOR, Kind.SESSION)
    served.now += 1
    expect(page.locator("main")).not_to_contain_text("b07", timeout=15_000)
    if ending == "forget":
        expect(page.locator("body")).to_contain_text(NAMES[BOTH])
    else:  # The page may be on its way to the sign-in, which a locator waits for.
        expect(page.locator("html")).not_to_contain_text(NAMES[BOTH])


@pytest.mark.parametrize(
    ("address", "ending"),
    [
        (link("/student", id="b07"), "disable"),
        (link("/student", id="b07"), "forget"),
        (link("/course", id=BIO), "withdraw"),
        (link("/course", id=BIO), "forget"),
    ],
)
def test_other_open_pages_let_go_of_students_too(served, page, address, ending):
    page.goto(f"{served.url}/welcome?key={served.key(Kind.DEMO, BIO_TUTOR)}")
    page.goto(served.url + address)
    expect(page.locator("main")).to_contain_text("b07")
    if ending == "forget":
        with ThreadPoolExecutor() as apart:
            apart.submit(forget, served.site.settings, "b07").result()
    else:
        with served.database.writing() as connection:
            if ending == "disable":
                disable_account(connection, BIO_TUTOR)
            else:
                withdraw(connection, BIO_TUTOR, [BIO], [])
    expect(page.locator("main")).not_to_contain_text("b07", timeout=15_000)


def test_a_note_being_typed_outlasts_the_erasure_of_someone_else(served, page):
    page.goto(f"{served.url}/welcome?key={served.key(Kind.DEMO, BIO_TUTOR)}")
    page.goto(served.url + link("/student", id=BOTH))
    note, before = page.locator("[name=note]"), page.get_attribute("main", "data-sight")
    note.fill("Rang twice")
    with ThreadPoolExecutor() as apart:
        apart.submit(forget, served.site.settings, "b07").result()
    expect(page.locator("main")).not_to_have_attribute("data-sight", before)
    expect(note).to_have_value("Rang twice")
    expect(note).to_be_focused()


def enter(page, served, address, login=BIO_TUTOR):
    page.goto(f"{served.url}/welcome?key={served.key(Kind.DEMO, login)}")
    page.goto(served.url + address)


def test_an_adviser_finds_a_student_from_another_page_by_keyboard_on_a_phone(served, page):
    page.set_viewport_size({"width": 360, "height": 800})
    enter(page, served, "/follow-up", MENTOR)
    page.get_by_role("navigation", name="Main").get_by_role("link").last.focus()
    page.keyboard.press("Tab")
    page.keyboard.type("TWOCOURSE, emile\n")
    last_cell = page.get_by_role("cell", name="None noted")
    last_cell.scroll_into_view_if_needed()
    expect(last_cell).to_be_in_viewport(ratio=0.99)
    page.get_by_role("link", name=NAMES[BOTH]).press("Enter")
    expect(page.get_by_role("heading", name=NAMES[BOTH])).to_be_visible()


def test_a_phone_shows_every_cell_and_ticks_outlast_a_live_update(served, page):
    page.set_viewport_size({"width": 360, "height": 800})
    for address in "/campus", "/students", "/system", link("/course", id=BIO), "/inbox":
        enter(page, served, address, ADMIN)
        cut_off = (
            "cells => cells.filter(c => !c.offsetWidth || c.getBoundingClientRect().right > 360)"
        )
        assert page.locator(".folds tbody td, .folds .sort").evaluate_all(cut_off) == [], address
    page.locator("#cases").get_by_role("link", name="Student", exact=True).press("Enter")
    expect(page.locator("#cases tbody th").first).to_contain_text("Arno Artist")
    page.locator("#cases").get_by_label("Tick all").check()
    page.get_by_label("Tick Arno Artist").uncheck()
    step = f"/api/cases/{served.case(BIO, BOTH).id}/steps"
    served.caller(ADMIN).post(step, json={"action": "contacted"})
    served.now += 1
    expect(page.get_by_text("Contacted today")).to_be_visible()
    expect(page.locator("#cases tbody input:checked")).to_have_count(2)


def test_a_double_click_adds_one_note_and_keeps_the_draft(served, page):
    enter(page, served, link("/student", id=BOTH))
    page.get_by_text("Draft a message").click()
    page.locator("#draft").fill("My own words")
    page.locator("[name=note]").fill("Rang twice")
    page.locator("[name=until]").fill("2001-01-01")
    page.get_by_role("button", name="Add note").dblclick()
    expect(page.get_by_text("The note is saved.")).to_be_visible()
    expect(page.locator(".note")).to_have_count(1)
    expect(page.locator("[name=note]")).to_have_value("")
    expect(page.locator("#draft")).to_have_value("My own words")
    page.get_by_role("button", name="Add note").click()
    expect(page.get_by_text("The note is empty.")).to_be_visible()
    assert findings(page) == [] and page.url == served.url + link("/student", id=BOTH)


@pytest.mark.parametrize(("login", "kept"), [(BIO_TUTOR, "Half a thought"), (ADMIN, "")])
def test_a_note_being_typed_when_the_sign_in_ends_returns_to_its_author(served, page, login, kept):
    enter(page, served, link("/student", id=BOTH))
    page.locator("[name=note]").fill("Half a thought")
    served.now += 13 * 3600
    page.get_by_label("E-mail or login").fill(login)
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    page.wait_for_url("**/student?*")
    expect(page.locator("[name=note]")).to_have_value(kept)


def test_a_table_with_the_focus_stays_live_and_a_page_follows_midnight(served, page):
    enter(page, served, link("/course", id=BIO))
    table = page.get_by_role("region", name="The list of students")
    table.focus()
    step = f"/api/cases/{served.case(BIO, BOTH).id}/steps"
    served.caller(ADMIN).post(step, json={"action": "resolved"})
    expect(table).to_contain_text("Resolved on")
    expect(table).to_be_focused()
    served.now += 12 * 3600
    enter(page, served, link("/student", id="b07"))
    expect(page.get_by_text("Last active yesterday")).to_be_visible()
    served.now += 11 * 3600
    expect(page.get_by_text("Last active 2 days ago")).to_be_visible(timeout=15_000)


def test_from_a_fresh_server_to_an_uploaded_course(page, earlybell):
    page.goto(first_link(earlybell.serve()))
    page.get_by_label("E-mail or login").fill(ADMIN)
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    page.set_viewport_size({"width": 360, "height": 700})
    page.get_by_role("link", name="Bring in a course").click()
    expect(page.get_by_role("heading", name="What to upload")).to_be_visible()
    assert findings(page) == []
    for file in (
        earlybell.write("log.csv", ["student,time", "a,01/02/24 10:00", "b,03/02/24 10:00"]),
        earlybell.write("class.csv", ["student,name", f"a,{NAME}", "b,Bo"]),
    ):
        page.set_input_files("[name=files]", file)  # The second joins the first.
    page.get_by_role("button", name="Read the files").click()
    page.get_by_label("What does 01/02/03 mean").select_option("dmy")
    page.get_by_role("button", name="Read again").click()
    expect(page.get_by_text("1 Feb 2024 to 3 Feb 2024")).to_be_visible()
    assert findings(page) == []
    page.get_by_label("The course's name").fill("Kites")
    page.get_by_role("button", name="Make the course").click()
    expect(page.get_by_role("heading", name="Kites")).to_be_visible()
    expect(page.get_by_role("link", name=NAME)).to_be_visible()
