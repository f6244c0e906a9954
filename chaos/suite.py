"""Carries out plans, a round at a time, and records how each went."""

import random
import time
import traceback
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from chaos import checker, term
from chaos.deployment import Deployment
from chaos.faults.outages import CannotRun, lose_leader
from chaos.load import TERM_SOURCE, connect, send
from chaos.plan import CUTS, Plan
from chaos.run import LATEST_STRIKE_SECONDS, Run
from chaos.waiting import PATIENCE_SECONDS, wait_for
from scripts.local_kafka import LIGHT_USE, Broker, Cluster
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

    def prepare(self, seed: int, kafka: str | None = None) -> Run:
        deployment = self._deploy(f"seed-{seed}", kafka)
        return Run(seed, deployment, self._postgres, self._terms[seed], self._undisturbed[seed])

    def carry_out(self, plans: list[Plan]) -> list[Outcome]:
        """Plans that share an outage, all at once."""
        first, outage, _ = plans[0]
        with ThreadPoolExecutor(len(plans)) as threads, ExitStack() as stack:
            cluster = None
            if outage is lose_leader:
                cluster = stack.enter_context(Cluster(self._folder / f"kafka-{first}", LIGHT_USE))
            kafka = cluster.address if cluster else None
            runs = [stack.enter_context(self.prepare(plan.seed, kafka)) for plan in plans]
            outcomes = [
                Outcome(plan, run.deployment.folder) for plan, run in zip(plans, runs, strict=True)
            ]

            def all_do(step: Callable[[Run, Outcome], None]) -> None:
                list(threads.map(partial(_attempt, step), runs, outcomes))

            all_do(_begin)
            if outage and outage not in CUTS:
                all_do(_brace)
                time.sleep(random.Random(first).uniform(0, LATEST_STRIKE_SECONDS))
                if cluster:
                    with lose_leader(cluster, [run.deployment.events for run in runs]):
                        all_do(_recover)
                else:
                    outage(self._broker, self._postgres)
                    all_do(_recover)
            all_do(_go_on)
        return outcomes

    def _deploy(self, name: str, kafka: str | None = None) -> Deployment:
        kafka, database = kafka or self._broker.address, self._postgres.new_database()
        return Deployment(self._folder / name, kafka, database, **term.SETTINGS)


def _begin(run: Run, outcome: Outcome) -> None:
    run.faults_left = len(outcome.plan.names())
    run.begin()


def _brace(run: Run, outcome: Outcome) -> None:
    outcome.stage = outcome.plan.names()[0]
    run.advance()
    run.deployment.hang_up()


def _recover(run: Run, outcome: Outcome) -> None:
    outcome.recoveries[outcome.stage] = run.recovery()


def _go_on(run: Run, outcome: Outcome) -> None:
    _, outage, faults = outcome.plan
    if outage and outage in CUTS:
        faults = [outage, *faults]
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
