import doctest
import re
import shlex
import subprocess
import sys
from datetime import date

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.svm import LinearSVC

import earlybell as api
from earlybell.evaluation.own_model import OwnModel
from earlybell.models.interface import sigmoid
from earlybell.models.measures import roc_auc
from earlybell.models.online import online_logits
from earlybell.store.engine.database import Database
from tests.campus import COURSE, Campus, on, starter
from tests.programs import ROOT
from tests.simulated import simulated_runs

PAGE = (ROOT / "docs/reference/python.md").read_text()


def test_the_examples_in_the_docs_run(earlybell, monkeypatch):
    earlybell.settings.clear()
    for command in re.search(r"```sh\n(.*?)```", PAGE, re.DOTALL)[1].splitlines():
        command, _, file = command.partition(" > ")
        printed = earlybell(*shlex.split(command)[1:]).stdout
        if file:
            (earlybell.folder / file).write_text(printed)
    monkeypatch.chdir(earlybell.folder)
    monkeypatch.setenv("EARLYBELL_TRAINING_EFFORT", "0.02")
    examples = doctest.DocTestParser().get_doctest(PAGE, {}, "python.md", None, 0)
    ran = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples, clear_globs=False)
    assert ran.attempted and not ran.failed

    result, outcomes = examples.globs["result"], examples.globs["outcomes"]
    scores = result.scores.merge(outcomes, on=["course", "student"])
    mine, ours = (scores[scores.model == name] for name in ("LogisticRegression", "earlybell"))
    assert mine[["student", "day"]].values.tolist() == ours[["student", "day"]].values.tolist()
    aucs = [roc_auc(own.failed.to_numpy(), own.risk.to_numpy()) for _, own in mine.groupby("day")]
    assert result.models.roc_auc["LogisticRegression"] == pytest.approx(np.mean(aucs), abs=1e-3)


def test_importing_it_loads_nothing_heavy():
    code = "import sys, earlybell; print({'numpy', 'pandas', 'sqlalchemy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True, cwd=ROOT) == "set()\n"


def test_the_features_give_the_scores_that_were_served(place):
    live = Campus(place).open_course(size=20)
    live.study(3)
    live.send(live.event("withdrawal", "s19"))
    live.study(9, absent=["s00", "s19"])
    with api.open(
        place if not hasattr(place, "get_secret_value") else place.get_secret_value()
    ) as campus:
        features, scores = campus.features(COURSE, 6), campus.scores()
        for day in on(6), date.fromisoformat(on(6)), np.int64(6), scores.date.unique()[6]:
            assert campus.features(COURSE, day).equals(features)
        assert campus.alerts().student.tolist() == live.alerted() == ["s00"]
        assert campus.students(COURSE).enrolled.sum() == 19
        assert campus.outcomes()[["student", "failed"]].values.tolist() == [["s19", True]]
        for course, day, message in (
            *((COURSE, 12, f"after {on(11)}"), (COURSE, -1, "before the start")),
            *((COURSE, "6/9/25", "A day is a date"), ("BIO", 6, "no course 'BIO'")),
        ):
            with pytest.raises(api.EarlybellError, match=message):
                campus.features(course, day)
    served = scores[scores.date == on(6)]
    assert features.index.tolist() == [(COURSE, each) for each in served.student]
    risks = sigmoid(online_logits(starter().river_priors.disengaging, features.to_numpy()))
    assert risks == pytest.approx(served.disengaging.to_numpy(), abs=1e-6) and len(risks) == 19


def test_an_empty_store_gives_empty_frames_and_a_wrong_place_a_message(tmp_path):
    Database(tmp_path).close()
    with api.open(tmp_path) as campus:
        for frame in campus.students(), campus.alerts(), campus.scores(), campus.outcomes():
            assert frame.empty and "student" in frame
    for place, message in (tmp_path / "none", "holds no data"), ("https://x", "postgresql://"):
        with pytest.raises(api.EarlybellError, match=message):
            api.open(place)
    assert not (tmp_path / "none").exists()


@pytest.mark.parametrize(
    "model", [LogisticRegression(max_iter=500), LinearSVC(), LinearRegression()]
)
def test_any_kind_of_model_gives_a_higher_risk_to_those_who_fail(model):
    examples, own = simulated_runs()[0].examples, OwnModel("mine", model)
    own.fit(examples)
    assert roc_auc(examples.failed, own.predict(examples.inputs).risk) > 0.8
    assert not hasattr(model, "coef_")


@pytest.mark.parametrize(
    "given, message",
    [
        ({"model": LogisticRegression, "train": "A"}, "not a model"),
        ({"model": {"svm": LinearSVC()}, "train": "A"}, "Rename yours"),
        ({"model": LinearSVC()}, "give train="),
        ({"days": [-1]}, "whole numbers"),
    ],
)
def test_a_backtest_that_cannot_work_is_refused_before_any_reading(given, message):
    with pytest.raises(api.EarlybellError, match=message):
        api.backtest("no such file", test="B", **given)
