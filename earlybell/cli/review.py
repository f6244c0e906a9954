"""review: did it work here?"""

from pathlib import Path
from typing import Annotated

import typer

from earlybell.cli.options import Courses, Data, check_page_path, split_commas, store_in
from earlybell.cli.output import printable, say
from earlybell.errors import EarlybellError


def review(
    term: Annotated[
        str,
        typer.Option(
            metavar="2025-H2",
            help="The half-year in which the courses began, or all.  [default: the latest]",
            show_default=False,
        ),
    ] = "",
    course: Courses = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write.")] = Path(
        "review.html"
    ),
    data: Data = None,
) -> None:
    """Write a term's review: how its scores and alerts did, by programme and protected group."""
    check_page_path("--out", out)
    from earlybell.days import Days
    from earlybell.evaluation.review import Reviewer
    from earlybell.store.people.scope import OPERATOR
    from earlybell.web.reports.review import review_file, review_sentence

    database = store_in(data)
    reviewer = Reviewer(database, Days(database.timezone()))
    found = reviewer.review(OPERATOR, term, split_commas(course))
    for caveat in found.caveats:
        say(printable(caveat))
    if not found.findings:
        raise EarlybellError(review_sentence(found))
    out.write_text(review_file(found), "utf-8")
    print(review_sentence(found))
    if not found.has_attributes:
        say("Protected groups are only in the review of one term, with no --course.")
    others = ", ".join(each for each in found.terms if each != found.term)
    say(f"The review of {found.term} is {out}." + f" --term also takes {others}." * bool(others))
