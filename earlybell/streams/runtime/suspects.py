"""Decides, when courses fail, which to watch and which to set aside."""

import logging
import uuid
from collections.abc import Iterator

from earlybell.errors import DamagedState
from earlybell.store.state.records import SetAside
from earlybell.streams.core.blame import CoursesFailed, describe

SUSPECTED_SECONDS = 600  # Suspects are scored one by one, which is slow.

logger = logging.getLogger(__name__)


class Suspects(dict[str, float]):
    """Courses that were in hand at an error, and when."""

    def culprits(self, failed: CoursesFailed, now: float) -> Iterator[SetAside]:
        """Those whose state is damaged, or that have failed again, and alone."""
        for courses, error in failed.failures:
            name = next(iter(courses))
            if len(courses) == 1 and (name in self or isinstance(error, DamagedState)):
                reason = describe(error)
                logger.error("Course %r is set aside, and its events are kept. %s", name, reason)
                yield SetAside(name, uuid.uuid4().hex, now, reason)
        self.update({name: now for courses, _ in failed.failures for name in courses})

    def clear_old(self, now: float) -> None:
        for name in [name for name, since in self.items() if now - since > SUSPECTED_SECONDS]:
            del self[name]
