"""Carries out plans, a round at a time, and records how each went."""

import random
import time
import traceback
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

from chaos import checker, term
from chaos.deployment import Deployment
from chaos.faults.outages import CannotRun
from chaos.load import TERM_SOURCE, connect, send
from chaos.plan import Plan
from chaos.run import LATEST_STRIKE_SECONDS, Run
from chaos.waiting import PATIENCE_SECONDS, wait_for
from scripts.local_kafka import Broker
from scripts.local_postgres import Postgres


@dataclass
class Outcome:
    plan: Plan
    folder: Path
    recoveries: dict[str, float] = field(default_factory=dict)
    not_run: dict[str, str] = field(default_factory=dict)
    checked: Counter[str] = field(default_factory=Counter)
    stage: str = "start"
    failure: str = ""


class Suite:
    def __init__(self, folder: Path, broker: Broker, postgres: Postgres, seeds: list[int]) -> None:
        """Runs each seed's term with no fault, to have something to compare with."""
        self._folder, self._broker, self._postgres = folder, broker, postgres
        self._terms = {seed: term.term(seed) for seed in seeds}
        with self._deploy("undisturbed") as calm, closing(connect(broker.address)) as producer:
            calm.add_worker()
            wait_for("the undisturbed worker", lambda: calm.check_running() or calm.is_balanced())
            for steps in self._terms.values():
                send(producer, calm.events, TERM_SOURCE, [each for step in steps for each in step])
            wait_for(
                "the undisturbed run",
                lambda: calm.check_running() or checker.is_at_rest(calm),
                PATIENCE_SECONDS + 10 * len(seeds),
            )
            self._undisturbed = {seed: checker.read_results(calm, seed) for seed in seeds}

    def prepare(self, seed: int) -> Run:
        deployment = self._deploy(f"seed-{seed}")
        return Run(seed, deployment, self._postgres, self._terms[seed], self._undisturbed[seed])

    def carry_out(self, plans: list[Plan]) -> list[Outcome]:
        """Plans that share an outage, all at once."""
        with ThreadPoolExecutor(len(plans)) as threads, ExitStack() as stack:
            runs = [stack.enter_context(self.prepare(plan.seed)) for plan in plans]
            outcomes = [
                Outcome(plan, run.deployment.folder) for plan, run in zip(plans, runs, strict=True)
            ]
            list(threads.map(_attempt, [_begin] * len(runs), runs, outcomes))
            if outage := plans[0].outage:
                for run, outcome in zip(runs, outcomes, strict=True):
                    if not outcome.failure:
                        run.advance()
                        run.deployment.hang_up()
                time.sleep(random.Random(plans[0].seed).uniform(0, LATEST_STRIKE_SECONDS))
                outage(self._broker, self._postgres)
            list(threads.map(_attempt, [_go_on] * len(runs), runs, outcomes))
        return outcomes

    def _deploy(self, name: str) -> Deployment:
        database = self._postgres.new_database()
        return Deployment(self._folder / name, self._broker.address, database, **term.SETTINGS)


def _begin(run: Run, outcome: Outcome) -> None:
    run.faults_left = len(outcome.plan.names())
    run.begin()


def _go_on(run: Run, outcome: Outcome) -> None:
    _, outage, faults = outcome.plan
    if outage:
        outcome.stage = outage.__name__
        outcome.recoveries[outcome.stage] = run.recovery()
    for number, fault in enumerate(faults):
        outcome.stage = fault.__name__
        run.faults_left = len(faults) - number
        try:
            outcome.recoveries[outcome.stage] = fault(run)
        except CannotRun as why:
            outcome.not_run[outcome.stage] = str(why)
    outcome.stage = "the final check"
    outcome.checked = run.finish()


def _attempt(step: Callable[[Run, Outcome], None], run: Run, outcome: Outcome) -> None:
    """A seed that fails is stopped, and the others go on."""
    try:
        if not outcome.failure:
            step(run, outcome)
    except Exception as error:
        outcome.failure = f"{type(error).__name__}: {error}"
        (outcome.folder / "failure.log").write_text(traceback.format_exc())
        run.close()
