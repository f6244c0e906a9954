"""A site over a real journal, and a tutor who uploads to it."""

import html
import re
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import select

from earlybell.intake.files import ingest_paths
from earlybell.intake.options import read_options
from earlybell.intake.uploads.reading import carry_out
from earlybell.store.engine.database import Database
from earlybell.store.intake.uploads import due_uploads, find_upload
from earlybell.store.people.accounts import add_account
from earlybell.workspace import Workspace
from tests.web.school import ADMIN, Served

ADA, BEN = "ada@example.org", "ben@example.org"


def days_ago(days):
    return (datetime.now(UTC) - timedelta(days=days)).strftime("%Y-%m-%dT10:00:00Z")


def words_in(answer):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", answer.text)).split())


def field_in(text, name):
    return html.unescape(re.search(rf'(?:name|id)="{name}"[^>]*? value="([^"]*)"', text)[1])


class Institution(Served):
    """Uploads are read, and the journal processed, when a test says so."""

    @contextmanager
    def workspace(self):
        with Workspace(self.site.settings) as workspace:
            yield workspace
            workspace.process_journal()

    def ingest(self, **files):
        with TemporaryDirectory() as folder, self.workspace() as workspace:
            paths = [Path(folder, f"{name}.csv") for name in files]
            for path in paths:
                path.write_text(files[path.stem])
            ingest_paths(workspace, paths, read_options(workspace.settings))

    def work(self):
        with self.workspace() as workspace, self.database.reading() as connection:
            due = [find_upload(connection, id_) for id_, _ in due_uploads(connection)]
            for upload in due:
                with TemporaryDirectory() as folder:
                    carry_out(workspace, upload, Path(folder))

    def rows(self, *columns):
        with self.database.reading() as connection:
            return set(map(tuple, connection.execute(select(*columns))))


@contextmanager
def institution(folder, **settings):
    with closing(Database(folder)) as database:
        with database.writing() as connection:
            for login in ADMIN, ADA, BEN:
                add_account(connection, login, admin=login == ADMIN)
        with Institution(database, now=time.time(), **settings).running() as site:
            yield site


class Uploader:
    def __init__(self, site, login):
        self.site, self.browser = site, site.signed_in(login)

    def post(self, files, course=""):
        form = self.browser.text("/upload")
        fields = {name: field_in(form, name) for name in ("csrf", "stamp")} | {"course": course}
        sent = [("files", (name, content)) for name, content in files.items()]
        return self.browser.post("/upload", data=fields, files=sent)

    def send(self, files, course=""):
        """Returns the words of the page that says what was understood."""
        self.address = self.post(files, course).headers["location"]
        self.id = self.address.partition("=")[2]
        return self._read()

    def answer(self, action="read", **answers):
        form = self.browser.text(self.address)
        ticked = re.findall(r'type="hidden" name="named" value="([^"]*)"', form)
        fields = {"id": self.id, "action": action, "named": ticked} | answers
        answer = self.browser.submit("/upload/check", **fields)
        return self._read() if answer.is_redirect else words_in(answer)

    def confirm(self, **answers):
        """Returns the course on whose page she lands."""
        self.answer("add", **answers)
        return self.browser.get(self.address).headers["location"].removeprefix("/course?id=")

    def _read(self):
        self.site.work()
        return words_in(self.browser.get(self.address))
