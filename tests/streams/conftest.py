import pytest

from tests.campus import Campus


@pytest.fixture
def campus(place):
    return Campus(place)
