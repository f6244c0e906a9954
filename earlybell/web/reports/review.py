"""A term's review, for the site's page and for a file."""

from collections.abc import Mapping
from typing import Any

from earlybell.evaluation.review import Review, term_in_words
from earlybell.web.reports.findings import TOO_FEW, alert_sentences, findings_values
from earlybell.web.reports.standalone import standalone_page

_EARLY = "by half-way"


def review_sentence(review: Review) -> str:
    if not review.courses:
        which = " of this term" * bool(review.terms)
        return f"No course{which} has its final results yet, so there is nothing to review."
    return " ".join(alert_sentences(review.findings, _EARLY)) if review.findings else TOO_FEW


def review_values(review: Review, query: Mapping[str, str] | None = None) -> dict[str, Any]:
    values = {"review": review, "finding": review_sentence(review), "in_words": term_in_words}
    found = review.findings
    return values | (findings_values(found, _EARLY, query, "/review") if found else {})


def review_file(review: Review) -> str:
    return standalone_page("reports/review.html", **review_values(review))
