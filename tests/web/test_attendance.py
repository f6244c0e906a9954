"""A register, from its events to the tutor's pages."""

import csv

from tests.web.school import ADMIN, BIO, BIO_TUTOR, Served


def test_the_students_page_shows_their_register_against_the_class(school):
    own, first = ("present", "late", "excused", "absent", "absent", "cancelled"), school.day - 6
    school.send(
        *(
            school.event(
                "attendance", each, day, course=BIO, status=status if each == "b03" else "present"
            )
            for day, status in enumerate(own, first)
            for each in school.classes[BIO]
        )
    )
    with Served(school.database, attendance_threshold=0.8).running() as served:
        tutor = served.signed_in(BIO_TUTOR)
        page, other = (tutor.words("/student", id=each) for each in ("b03", "b04"))
    assert "Attendance 50% Present 1 Late 1 Absent 2 Excused 1 The class's average is" in page
    assert "ame to 2 of 4 classes (50%), under the 80% expected" in page
    assert "Attendance 100% Present 6" in other and "80% expected" not in other


def test_a_course_with_only_a_register_claims_no_coursework_and_no_inactivity(school):
    school.send(
        *(
            school.event("attendance", f"d{number}", day, course="DANCE", status="present")
            for day in range(school.day - 6, school.day)
            for number in range(8)
        )
    )
    school.wait(hours=24)
    with Served(school.database, now=school.now).running() as served:
        head = served.signed_in(ADMIN)
        assert "its risks rest on attendance alone" in head.words("/course", id="DANCE")
        rows = csv.DictReader(head.text("/campus", csv="courses").lstrip("\ufeff").splitlines())
        active = {row["course"]: row["active_last_week"] for row in rows}
    assert active["DANCE"] == "" and active[BIO] == "0.96"
