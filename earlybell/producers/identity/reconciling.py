"""Draws what follows from several files together, in whichever order or reading they came."""

from earlybell.producers.chunks import Chunk
from earlybell.producers.identity.moodle_groups import Groups
from earlybell.producers.identity.moodle_places import Places
from earlybell.producers.identity.table_ids import TableIds
from earlybell.producers.memory import Topic
from earlybell.producers.snapshots import Snapshots


class Reconciler:
    def __init__(self, snapshots: Snapshots) -> None:
        self._directory = snapshots.directory
        self._table_ids = TableIds(snapshots.directory)
        self._courses: set[str] = set()

    def observe(self, chunk: Chunk) -> None:
        self._courses |= self._table_ids.observe(chunk)

    def finish(self) -> Chunk:
        directory, chunk = self._directory, Chunk(progress=1.0)
        shelves = directory.memory.changes
        changed = {course for topic, course in shelves if topic in (Topic.GROUP, Topic.PLACE)}
        if any(topic == Topic.LISTED for topic, _ in shelves):
            # A join of ids holds in every course, and may end a doubt in any of them.
            changed |= directory.memory.courses_with(Topic.PLACE)
        courses = set(map(directory.course, self._courses | changed))
        directory.memory.expect(courses)
        for course in sorted(courses):
            if course in self._courses:
                self._table_ids.join_id_numbers(course)
            groups = Groups(directory, course)
            groups.tell_namesakes_apart()
            news = Chunk()
            Places(directory, course).settle(news)
            chunk.events += [*news.events, *groups.submissions()]
            chunk.notes += news.notes if course in self._courses else []
        return chunk
