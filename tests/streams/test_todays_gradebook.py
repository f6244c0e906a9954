"""A gradebook's marks are dated on the day that it is read, which has not closed yet."""

import pytest

from tests.campus import Campus


@pytest.mark.parametrize("earlier_days", [0, 10])
def test_the_first_case_is_for_the_highest_risk_in_todays_marks(tmp_path, earlier_days):
    campus = Campus(tmp_path)
    campus.students = [f"s{number:02d}" for number in range(20)]
    clicks = [click for day in range(10 - earlier_days, 10) for click in campus.clicks(day)]
    marks = [
        campus.event("mark", student, 10, 9, assessment=name, score=score)
        for name in ("Essay", "Quiz", "Test")
        for student, score in (dict.fromkeys(campus.students, 0.8) | {"s03": 0.1}).items()
    ]
    campus.backfill(clicks + marks, through=9)
    assert [(alert["student"], alert["kind"], alert["day"]) for alert in campus.alerts()] == [
        ("s03", "low_marks", 10)
    ]


def test_todays_gradebook_gives_about_the_risks_that_its_close_will(tmp_path):
    def risks(through):
        campus = Campus(tmp_path / str(through))
        campus.students = [f"s{number:02d}" for number in range(20)]
        clicks = [click for day in range(11) for click in campus.clicks(day)]
        scores = dict.fromkeys(campus.students, 0.7) | {"s03": 0.3}
        marks = [
            campus.event("mark", student, 10, 9, assessment=name, score=score)
            for name in ("Essay", "Quiz")
            for student, score in scores.items()
        ]
        campus.backfill(clicks + marks, through=through)
        return campus.standing("s03")["risk"]

    assert risks(9) == pytest.approx(risks(10), abs=0.1)
