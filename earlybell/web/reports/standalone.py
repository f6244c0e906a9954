"""Renders a page of the site with its style and script inside it."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files

from markupsafe import Markup

from earlybell.web.rendering import templates


def standalone_page(template: str, **values: object) -> str:
    style, script = (
        (files("earlybell.web") / "static" / name).read_text("utf-8")
        for name in ("site.css", "report.js")
    )
    return templates.get_template(template).render(
        values,
        standalone=True,
        viewer=None,
        simulated=False,
        style=Markup(style),
        script=Markup(script),
        policy=f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}",
    )


def _digest(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
