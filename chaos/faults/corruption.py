"""One bit of what is stored goes wrong."""

import time

from chaos.load import LIVE_COURSES
from chaos.run import Run
from chaos.waiting import expect
from earlybell.models.card import STARTER_FILE

BLOBS = (
    ("courses", "head"),
    ("fact_chunks", "facts"),
    ("day_chunks", "clicks"),
    ("day_chunks", "ledger"),
)


def corrupt_model(run: Run) -> float:
    """A damaged champion is refused by running workers and by new ones. The last model serves."""
    run.await_moment()
    deployment, now = run.deployment, time.time()
    deployment.sql(
        "INSERT INTO models (version, created, promoted, note, stored) VALUES (%s, %s, %s, '', %s)",
        *("damaged", now, now, _flip(run, stored := STARTER_FILE.read_bytes(), len(stored) // 2)),
    )
    for worker in run.have_workers(len(deployment.workers) + 1):
        run.wait_for(f"{worker.name} to say so", lambda: "is damaged" in worker.output())  # noqa: B023
    return run.recovery()


def corrupt_checkpoint(run: Run) -> float:
    """The course is set aside while the others go on, and is taken up again from a backup."""
    deployment = run.deployment
    (table, column), course = run.chance.choice(BLOBS), run.chance.choice(LIVE_COURSES)
    newest = f"SELECT {column} FROM {table} WHERE course = %s ORDER BY xmin::text::int DESC LIMIT 1"
    run.wait_for("a checkpoint", lambda: deployment.sql(newest, course))
    run.await_moment()
    run.stop(*deployment.workers)
    deployment.command("backup", backup := str(deployment.folder / "before-damage.ebk"))
    ((good,),) = deployment.sql(newest, course)
    replace = f"UPDATE {table} SET {column} = %s WHERE course = %s AND {column} = %s"
    deployment.sql(replace, _flip(run, good), course, good)
    deployment.add_worker()
    held = "SELECT 1 FROM held_events WHERE course = %s LIMIT 1"
    run.wait_for("its events to be held", lambda: deployment.sql(held, course))
    seconds = run.recovery(but=course)
    expect(deployment.sql("SELECT course FROM set_aside") == [(course,)], "it alone is set aside")
    deployment.command("courses", "resume", "--backup", backup)
    run.recovery()
    return seconds


def _flip(run: Run, blob: bytes, first: int = 0) -> bytes:
    flipped = bytearray(blob)
    flipped[run.chance.randrange(first, len(blob))] ^= 1 << run.chance.randrange(8)
    return bytes(flipped)
