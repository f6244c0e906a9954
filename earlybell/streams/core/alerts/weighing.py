"""Which of a student's concerns the model leaned on: each is taken away, to see the risk fall."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from earlybell.models.blend import Blend
from earlybell.models.inputs import Inputs, Sight
from earlybell.models.online import online_logits
from earlybell.streams.core.alerts.reasons import CONCERNS, Concern, clear_among
from earlybell.streams.core.alerts.review import Review
from earlybell.streams.core.features.cohort import Cohort
from earlybell.streams.core.features.groups import medians
from earlybell.streams.core.features.model_inputs import feature_table
from earlybell.streams.core.features.summary import Column

_TYPICAL_OF_ROWS = 64


def weighed(
    cohorts: Sequence[Cohort], reviews: Sequence[Review], online: np.ndarray, blend: Blend
) -> Iterator[list[list[Concern]]]:
    """For each review and row: its concerns, weightiest first. `online` is each course's weights.

    A concern that did not raise the risk is left out, unless it is clear.
    """
    columns = zip(*((each.summary, each.concerns, each.risk) for each in reviews), strict=True)
    summary, concerns, risk = map(np.concatenate, columns)
    sizes, (who, which) = [len(each.rows) for each in reviews], concerns.nonzero()
    inputs, online = with_each_concern_eased(cohorts, reviews, blend.sight), online.repeat(sizes, 0)
    in_term = online_logits(np.concatenate([online, online[who]]), inputs.features)
    logits = blend.logits(inputs, in_term)
    effects = logits[who] - logits[len(risk) :]
    is_kept = (effects > 0) | clear_among(concerns, summary, risk)[who, which]
    order = (-effects).argsort(kind="stable")
    by_row: list[list[Concern]] = [[] for _ in risk]
    for at in order[is_kept[order]].tolist():
        by_row[who[at]].append(CONCERNS[which[at]])
    rows = iter(by_row)
    return (list(islice(rows, size)) for size in sizes)


def with_each_concern_eased(
    cohorts: Sequence[Cohort], reviews: Sequence[Review], sight: Sight
) -> Inputs:
    """The students as they are; then, for each concern of each, made usual in that."""
    who, which = np.concatenate([each.concerns for each in reviews]).nonzero()
    owners = np.arange(len(reviews)).repeat([len(each.rows) for each in reviews])

    def eased(own: Sequence[np.ndarray], usual: np.ndarray, where: list[slice]) -> np.ndarray:
        as_they_are, shows = np.concatenate(own), np.zeros((len(where), usual.shape[-1]), bool)
        for places, piece in zip(shows, where, strict=True):
            places[piece] = True
        shows = shows[which] if usual.ndim == 2 else shows[which, None]
        return np.concatenate([as_they_are, np.where(shows, usual[owners[who]], as_they_are[who])])

    peers = [each.rows[:: 1 + len(each.rows) // _TYPICAL_OF_ROWS] for each in cohorts]
    usual = np.array([medians(each.summary[own]) for each, own in zip(cohorts, peers, strict=True)])
    usual[:, Column.MISSED : Column.MISSED_LATELY + 1] = usual[:, Column.DAYS_SINCE_CLICK] = 0
    summary = eased([each.summary for each in reviews], usual, [each.columns for each in CONCERNS])
    norms = np.array([each.norms for each in cohorts])[np.concatenate([owners, owners[who]])]
    features = feature_table(summary, norms)
    if not sight.sequences:
        return Inputs.of(features)

    days, terms, usual_days, usual_terms = [], [], [], []
    for cohort, review, own in zip(cohorts, reviews, peers, strict=True):
        _, sequences, term = cohort.inputs(np.concatenate([own, review.rows]), sight)
        days.append(sequences[len(own) :])
        terms.append(term[len(own) :])
        usual_days.append(sequences[: len(own)].mean(0))
        usual_terms.append(term[: len(own)].mean(0))
    return Inputs(
        features,
        eased(days, np.array(usual_days), [each.channels for each in CONCERNS]),
        eased(terms, np.array(usual_terms), [each.term_channels for each in CONCERNS]),
    )
