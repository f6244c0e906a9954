"""Who sees whom in a school, and the operator's commands on its store."""

import json
from unittest.mock import patch

from typer.testing import CliRunner

from earlybell.cli.accounts import app
from earlybell.store.cases.enrolments import find_enrolments
from earlybell.store.people.scope import Viewer


def sees(school, tutor):
    """As "COURSE/STUDENT", and each course whose page and CSV they may open."""
    viewer = Viewer(tutor, tutor, admin=False)
    with school.database.reading() as connection:
        found = find_enrolments(connection, viewer)
        pages = {each.course for each in found if viewer.may_open(connection, each.course)}
    return {f"{each.course}/{each.student}" for each in found} | pages


def accounts(school, *words):
    with patch("earlybell.settings.load_settings", return_value=school.workspace.settings):
        return CliRunner().invoke(app, words, catch_exceptions=False)


def listed(school, *words):
    rows = json.loads(accounts(school, *words, "--format", "json").stdout)
    return rows if words else {row["login"]: row for row in rows}
