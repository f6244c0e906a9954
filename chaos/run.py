"""One seed: an installation under load, to which faults are done, and then the verdict."""

import math
import random
import signal
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import TypeVar

from chaos import checker, term
from chaos.deployment import Deployment
from chaos.load import DIRECT_SOURCE, GATEWAY_SOURCE, LIVE_COURSES, TERM_SOURCE, Load
from chaos.process import Process
from chaos.waiting import Failure, expect, wait_for
from scripts.local_postgres import Postgres

SETTLE_SECONDS = 45
LATEST_STRIKE_SECONDS = 3
T = TypeVar("T")


class Run(ExitStack):
    def __init__(
        self,
        seed: int,
        deployment: Deployment,
        postgres: Postgres,
        steps: list[list[term.Parcel]],
        undisturbed: checker.Results,
    ) -> None:
        super().__init__()
        self.seed, self.chance, self.postgres = seed, random.Random(seed), postgres
        self.deployment = self.enter_context(deployment)
        self._unsent, self._undisturbed = steps[:], undisturbed
        self.faults_left = 1

    def begin(self) -> None:
        said = self.deployment.command("sources", "add", GATEWAY_SOURCE).splitlines()
        (token,) = (line for line in said if " " not in line)
        self.deployment.add_gateway()
        self.deployment.add_worker()
        self.load = self.enter_context(Load(self.deployment, token, self.seed))
        self.wait_for("the first worker", self.deployment.is_balanced)
        self.load.deliver(TERM_SOURCE, [each for s in self._take(term.QUIET_STEPS) for each in s])
        self.load.start()
        self.recovery()

    def advance(self) -> None:
        """Let one fault's share of the term go."""
        self.load.steps += self._take(math.ceil(len(self._unsent) / max(1, self.faults_left)))

    def await_moment(self) -> None:
        """Return at a random moment, while days are closing."""
        self.advance()
        time.sleep(self.chance.uniform(0, LATEST_STRIKE_SECONDS))

    def have_workers(self, count: int) -> list[Process]:
        while len(self.deployment.workers) < count:
            self.deployment.add_worker()
        self.wait_for("the workers to share the partitions", self.deployment.is_balanced)
        return self.deployment.workers[:]

    def stop(self, *processes: Process) -> None:
        for process in processes:
            self.deployment.release(process).send(signal.SIGTERM)
        for process in processes:
            process.ends(0)

    def wait_for(self, what: str, check: Callable[[], T | None]) -> T:
        def while_all_run() -> T | None:
            self.deployment.check_running()
            return check()

        return wait_for(what, while_all_run)

    def recovery(self, but: str | None = None) -> float:
        """Seconds until a click sent from now on has been scored in each partition."""
        started, before = time.monotonic(), len(self.load.acknowledged)
        courses = [name for name in LIVE_COURSES if name != but]
        # A student of their own, so that nothing sent earlier can stand in for these.
        self.load.deliver(
            DIRECT_SOURCE, [self.load.fresh_clicks(name, [100 + before]) for name in courses]
        )
        query = "SELECT course FROM standings WHERE student = %s AND activity > 0"
        self.wait_for(
            "every live course to be scored again",
            lambda: len(self.deployment.sql(query, f"s{100 + before}")) == len(courses),
        )
        return time.monotonic() - started

    def store_term(self) -> None:
        """Send the rest of the term, and wait until it is in the checkpoints."""
        self._send_rest()
        sent = sum(each.events for by, each in self.load.acknowledged[:] if by == TERM_SOURCE)
        self.wait_for(
            "the term to be stored",
            lambda: checker.applied(self.deployment, [TERM_SOURCE]) >= sent,
        )

    def finish(self) -> Counter[str]:
        """Stop the load and check the results. Returns how much was checked."""
        self.end_load()
        self.stop(*self.deployment.workers, *self.deployment.gateways)
        found = self.results()
        expect(not (wrong := self.problems(found)), "; ".join(wrong))
        return Counter(
            events=self.load.events(),
            cases=len(found.cases),
            announced=len(set(found.announced)),
            repeated=len(found.announced) - len(set(found.announced)),
        )

    def end_load(self) -> None:
        self._send_rest()
        self.wait_for("the last events to be acknowledged", self.load.has_finished)
        self.settle()

    def settle(self) -> None:
        """Give the workers time to store everything. What they never store, the checker names."""
        with suppress(Failure):
            wait_for("", lambda: checker.is_at_rest(self.deployment), SETTLE_SECONDS)
        self.deployment.check_running()

    def results(self) -> checker.Results:
        return checker.read_results(self.deployment, self.seed)

    def problems(self, found: checker.Results) -> list[str]:
        return checker.problems(found, self.load.events(), self.load.clicks(), self._undisturbed)

    def _send_rest(self) -> None:
        self.load.steps += self._take(len(self._unsent))
        self.wait_for("the term to be sent", lambda: not self.load.steps)

    def _take(self, count: int) -> list[list[term.Parcel]]:
        taken, self._unsent = self._unsent[:count], self._unsent[count:]
        return taken
