"""A site whose workers are other processes."""

from earlybell.web.context import CLASSROOM_SECONDS
from tests.campus import COURSE, Campus, at
from tests.web.school import Served


def test_it_follows_the_ids_that_a_worker_joins_later(tmp_path):
    campus = Campus(tmp_path).open_course(size=3)
    campus.now = at(9).timestamp()
    campus.send(campus.event("activity", "lms-7", day=7, count=5))
    campus.wait(hours=1)
    served = Served(campus.database, now=campus.now)

    def clicks():
        served.now += CLASSROOM_SECONDS + 1
        heatmap = served.site.classroom(COURSE).heatmap("s01")
        return sum(cell.times for row in heatmap.rows.values() for cell in row)

    assert clicks() == 0
    campus.send(campus.event("alias", day=9, name="s01", ids=["lms-7"]))
    assert clicks() == 5
