"""Whatever goes wrong, and in whichever library, the logs name nobody."""

import json
import subprocess
import sys

import pytest

from tests.programs import ROOT

MISHAPS = """
import asyncio, logging, sys, threading, warnings
from earlybell import logging_setup
from earlybell.errors import EarlybellError

logging_setup.configure(sys.argv[1])
student, library, own = sys.argv[2], logging.getLogger("faust"), logging.getLogger("earlybell.x")

def fail(*_):
    return {}[student]

class Doomed:
    __del__ = fail

async def in_a_loop():
    asyncio.get_running_loop().call_soon(fail, student)
    await asyncio.sleep(0)

library.error("Crashed at %d: %r, %s", 7, KeyError(student), student, extra={"who": student})
library.error("Dropped %(what)s", {"what": [student]})
library.error("Miscounted %d", student)
library.error(ValueError(student))
own.error("Not written: %s", FileNotFoundError(2, "No such file", student))
own.error("Not written: %s", EarlybellError("The journal is full."))
warnings.warn(student)
(thread := threading.Thread(target=fail)).start()
thread.join()
Doomed()
asyncio.run(in_a_loop())
try:
    fail()
except KeyError as error:
    raise RuntimeError(student) from error
"""


@pytest.mark.parametrize("log_format", ["json", "text"])
def test_errors_are_logged_without_the_values_that_they_hold(log_format):
    command = sys.executable, "-c", MISHAPS, log_format, "Zoë Planted"
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 1 and "Planted" not in done.stderr
    assert "Crashed at 7: 'KeyError', <str>" in done.stderr
    assert "No such file or directory" in done.stderr and "The journal is full." in done.stderr
    if log_format == "json":
        lines = [json.loads(line) for line in done.stderr.splitlines()]
        assert len(lines) == 10 and all({"time", "level", "logger"} <= set(each) for each in lines)
        assert all("in fail\n" in each["exception"] for each in lines[-4:])
        assert lines[-1]["exception"].endswith("RuntimeError")


def test_why_a_process_could_not_start_is_json_too(earlybell):
    earlybell.settings |= {"log_format": "json", "drop_folder": "nowhere"}
    line = json.loads(earlybell("gateway", "--port", 0, status=1).stderr)
    assert (line["level"], line["message"]) == (
        "CRITICAL",
        "The drop_folder nowhere is not a folder.",
    )
