"""The tutorial and the how-to pages say what the product does."""

import re
import shlex

import pytest
import typer

from earlybell.cli import app
from tests.programs import ROOT, eventually
from tests.web.school import PASSWORD, Visitor

DOCS = ROOT / "docs"
TUTORIAL = (DOCS / "tutorial.md").read_text()
FILES = re.findall(r"as `(\w+\.csv)`.*?```csv\n(.*?)```", TUTORIAL, re.DOTALL)
HOW_TO = {path.name: path.read_text() for path in (DOCS / "how-to").glob("*.md")}


def test_the_tutorial_shows_what_it_says(earlybell):
    earlybell.settings.clear()
    steps = dict(enumerate(re.split(r"^## \d+\. ", TUTORIAL, flags=re.MULTILINE)))
    for name, text in FILES:
        (earlybell.folder / name).write_text(text)

    def run_commands(step):
        commands = re.findall(r"^\$ earlybell (.*)\n((?:[^$`].*\n)+)", steps[step], re.MULTILINE)
        assert commands
        for command, output in commands:
            assert earlybell(*shlex.split(command)).stdout == output

    def inbox_shows(step):
        quotes, words = re.findall(r'"([^"]+)"', steps[step]), tutor.words("/inbox")
        assert quotes and [quote for quote in quotes if quote not in words] == []

    def record(step, student, action):
        [note] = re.findall(r"Type `(.*?)`", steps[step])
        [case] = [row["id"] for row in earlybell.rows("alerts") if row["student"] == student]
        tutor.submit("/student/steps", student=student, case=case, action=action, note=note)
        assert note in tutor.words("/student", id=student)

    run_commands(2)
    run_commands(3)
    server = earlybell.serve()
    key = eventually(lambda: re.search(r"/welcome\?key=(\S+)", server.output.read_text()))[1]
    with Visitor(server.url) as tutor:
        welcomed = tutor.submit("/welcome", key=key, login="me@example.edu", password=PASSWORD)
        assert welcomed.headers["location"] == "/setup"
        inbox_shows(4)
        record(5, "s1", "contacted")
        record(5, "s1", "contacted")  # Both were about her case, though step 6 closes it earlier.
        inbox_shows(5)
        run_commands(6)
        assert "Ed Owen" in tutor.words("/inbox") and "Ada Kern" not in tutor.words("/inbox")
        record(7, "s5", "contacted")
        record(7, "s5", "resolved")
        inbox_shows(7)
        follow_up = tutor.words("/follow-up")
        assert "Contacted 2 100%" in follow_up and "had no open case" not in follow_up


def test_the_how_to_pages_name_real_commands_and_options():
    lines = re.findall(r"(?:^ *|`)earlybell ([^`#>\n]+)", "\n".join(_code()), re.MULTILINE)
    assert lines
    for line in lines:
        command, words = typer.main.get_command(app), line.split()
        command = command.commands[words.pop(0)]
        if words and hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        options = {option for parameter in command.params for option in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= options, line


def test_the_pages_have_the_buttons_that_the_manual_says_to_press():
    templates = "".join(
        path.read_text() for path in (ROOT / "earlybell/web/templates").rglob("*.html")
    ).lower()
    text = " ".join(" ".join([TUTORIAL, *HOW_TO.values()]).split())
    buttons = re.findall(r"[Pp]ress \*\*(.+?)\*\*", text)
    assert buttons and [button for button in buttons if button.lower() not in templates] == []


def test_the_index_lists_every_page():
    index = DOCS / "README.md"
    listed = {DOCS / link for link in re.findall(r"\]\(([^)#]+)", index.read_text())}
    assert set(DOCS.rglob("*.md")) - listed == {index}


def test_every_link_to_a_heading_finds_it():
    links = [
        (page.parent / file if file else page, anchor)
        for page in [ROOT / "README.md", *DOCS.rglob("*.md")]
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#([^)]+)\)", page.read_text())
    ]
    assert links and [(page.name, to) for page, to in links if to not in _anchors(page)] == []


def _anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def _code():
    for text in HOW_TO.values():
        yield from re.findall(r"```sh\n.*?```|`earlybell [^`]+`", text, re.DOTALL)


@pytest.mark.parametrize("as_of", ["2025-09-26", None])
def test_marks_after_the_last_class_raise_an_alert_with_no_further_register(earlybell, as_of):
    for name, text in FILES:
        (earlybell.folder / name).write_text(text)
    earlybell("ingest", "september.csv")
    earlybell("ingest", "marks.csv", *(["--as-of", as_of] if as_of else []))
    raised = [(row["student"], row["kind"]) for row in earlybell.rows("alerts")]
    assert raised == [("s1", "missed_classes"), ("s5", "low_marks")]
