"""Workers and gateways that are killed, frozen, added and stopped."""

import signal
import time
from contextlib import suppress

import psutil

from chaos import term
from chaos.load import TERM_SOURCE
from chaos.process import Process
from chaos.run import Run
from chaos.waiting import expect

CATCH_SECONDS = 10


def kill_worker(run: Run) -> float:
    """The other takes over, with no help."""
    victim = run.chance.choice(run.have_workers(2))
    _halt(run, victim)
    run.deployment.release(victim).kill()
    return run.recovery()


def freeze_worker(run: Run) -> float:
    """It wakes with partitions that have passed to the other, and events that it has not saved."""
    victim = run.chance.choice(run.have_workers(2))
    _halt(run, victim)
    seconds = run.recovery()
    victim.send(signal.SIGCONT)
    run.have_workers(2)
    run.recovery()
    return seconds


def join_and_leave(run: Run) -> float:
    joining = run.deployment.add_worker()
    run.wait_for("a new worker", lambda: joining.get("/metrics"))
    run.advance()
    leaving = run.chance.choice(run.have_workers(2))
    time.sleep(run.chance.random())
    run.deployment.release(leaving).send(signal.SIGTERM)
    seconds = run.recovery()
    leaving.ends(0)
    return seconds


def kill_gateway(run: Run) -> float:
    """Requests that it had not answered are sent again, to the next one."""
    run.await_moment()
    run.deployment.release(run.deployment.gateways[0]).kill()
    started, gateway = time.monotonic(), run.deployment.add_gateway()
    run.wait_for("a new gateway", lambda: gateway.get("/health"))
    return time.monotonic() - started


def kill_training(run: Run) -> float:
    """First the training's process dies. Then the worker does, in the training that follows."""
    deployment = run.deployment
    run.load.deliver(TERM_SOURCE, [finished := term.finished_course(run.seed)])
    stored = "SELECT 1 FROM courses WHERE course = %s"
    run.wait_for("something to train on", lambda: deployment.sql(stored, finished.course))
    # Trainings are due at once, and are too long to end by themselves.
    worker = deployment.add_worker(retrain_hours=0.0005, training_effort=100)

    def trainers() -> list[psutil.Process]:
        return list(psutil.Process(worker.pid).children())

    def trainings() -> list[tuple[str | None, str | None]]:
        return deployment.sql("SELECT result, message FROM trainings ORDER BY started")

    def is_under_way() -> bool:
        with suppress(psutil.AccessDenied):  # On a busy machine it would hardly get a turn.
            trainer.nice(psutil.Process().nice())
        return bool(trainer.cpu_times().user > work)

    (trainer,), work = run.wait_for("a training", trainers), run.chance.uniform(3, 6)
    run.wait_for("the training to get under way", is_under_way)
    run.advance()
    trainer.kill()
    run.wait_for("the next training", lambda: len(trainings()) > 1 and trainers())
    result, message = trainings()[0]
    expect(result == "failed" and "signal 9" in str(message), f"it is recorded as: {message}")
    deployment.release(worker).kill()
    seconds = run.recovery()
    left = deployment.sql("SELECT version FROM models WHERE starts_with(version, 'local')")
    expect(not left, "a killed training left a model")
    return seconds


def _halt(run: Run, worker: Process) -> None:
    """SIGSTOP: at any moment or, half the time, while it holds locks in the store."""
    writing = (
        "SELECT pid, query_start FROM pg_stat_activity WHERE datname = current_database() "
        "AND state = 'idle in transaction' AND backend_xid IS NOT NULL"
    )
    run.await_moment()
    deadline = time.monotonic() + CATCH_SECONDS * run.chance.randrange(2)
    while True:
        worker.send(signal.SIGSTOP)
        if caught := set(run.deployment.sql(writing)):
            time.sleep(0.2)  # Another process's transaction would move on.
            caught &= set(run.deployment.sql(writing))
        if caught or time.monotonic() > deadline:
            return
        worker.send(signal.SIGCONT)
        time.sleep(0.005)
