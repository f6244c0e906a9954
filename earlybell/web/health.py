"""Whether a process is alive and ready. Anyone may ask, so no reason names a host or a folder."""

import logging
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from prometheus_client.metrics_core import GaugeMetricFamily
from prometheus_client.registry import Collector

if TYPE_CHECKING:
    from earlybell.streams.runtime.worker import Worker

CHECK_SECONDS = 3
ANSWER_SECONDS = 5
RESTART_AFTER = 5  # Times `stuck_seconds`.
STORE, BROKER, AGENTS = "store", "broker", "agents"

logger = logging.getLogger(__name__)
Clock = Callable[[], float]


class Verdict(NamedTuple):
    passed: bool
    problems: dict[str, str]


class Dependency:
    """Asked over and over in a thread of its own, so that no probe waits for it."""

    def __init__(self, name: str, ask: Callable[[], None], clock: Clock = time.time) -> None:
        self.name, self._ask, self._clock = name, ask, clock
        self._asked_at: float | None = None  # While an answer is awaited.
        self._answered: bool | None = None
        self._well_since = clock()

    def check(self) -> None:
        self._asked_at = self._clock()
        try:
            self._ask()
        except Exception as error:
            if self._answered is not False:
                logger.error("The %s is not answering: %s", self.name, error)
            self._answered = False
        else:
            if self._answered is False:
                logger.info("The %s answers again.", self.name)
            if self.problem():
                self._well_since = self._clock()
            self._answered = True
        self._asked_at = None

    def problem(self) -> str | None:
        asked_at = self._asked_at
        if self._answered is False or (asked_at and self._clock() - asked_at > ANSWER_SECONDS):
            return f"The {self.name} is not answering."
        return None if self._answered else f"The {self.name} has not answered yet."

    def well_for(self) -> float:
        return 0 if self.problem() else self._clock() - self._well_since

    def keep_checking(self, stopped: threading.Event) -> None:
        while not stopped.is_set():
            self.check()
            stopped.wait(CHECK_SECONDS)


class Health(Collector):
    """`needs` names the checks without which the process is not ready. It shows the others too."""

    def __init__(
        self, role: str, needs: Collection[str], stuck_seconds: float, clock: Clock = time.time
    ) -> None:
        self._role, self._needs, self._stuck_seconds = role, needs, stuck_seconds
        self._clock = clock
        self._joining_since: float | None = clock()
        self.dependencies: list[Dependency] = []
        self.worker: Worker | None = None

    @contextmanager
    def watching(self) -> Iterator[None]:
        stopped = threading.Event()
        for each in self.dependencies:
            threading.Thread(target=each.keep_checking, args=[stopped], daemon=True).start()
        try:
            yield
        finally:
            stopped.set()

    def readiness(self) -> Verdict:
        problems = {name: problem for name, problem in self._checks().items() if problem}
        return Verdict(problems.keys().isdisjoint(self._needs), problems)

    def liveness(self) -> Verdict:
        """Fails only for what a restart may cure: agents that are stuck with all else well."""
        if self.worker and (trouble := self._trouble(self.worker)):
            problem, seconds = trouble
            unexcused = min([seconds, *(each.well_for() for each in self.dependencies)])
            if unexcused > RESTART_AFTER * self._stuck_seconds:
                return Verdict(False, {AGENTS: problem})
        return Verdict(True, {})

    def collect(self) -> Iterator[GaugeMetricFamily]:
        failing = GaugeMetricFamily(
            "earlybell_check_failing",
            "1 for a check of /ready that fails.",
            labels=["role", "check"],
        )
        for name, problem in self._checks().items():
            failing.add_metric([self._role, name], problem is not None)
        yield failing
        if self.worker:
            partitions = self.worker.log.partitions
            yield GaugeMetricFamily("earlybell_partitions", "In the log, in all.", partitions)

    def _checks(self) -> Mapping[str, str | None]:
        checks = {each.name: each.problem() for each in self.dependencies}
        if self.worker:
            trouble = self._trouble(self.worker)
            checks[AGENTS] = trouble[0] if trouble else None
        return checks

    def _trouble(self, worker: "Worker") -> tuple[str, float] | None:
        """What is wrong, and for how long. A spare worker, assigned no partition, is well."""
        now = self._clock()
        if worker.assigned_at is None:
            since = self._joining_since = self._joining_since or now
            return "The agents have not joined their group yet.", now - since
        self._joining_since = None
        if (silent := now - worker.ticked_at) > self._stuck_seconds:
            return f"The agents have not run for {silent:.0f} s.", silent
        if (stalled := worker.stalled_seconds()) > self._stuck_seconds:
            return f"Messages have waited for {stalled:.0f} s with no progress.", stalled
        return None
