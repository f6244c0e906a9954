"""Each enrolment's risk a week before its course's last close, from the scores that were stored."""

from collections.abc import Hashable, Mapping

from sqlalchemy import select

from earlybell.store.engine.database import Database
from earlybell.store.engine.portable import among
from earlybell.store.schema.core import day_scores
from earlybell.store.state.blobs import is_intact, unpack_scores
from earlybell.store.state.checkpoints import Checkpoints
from earlybell.store.state.editions import ending_edition
from earlybell.streams.core.history.history import stored_students

TREND_DAYS = 7
CLEAR_CHANGE = 0.1  # Of a risk. Less is "steady".
Scored = tuple[int, str]  # A course's last scored day, and its model.


def trend_of(change: float | None) -> str | None:
    if change is None:
        return None
    return "steady" if abs(change) < CLEAR_CHANGE else "rising" if change > 0 else "falling"


class EarlierRisks:
    """A closed day's scores never change, so each course's are read once a day."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._read: dict[str, tuple[Hashable, dict[str, float]]] = {}

    def __call__(self, courses: Mapping[str, Scored]) -> dict[str, dict[str, float]]:
        with self._database.reading() as connection:
            edition = ending_edition(connection, "sight")  # So that the forgotten leave memory.
        stamps = {course: (scored, edition) for course, scored in courses.items()}
        read = {course: own for course, own in self._read.items() if own[0] == stamps.get(course)}
        new = self._from_store({each: courses[each] for each in courses if each not in read})
        self._read = read | {course: (stamps[course], risks) for course, risks in new.items()}
        return {course: risks for course, (_, risks) in self._read.items()}

    def _from_store(self, courses: Mapping[str, Scored]) -> dict[str, dict[str, float]]:
        """Another model's score is left out: it would show the change of model as a trend."""
        own, found = day_scores.c, dict[str, bytes]()
        with self._database.reading() as connection:
            for day, model in set(courses.values()):
                alike = [course for course, scored in courses.items() if scored == (day, model)]
                query = select(own.course, own.scores).where(among(own.course, alike))
                query = query.where(own.day == day - TREND_DAYS, own.model == model)
                found |= {row[0]: row[1] for row in connection.execute(query) if is_intact(row[1])}
        risks: dict[str, dict[str, float]] = {course: {} for course in courses}
        for course, stored in Checkpoints(self._database).without_clicks([*found]):
            ids, scores = stored_students(stored.facts), unpack_scores(found[course])
            by_row = zip(scores["row"].tolist(), scores["risk"].tolist(), strict=True)
            risks[course] = {ids[row]: risk for row, risk in by_row if row < len(ids)}
        return risks
