"""Did it work here? A term's review, for administrators and heads."""

import math

from fastapi import APIRouter, HTTPException, Request, Response

from earlybell.web.context import TheSite
from earlybell.web.guard import Tutor
from earlybell.web.rendering import download, page
from earlybell.web.table import given

router = APIRouter()


@router.get("/review")
def show_review(request: Request, site: TheSite, viewer: Tutor, file: bool = False) -> Response:
    """It takes only a whole term: with other filters, one answer could be taken from another."""
    with site.database.reading() as connection:
        if not viewer.is_leader(connection):
            raise HTTPException(403, "This page is for those who lead a department or programme.")
    # pandas is slow to import, and no other page needs it.
    from earlybell.evaluation.review import EVERY_TERM, Reviewer
    from earlybell.web.reports.review import review_file, review_values

    if (term := given(request.query_params, "term")) == EVERY_TERM:
        raise HTTPException(422, "term: Choose one term.")
    reviewer = site.lately(
        "reviewer", math.inf, lambda: Reviewer(site.database, site.days, site.archive)
    )
    review = reviewer.review(viewer, term)
    if file:
        return download("review.html", review_file(review), "text/html")
    values = review_values(review, request.query_params)
    listings = {name: table.listing for name, table in values.get("tables", {}).items()}
    return page(request, "reports/review.html", **values, **listings)
