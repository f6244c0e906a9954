"""Findings as sentences and tables, for a term's review and a backtest alike."""

from collections.abc import Iterator, Mapping
from operator import attrgetter
from typing import Any

from earlybell.evaluation.findings import Findings, Group
from earlybell.evaluation.small_groups import LEAST_GROUP
from earlybell.web.reports.estimates import (
    Figure,
    Form,
    figures_table,
    percent,
    points,
    whole,
    with_interval,
)
from earlybell.web.table import Column
from earlybell.words import span

TOO_FEW = f"Fewer than {LEAST_GROUP} students have a result, which is too few to show."
_TWO_PLACES: Form = "{:.2f}".format
_NAMES: list[Column[Group]] = [
    Column("group", "Group", attrgetter("name")),
    Column("by", "By", attrgetter("division")),
    Column("students", "Students", attrgetter("students"), "number"),
]


def _figure(key: str, label: str, form: Form = percent) -> Figure[Group]:
    return Figure(key, label, lambda group: group.figures[key], form, has_interval=True)


def alert_sentences(found: Findings, early: str) -> Iterator[str]:
    own = found.everyone.figures
    alerted, failed, right, missed = (own[key] for key in ("alerted", "failed", "right", "missed"))
    assert alerted and failed
    if not alerted.value:
        yield f"No student was alerted, and {percent(failed.value)} failed or withdrew."
    elif not failed.value:
        yield f"No student failed or withdrew, and {percent(alerted.value)} were alerted."
    elif not (right and missed):
        yield "Too few students were alerted, or too few failed, to say how good the alerts were."
    else:
        reached = f", and {percent(own['reached'].value)} {early}" if own["reached"] else ""
        yield (
            f"Alerts reached {percent(1 - missed.value)} of the students who went on to fail or "
            f"withdraw{reached}."
        )
        yield (
            f"Of those alerted, {percent(right.value)} failed or withdrew, against "
            f"{percent(failed.value)} of all students."
        )


def findings_values(
    found: Findings, early: str, query: Mapping[str, str] | None = None, path: str = ""
) -> dict[str, Any]:
    """For templates/reports/findings.html. `early` says by when an alert counts as early."""
    columns = {
        ("alerts", "Alerts by group"): [
            _figure("alerted", "Alerted"),
            _figure("right", "Of the alerted, failed"),
            _figure("reached", f"Of those who failed, alerted {early}"),
            _figure("missed", "Of those who failed, missed"),
            _figure("missed_gap", "Missed, less the rest's, in points", points),
            _figure("warning", "Median days of warning", whole),
        ],
        ("risks", "Risks by group"): [
            _figure("auc", "ROC-AUC among classmates", _TWO_PLACES),
            *[_figure("auc_across", "ROC-AUC across courses", _TWO_PLACES)] * (found.runs > 1),
            _figure("risk", "Mean risk"),
            _figure("rate", "Failed"),
            _figure("excess", "Risk less failed, in points", points),
        ],
        ("outcomes", "Outcomes by group"): [
            _figure("failed", "Failed or withdrew"),
            _figure("withdrew", "Withdrew"),
            _figure("contacted", "Of the alerted, contacted"),
            _figure("wait", "Median time to contact", span),
            _figure("passed_if_contacted", "Of the contacted, passed"),
            _figure("passed_if_not", "Of the other alerted, passed"),
        ],
    }
    rows = [found.everyone, *found.groups]
    gaps = [(group, gap) for group in found.groups if (gap := group.figures["missed_gap"])]
    return {
        "found": found,
        "own": found.everyone.figures,
        "tables": {
            id_: figures_table(id_, label, _NAMES, figures, rows, query, path)
            for (id_, label), figures in columns.items()
        },
        "compared": len(gaps),
        "missed_more": [
            f"{group.division}: {group.name}, by {with_interval(gap, points, ' points')}"
            for group, gap in sorted(gaps, key=lambda each: -each[1].low)
            if gap.sign > 0
        ],
        "least_group": LEAST_GROUP,
    }
