"""What each of earlybell's processes does first."""

import gc
import logging
import os


def prepare_process() -> None:
    # Threads only get in each other's way on arrays this small.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    # Once glibc has freed a block this large, it keeps smaller ones for reuse. Otherwise each
    # batch's arrays come fresh from the system, and the models take half as long again.
    bytes(30_000_000)
    logging.basicConfig(level=logging.ERROR, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("earlybell").setLevel(logging.INFO)
    logging.getLogger("kafka").setLevel(logging.CRITICAL)  # Its failures reach us as exceptions.


def collect_seldom() -> None:
    """What imports and readers make nearly all lives on, so a search for garbage finds none."""
    gc.set_threshold(3_000_000)
