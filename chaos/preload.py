"""What the process from which the commands are forked has imported already."""

import os

os.environ["OMP_NUM_THREADS"] = "1"  # As the command sets it, before these are imported.

import earlybell.cli.serving
import earlybell.streams.transport.service  # noqa: F401
from earlybell.models.blend import load_starter
from earlybell.models.online import OnlineQuality

# For the libraries that they import.
load_starter()
OnlineQuality().prepare()
