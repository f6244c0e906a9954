"""The `backtest` command as a function, which also takes the analyst's own models."""

import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Literal, TypedDict, Unpack

import pandas as pd

from earlybell.errors import EarlybellError
from earlybell.evaluation.backtest import ALERT_FIELDS, SCORE_FIELDS, Backtest, run_backtest
from earlybell.evaluation.backtest_findings import judge_backtest
from earlybell.evaluation.figures import MEASURES
from earlybell.evaluation.model_names import plain_name
from earlybell.evaluation.own_model import Estimator, OwnModel
from earlybell.intake.options import read_options
from earlybell.settings import load_settings
from earlybell.web.reports.backtest import backtest_sentence, write_backtest

Place = str | os.PathLike[str]


class FileOptions(TypedDict, total=False):
    """The options of `ingest` that give what a file lacks."""

    timezone: str
    date_order: Literal["dmy", "mdy", "ymd"]
    date_language: str
    year: int
    as_of: str
    decimal: Literal[".", ","]
    encoding: str
    columns: dict[str, str]
    out_of: float
    pass_mark: float
    prefix: str


class BacktestResult:
    def __init__(self, replayed: Backtest) -> None:
        self._replayed, self._found = replayed, judge_backtest(replayed)
        self.summary: str = backtest_sentence(self._found)
        self.warnings: list[str] = replayed.warnings

    def __repr__(self) -> str:
        return "\n".join([self.summary, *(f"Warning: {each}" for each in self.warnings)])

    @cached_property
    def models(self) -> pd.DataFrame:
        """A row for each model, the highest ROC-AUC first. `gap` is to that of `earlybell`."""
        days = [f"day_{day}" for day in self._found.days] if self._found else []
        nothing = [float("nan")] * 3
        rows = [
            (
                *(row["model"], plain_name(row["model"])),
                *(*(row["interval"] or nothing), *(row["gap"] or nothing), *row["by_day"]),
                *(row[measure] for measure in MEASURES[:-1]),
            )
            for row in (self._found.models if self._found else ())
        ]
        ranges = (name + end for name in ("roc_auc", "gap") for end in ("", "_low", "_high"))
        columns = ["model", "name", *ranges, *days, *MEASURES[:-1]]
        return pd.DataFrame(rows, columns=columns).set_index("model")

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Each model's risk for each student on each day."""
        return pd.DataFrame(self._replayed.scores(), columns=SCORE_FIELDS)

    @cached_property
    def alerts(self) -> pd.DataFrame:
        """Those that earlybell would have raised."""
        return pd.DataFrame(self._replayed.alerts(), columns=ALERT_FIELDS)

    def write(self, folder: Place) -> Path:
        """Write the files that the command writes. Returns the report's path."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        write_backtest(self._replayed, self._found, Path(folder))
        return Path(folder) / "report.html"


def backtest(
    files: Place | Iterable[Place],
    *,
    test: str | Iterable[str],
    train: str | Iterable[str] = (),
    model: Estimator | Mapping[str, Estimator] | None = None,
    days: int | Iterable[int] = (),
    **options: Unpack[FileOptions],
) -> BacktestResult:
    """Train on some finished courses, replay others, and judge every model on the same students.

    `model` is one in the style of scikit-learn's, or several by name. A copy of each is fitted to
    the features of the `train` courses, with 1 for a student who failed or withdrew.
    """
    paths = [Path(each) for each in ([files] if isinstance(files, str | os.PathLike) else files)]
    taught, tested = ([own] if isinstance(own, str) else list(own) for own in (train, test))
    chosen = list(days) if isinstance(days, Iterable) else [days]
    named = model if isinstance(model, Mapping) else {type(model).__name__: model}
    own = [OwnModel(name, each) for name, each in named.items() if each is not None]
    if unknown := options.keys() - FileOptions.__annotations__:
        raise TypeError(f"backtest() got an unexpected keyword argument {min(unknown)!r}")
    if not (paths and tested):
        raise EarlybellError("Give the files to read, and as test= the courses to judge.")
    if not all(isinstance(day, Integral) and day >= 0 for day in chosen):
        raise EarlybellError(f"days= takes whole numbers from 0, such as [14, 28]; not {days!r}.")
    if own and not taught:
        raise EarlybellError("Your model needs courses to learn from: give train=.")
    settings = load_settings()
    reading = read_options(settings, dict.fromkeys(taught + tested), **options)
    return BacktestResult(
        run_backtest(settings, paths, reading, taught, tested, list(map(int, chosen)), own)
    )
