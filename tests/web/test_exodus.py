"""When much of a class goes at once, its page says so."""

import pytest

from tests.campus import Campus, on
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


@pytest.mark.parametrize("through, is_said", [(29, False), (39, True), (49, False)])
def test_the_course_page_says_when_it_has_noticed_a_break(tmp_path, through, is_said):
    campus = Campus(tmp_path).open_course(size=40)
    away = campus.students[6:]
    days = range(through + 1)
    clicks = [each for day in days for each in campus.clicks(day, away * (30 <= day < 44))]
    campus.backfill(clicks, through=through)
    course, _ = pages(campus, "s00")
    assert ("Far fewer students than usual have come since 1 Oct" in course) == is_said
    assert ("Far fewer" in course) == is_said and not campus.alerted()


def test_the_days_around_a_weekly_class_s_declared_break_are_no_lull(tmp_path):
    campus = Campus(tmp_path).open_course(size=40)
    half_term = [{"start": on(34), "end": on(38)}]
    events = [campus.event("course", start=on(0), end=on(97), breaks=half_term)]
    events += [click for day in range(0, 29, 7) for click in campus.clicks(day)]
    campus.backfill(events + campus.clicks(41, campus.students[1:]), through=41)
    course, _ = pages(campus, "s00")
    assert "Far fewer" not in course
