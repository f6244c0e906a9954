"""When much of a class goes at once, its page says so."""

import pytest

from tests.campus import Campus
from tests.web.test_coursework import pages


@pytest.mark.parametrize("gone, is_said", [(8, True), (3, False)])
def test_the_course_page_says_when_many_stop_together(tmp_path, gone, is_said):
    campus = Campus(tmp_path).open_course(size=20)
    absent = campus.students[:gone]
    clicks = [each for day in range(30) for each in campus.clicks(day, absent * (day > 14))]
    campus.backfill(clicks, through=29)
    course, _ = pages(campus, "s00")
    assert (f"{gone} students stopped coming in the week from" in course) == is_said
    assert sorted(campus.alerted()) == absent
