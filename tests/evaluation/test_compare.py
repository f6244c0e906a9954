import csv

import numpy as np
import openpyxl
import pandas as pd
import pytest

from earlybell.errors import EarlybellError
from earlybell.evaluation.experiment import Claim, Comparison, compare, target_of
from earlybell.evaluation.student_table import read_student_table
from earlybell.models.lineup import GENERAL
from earlybell.web.reports.comparison import comparison_sentences

HEADER = ["Name", "Group", "First", "Second", "Final"]


def students(count=120):
    random = np.random.default_rng(0)
    ability = random.normal(11, 3, count)
    marks = (ability[:, None] + random.normal(0, 0.7, (count, 3))).round(1).tolist()
    rows = [[f"Student {number}", "AB"[number % 2], *own] for number, own in enumerate(marks)]
    rows[3][2] = rows[4][1] = ""
    return rows


def write(path, rows, separator=","):
    path.write_text("".join(separator.join(map(str, row)) + "\n" for row in rows))
    return path


def read(path, sequence=()):
    return read_student_table(path, "final", sequence, (), "utf-8-sig", None)


def test_every_model_is_cross_validated_and_reported(earlybell, tmp_path):
    earlybell.settings["training_effort"] = 0.1
    table = write(tmp_path / "<b>.csv", [HEADER, *students()])
    done = earlybell(
        "compare",
        table,
        "--target",
        "Final",
        "--pass-mark",
        10,
        "--sequence",
        "First,Second",
        "--folds",
        2,
        "--out",
        "out",
    )
    with (tmp_path / "out/metrics.csv").open() as file:
        metrics = {row["model"]: row for row in csv.DictReader(file)}
    assert list(metrics) == list(GENERAL)
    assert ",".join(metrics["svm"]).startswith(
        "model,accuracy,precision,recall,f1,roc_auc,train_seconds,test_seconds"
    )
    assert (
        float(metrics["logistic"]["accuracy"]) > 0.85 and float(metrics["logistic"]["rmse"]) < 1.5
    )
    assert all(float(row["roc_auc"]) > 0.7 for row in metrics.values())
    assert "10-15% claim" in done.stdout and "left out: Name" in done.stderr
    assert "&lt;b&gt;.csv" in (tmp_path / "out/report.html").read_text()


def test_a_worse_model_is_said_to_make_more_errors():
    target = target_of(pd.Series(["a", "b"] * 50, name="kind"), None, 4)
    wrong = {name: np.arange(100) < n for name, n in [("grid", 11), ("svm", 10), ("region", 30)]}
    metrics = [{"model": name, "accuracy": 1 - own.mean()} for name, own in wrong.items()]
    claim = Claim("grid", "svm", -0.16, -0.4, 0.05)
    assert list(comparison_sentences(Comparison(target, 4, metrics, [claim], wrong))) == [
        "The most accurate model was the support vector machine, which was right for 90.0% of the "
        "students; 1 of the other 2 came too close to tell apart from it.",
        "The best deep model, the grid network (YOLO-like), made 16% more errors than the support "
        "vector machine (95% interval 5% fewer to 40% more), so the paper's 10-15% claim does not "
        "hold.",
    ]


def test_preparation_inside_each_fold_finds_nothing_in_noise():
    """Selected on the whole table, a few of 600 random columns would seem to predict well."""
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 600))).add_prefix("c")
    target = target_of(pd.Series(["a", "b"] * 40, name="kind"), None, 4)
    accuracies = [row["accuracy"] for row in compare(table, target, [], 4, effort=0.02).metrics]
    assert max(accuracies) < 0.68


def test_a_table_as_people_save_it_is_read_alike(tmp_path):
    clean = read(write(tmp_path / "clean.csv", [HEADER, *students()]))
    continental = [[str(cell).replace(".", ",") or "N/A" for cell in row] for row in students()]
    book = openpyxl.Workbook()
    for row in [["Results"], [], HEADER, *students()]:
        book.active.append(row)
    book.save(tmp_path / "book.xlsx")
    for path in (
        write(
            tmp_path / "saved.csv",
            [["Results"], [], HEADER, *continental, ["Average", "", 11, 11, 11]],
            ";",
        ),
        tmp_path / "book.xlsx",
    ):
        saved = read(path)
        pd.testing.assert_frame_equal(
            *(each.features.reset_index(drop=True) for each in (saved, clean))
        )
        assert saved.target.tolist() == clean.target.tolist()


def test_a_number_with_no_pass_mark_is_cut_into_bands():
    target = target_of(pd.Series(np.arange(90.0), name="score"), None, 5)
    assert (target.names, np.bincount(target.classes).tolist()) == (
        ["low", "medium", "high"],
        [30, 30, 30],
    )


@pytest.mark.parametrize(
    "rows, sequence, pass_mark, message",
    [
        (students(5), [], 10, "5 rows have a Final"),
        (students(), [], 0, "0 under 0, 120 0 or more"),
        (students(), ["Third"], 10, 'no column "Third"'),
        (students(), ["Group"], 10, "columns of numbers"),
        ([*students(), ["Late", "A", "absent", 1, 2]], [], 10, 'Line 122 has "absent" in First'),
    ],
)
def test_a_table_that_cannot_be_used_gets_a_message(tmp_path, rows, sequence, pass_mark, message):
    with pytest.raises(EarlybellError, match=message):
        target_of(
            read(write(tmp_path / "table.csv", [HEADER, *rows]), sequence).target, pass_mark, 5
        )
