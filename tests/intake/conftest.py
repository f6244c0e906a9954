from contextlib import closing

import pytest

from tests.intake.school import School


@pytest.fixture
def school(tmp_path, place):
    with closing(School(tmp_path, place)) as school:
        yield school
