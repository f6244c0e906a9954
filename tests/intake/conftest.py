from contextlib import closing

import pytest

from tests.intake.school import School


@pytest.fixture
def school(tmp_path):
    with closing(School(tmp_path)) as school:
        yield school
