"""The course page as one file that needs no server."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files

from markupsafe import Markup

from earlybell.days import Days
from earlybell.store.checkpoints import Checkpoints
from earlybell.store.database import Database
from earlybell.store.scope import OPERATOR
from earlybell.web.classroom import Classroom
from earlybell.web.pages.course import Search, course_values
from earlybell.web.rendering import Times, templates


def course_report(database: Database, days: Days, course: str, now: float) -> str:
    room = Classroom(course, days, Checkpoints(database), now)
    with database.reading() as connection:
        values = course_values(connection, OPERATOR, room, Search(id=course))
    style, script = (
        (files("earlybell.web") / "static" / name).read_text("utf-8")
        for name in ("site.css", "report.js")
    )
    return templates.get_template("course.html").render(
        values,
        standalone=True,
        viewer=None,
        simulated=False,
        times=Times(days, now),
        style=Markup(style),
        script=Markup(script),
        policy=f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}",
    )


def _digest(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
