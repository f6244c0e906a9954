"""The school, for the tests of the site, of delivery and of privacy."""

import shutil
from contextlib import closing
from functools import cache

import pytest
from pydantic import SecretStr

from earlybell.store.engine.database import Database
from earlybell.streams.core.alerts.caseload import Policy
from tests.programs import setting_for
from tests.web.school import School, Served

GENEROUS = Policy(budget=0.1)


def _filled(place):
    School(place, policy=GENEROUS).open().database.close()
    return place


@pytest.fixture(scope="session")
def pristine(tmp_path_factory, request):
    """Gives the place of a store that holds the school, made once for each kind."""

    @cache
    def of_kind(kind):
        if kind == "sqlite":
            return _filled(tmp_path_factory.mktemp("school"))
        return _filled(SecretStr(request.getfixturevalue("postgres").new_database()))

    return of_kind


@pytest.fixture
def database(pristine, store_kind, earlybell, request):
    """A copy of the school's store, with no agents. The `earlybell` command uses it too."""
    if store_kind == "sqlite":
        place = shutil.copytree(pristine(store_kind), earlybell.data)
    else:
        server = request.getfixturevalue("postgres")
        url = server.new_database(like=pristine(store_kind).get_secret_value())
        request.addfinalizer(lambda: server.drop_database(url))
        place = SecretStr(url)
    earlybell.settings |= setting_for(place)
    with closing(Database(place)) as copy:
        yield copy


@pytest.fixture
def served(database):
    with Served(database).running() as running:
        yield running


@pytest.fixture
def school(place):
    """With agents that take further events."""
    return School(place, policy=GENEROUS).open()
