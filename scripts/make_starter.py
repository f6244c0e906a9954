"""Trains the starter model on every finished run in the given OULAD folders: `make starter`."""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from earlybell.evaluation.replay import take_events
from earlybell.log.messages import FILE_SOURCE
from earlybell.models.card import STARTER_FILE
from earlybell.models.training import train_blend
from earlybell.producers.chunks import ReadOptions
from earlybell.producers.files import read_paths
from earlybell.producers.publisher import publish
from earlybell.settings import Settings
from earlybell.training.corpus import finished_runs
from earlybell.workspace import Workspace


def main(paths: list[Path]) -> None:
    with (
        TemporaryDirectory() as scratch,
        Workspace(Settings(data=Path(scratch), kafka=None, database=None)) as workspace,
    ):
        for chunk in read_paths(paths, ReadOptions(workspace.days, time.time())):
            publish(workspace.log, FILE_SOURCE, chunk.events)
        take_events(workspace)
        runs = finished_runs(
            workspace.checkpoints, workspace.days, workspace.checkpoints.course_names()
        )
    blend = train_blend(runs)
    blend.card.starter = True
    Path(str(STARTER_FILE)).write_bytes(blend.dump())
    card = blend.card
    print(f"{card.version}: {card.enrolments:,} enrolments in {len(card.runs)} runs")
    for name, auc in card.held_out_auc.items():
        print(f"{name:16} weight {card.weights.get(name, 1):.2f}, held-out ROC-AUC {auc:.3f}")


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]])
