from contextlib import closing

import pytest

from earlybell.producers.connectors import http
from tests.connectors.canvas import Canvas
from tests.connectors.connected import Connected
from tests.connectors.made_up import troubled_course
from tests.connectors.moodle import Moodle


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The seconds that a connector would have waited."""
    waited = []
    monkeypatch.setattr(http.Client, "pause", lambda _, seconds: waited.append(seconds))
    return waited


@pytest.fixture
def moodle():
    with Moodle(troubled_course()) as site:
        yield site


@pytest.fixture
def canvas():
    with Canvas(troubled_course()) as site:
        yield site


@pytest.fixture(params=["moodle", "canvas"])
def site(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def school(tmp_path):
    with closing(Connected(tmp_path)) as school:
        yield school
