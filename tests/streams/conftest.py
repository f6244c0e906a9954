import pytest

from tests.campus import Campus


@pytest.fixture
def campus(tmp_path):
    return Campus(tmp_path / "data")
