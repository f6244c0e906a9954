"""Starts `python -m earlybell` as a fork of a process that has already imported the libraries.

Importing them is most of a command's time. Each command is still a process of its own, which
imports earlybell afresh, takes signals, and ends as the interpreter does.
"""

import atexit
import gc
import importlib
import json
import os
import runpy
import select
import signal
import socket
import struct
import subprocess
import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

LIBRARIES = (
    *("numpy", "msgspec", "pydantic_settings", "typer", "filelock", "tenacity", "rich.progress"),
    *("sqlalchemy", "sqlalchemy.dialects.sqlite", "sqlalchemy.dialects.postgresql", "psycopg"),
    *("faust", "faust.transport.drivers.aiokafka", "kafka", "prometheus_client"),
    *("fastapi", "uvicorn", "jinja2", "httpx2", "apprise", "limits"),
    *("authlib.integrations.starlette_client", "river.drift", "river.tree"),
)
_NUMBER = struct.Struct("i")


class Forked:
    """As much of `subprocess.Popen` as the tests use."""

    def __init__(self, args, cwd, env, stdout, stderr):
        self.args, self.returncode = args, None
        self._line, far_end = socket.socketpair()
        with far_end:
            files = [each.fileno() for each in (far_end, stdout, stderr)]
            socket.send_fds(_launcher(), [b"."], files)
        self._line.sendall(json.dumps([args[3:], str(cwd), env]).encode() + b"\n")
        self.pid = self._number()

    def wait(self, timeout=None):
        if self.returncode is None:
            if not select.select([self._line], [], [], timeout)[0]:
                raise subprocess.TimeoutExpired(self.args, timeout)
            self.returncode = self._number()
            self._line.close()
        return self.returncode

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            return self.wait(0)

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def _number(self):
        return _NUMBER.unpack(self._line.recv(_NUMBER.size, socket.MSG_WAITALL))[0]


@cache
def _launcher():
    """Its socket. It ends when that is closed."""
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-m", "tests.launcher", str(theirs.fileno())],
            cwd=Path(__file__).parent.parent,
            pass_fds=[theirs.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
    atexit.register(process.wait)
    atexit.register(ours.close)
    return ours


def _fork_for_each(requests):
    """Returns in each new process, with its files."""

    while files := socket.recv_fds(requests, 1, 3)[1]:
        with suppress(ChildProcessError):  # Those that have ended.
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        if not os.fork():
            requests.close()
            return files
        for each in files:
            os.close(each)
    os._exit(0)


def _fork_and_watch(line):
    """Returns in the child. The parent sends the child's id, and then its exit status."""
    if pid := os.fork():
        with suppress(OSError):
            line.sendall(_NUMBER.pack(pid))
            line.sendall(_NUMBER.pack(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])))
        os._exit(0)


def main():
    gc.disable()
    for name in LIBRARIES:
        importlib.import_module(name)
    gc.freeze()
    gc.enable()
    line, stdout, stderr = _fork_for_each(socket.socket(fileno=int(sys.argv[1])))
    with socket.socket(fileno=line) as line, line.makefile() as request:
        sys.argv[1:], folder, variables = json.loads(request.readline())
        _fork_and_watch(line)
    for number, file in (1, stdout), (2, stderr):
        os.dup2(file, number)
        os.close(file)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    time.tzset()
    runpy.run_module("earlybell", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    main()
