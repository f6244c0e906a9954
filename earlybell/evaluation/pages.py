"""One-file HTML reports: the templates, and plots drawn into them."""

import io
import math
from pathlib import Path

import matplotlib
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

BLUE, ORANGE, GREY = "#1f5f8b", "#c8641b", "#8a929b"


def plot(x: str, y: str, height: float = 3.1) -> Axes:
    axes = Figure((5.2, height), layout="constrained").subplots()
    axes.set(xlabel=x, ylabel=y, axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e6e8eb")
    return axes


def svg(axes: Axes) -> Markup:
    """Plots hold only our own words, never users' text."""
    text = io.StringIO()
    assert isinstance(axes.figure, Figure)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        axes.figure.savefig(
            text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
    return Markup(text.getvalue()[text.getvalue().index("<svg") :])


def write_page(path: Path, template: str, **values: object) -> None:
    loader = PackageLoader("earlybell.evaluation")
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters["figure"] = lambda value, form=".3f": (
        "n/a" if math.isnan(value) else format(value, form)
    )
    path.write_text(environment.get_template(template).render(values), "utf-8")
