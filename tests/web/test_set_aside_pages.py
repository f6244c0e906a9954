"""The pages of a course that is set aside say so, and those of the others do not."""

from sqlalchemy import update

from earlybell.store.schema.core import fact_chunks
from tests.web.school import ADMIN, ART, ART_TUTOR, BIO, BIO_TUTOR, BOTH, MENTOR, School, Served

NOTICE = f"{BIO} is set aside after a fault"


def test_those_who_see_a_damaged_course_are_told_and_keep_its_cases(tmp_path):
    school = School(tmp_path).open()
    with school.database.writing() as connection:
        connection.execute(
            update(fact_chunks).where(fact_chunks.c.course == BIO).values(facts=b"?")
        )
    school.restart()
    school.outlast_failures()
    with Served(school.database).running() as site:
        tutor, mentor = site.signed_in(BIO_TUTOR), site.signed_in(MENTOR)
        assert NOTICE in (inbox := tutor.words("/inbox")) and "Twocourse" in inbox
        assert NOTICE in " ".join(tutor.get("/course", params={"id": BIO}).text.split())
        student = mentor.words("/student", id=BOTH)
        assert NOTICE in student and "cannot be read" in student and "Essay" in student
        assert "set aside" not in site.signed_in(ART_TUTOR).words("/course", id=ART)
        assert "The stored state is damaged" in site.signed_in(ADMIN).words("/system")
