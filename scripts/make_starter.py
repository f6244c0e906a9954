"""Trains the starter model on every finished run in the given OULAD folders: `make starter`."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from earlybell.evaluation.replay import take_events
from earlybell.intake.files import ingest_paths
from earlybell.models.card import STARTER_FILE
from earlybell.models.training import train_blend
from earlybell.producers.chunks import ReadOptions
from earlybell.settings import Settings
from earlybell.training.corpus import finished_runs
from earlybell.workspace import Workspace


@contextmanager
def workspace_with(paths: list[Path]) -> Iterator[Workspace]:
    """A scratch folder that has stored these files' events, and closed no day."""
    with (
        TemporaryDirectory() as scratch,
        Workspace(Settings(data=Path(scratch), kafka=None, database=None)) as workspace,
    ):
        ingest_paths(workspace, paths, ReadOptions(workspace.days, time.time()), lambda chunk: None)
        take_events(workspace)
        yield workspace


def main(paths: list[Path]) -> None:
    with workspace_with(paths) as workspace:
        runs = finished_runs(
            workspace.checkpoints, workspace.days, workspace.checkpoints.course_names()
        )
    blend = train_blend(runs, starter=True)
    Path(str(STARTER_FILE)).write_bytes(blend.dump())
    card = blend.card
    print(f"{card.version}: {card.enrolments:,} enrolments in {len(card.runs)} runs")
    for name, auc in card.held_out_auc.items():
        gain = f", {card.gains[name]:+.4f} to the tabular pair" if name in card.gains else ""
        print(f"{name:16} weight {card.weights.get(name, 1):.2f}, held-out ROC-AUC {auc:.4f}{gain}")


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]])
