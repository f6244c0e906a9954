"""The process that `runner` starts for one upload. It gets the settings on its standard input."""

import os
import pickle
import sys
from pathlib import Path

from earlybell import logging_setup

MEMORY_BYTES = 4 << 30


def main(id_: str, folder: str) -> None:
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    if sys.platform != "win32":
        import resource

        os.nice(10)
        _, most = resource.getrlimit(resource.RLIMIT_DATA)
        if most == resource.RLIM_INFINITY:
            resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, most))
    from earlybell.intake.uploads.reading import carry_out
    from earlybell.store.intake.uploads import find_upload
    from earlybell.workspace import Workspace

    settings = pickle.load(sys.stdin.buffer)
    logging_setup.configure(settings.log_format)
    with Workspace(settings) as workspace:
        with workspace.database.reading() as connection:
            upload = find_upload(connection, id_)
        if upload:
            carry_out(workspace, upload, Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
