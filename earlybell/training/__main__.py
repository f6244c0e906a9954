"""The process that a worker starts for one training (`streams/runtime/retraining.py`)."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from pydantic import SecretStr

from earlybell import logging_setup
from earlybell.errors import EarlybellError
from earlybell.store.engine.database import Database


def main(data: str, training: str, effort: str, log_format: str) -> None:
    if hasattr(os, "nice"):
        os.nice(10)
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    logging_setup.configure(log_format)
    from earlybell.training.challenge import challenge  # Torch reads the number of threads once.

    with suppress(EarlybellError):  # It is on record.
        place = SecretStr(os.environ["EARLYBELL_DATABASE"]) or Path(data)
        challenge(Database(place), training, float(effort), only_if_new=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
