"""A throwaway MariaDB server, which listens only on a socket in its own folder."""

import getpass
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.programs import eventually, require_programs


@contextmanager
def running_mariadb():
    """Gives the command line of its client."""
    server = shutil.which("mariadbd") or "/usr/sbin/mariadbd"
    require_programs(server, "mariadb")
    with tempfile.TemporaryDirectory(prefix="earlybell-mariadb-") as folder:
        socket, log = f"--socket={folder}/socket", Path(folder, "log")
        options = (
            *("--no-defaults", f"--datadir={folder}", socket, f"--log-error={log}"),
            *(f"--user={getpass.getuser()}", "--skip-networking", "--skip-grant-tables"),
            *("--innodb-log-file-size=8M", "--innodb-flush-method=nosync"),
            *("--character-set-server=utf8mb4", "--collation-server=utf8mb4_unicode_ci"),
        )
        client = ["mariadb", "--no-defaults", socket]
        with subprocess.Popen([server, *options]) as process:

            def answers():
                assert process.poll() is None, log.read_text()
                return not subprocess.run([*client, "-e", "DO 1"], capture_output=True).returncode

            try:
                eventually(answers)
                yield client
            finally:
                process.kill()
