"""The school, for the tests of the site, of delivery and of privacy."""

import shutil
from contextlib import closing

import pytest

from earlybell.store.database import Database
from earlybell.streams.alerts.caseload import Policy
from tests.web.school import School, Served

GENEROUS = Policy(budget=0.1)


@pytest.fixture(scope="session")
def pristine(tmp_path_factory):
    school = School(tmp_path_factory.mktemp("school"), policy=GENEROUS).open()
    school.database.close()
    return school.database.folder


@pytest.fixture
def database(pristine, tmp_path):
    """A copy of the school's store, with no agents."""
    with closing(Database(shutil.copytree(pristine, tmp_path / "data"))) as copy:
        yield copy


@pytest.fixture
def served(database):
    with Served(database).running() as running:
        yield running


@pytest.fixture
def school(tmp_path):
    """With agents that take further events."""
    return School(tmp_path / "school", policy=GENEROUS).open()
