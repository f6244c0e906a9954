"""The commands, each as a process of its own."""

from argparse import Namespace
from datetime import UTC, date, datetime, timedelta
from functools import partial
from pathlib import Path

from sqlalchemy import update

from benchmarks import exports
from benchmarks.campus import LAW, LLB, TEAM, campus_in, enrolments_in, register, write_results
from benchmarks.costs import Costs, run
from benchmarks.python_api import run_python
from benchmarks.workload import DAYS, YESTERDAY
from earlybell.events import Alias, encoder
from earlybell.producers.simulator import Campus
from earlybell.settings import Settings
from earlybell.store.schema.core import day_chunks

_LOADED = r"\b[1-9][\d,]* (converted|applied).* 0 rejected"
_OF_ACCESS = (
    ("accounts",),
    ("accounts", "show", "director"),
    ("accounts", "units"),
    ("accounts", "add", "dean", "--department", LAW, "--programme", LLB),
    ("accounts", "withdraw", "dean", "--programme", LLB),
    ("teams", "add", TEAM, "--member", "dean"),
    ("courses",),
)


def files(folder: Path, rows: int, options: Namespace) -> Costs:
    for name in options.formats:
        exports.FORMATS[name](path := folder / name, rows)
        settings = Settings(data=folder / f"data of {name}")
        course = ("--course", "7") if "gradebook" in name else ()
        for command in options.commands:
            yield f"`{command} {name}`", run(settings, command, path, *course, says=_LOADED)


def listings(folder: Path, enrolments: int, options: Namespace) -> Costs:
    with campus_in(folder, enrolments) as (workspace, courses):
        command, student = partial(run, workspace.settings), courses[0].students[0]
        yield "`status`", command("status", says=courses[0].name)
        for form in "table", "csv", "json":
            yield "`students`, in any format", command("students", "--format", form, says=student)
        yield "`alerts`", command("alerts", says="SIM-")
        yield "`scores`, of 21 days", command("scores", says=student)
        page = "--page", folder / "student.html"
        yield "`export-student --page`", command("export-student", student, *page, says="SIM-")
        for arguments in _OF_ACCESS:
            yield "`accounts`, `teams` or `courses`", command(*arguments)
        results = write_results(folder / "results.jsonl", courses)
        yield "`ingest` of final results", command("ingest", results, says=_LOADED)
        yield "`review`", command("review", "--out", folder / "review.html", says="Alerts reached")


def upkeep(folder: Path, enrolments: int, options: Namespace) -> Costs:
    with campus_in(folder, enrolments) as (workspace, courses):
        command, now = partial(run, workspace.settings), datetime.now(UTC)
        largest, second = (course.name for course in courses[:2])

        marks = register(enrolments_in(courses), now - timedelta(1))
        rows = [(each.course, each.student, each.time.date(), each.status) for each in marks]
        path = folder / "register.csv"
        exports.as_csv(lambda _: [("course", "student", "date", "status"), *rows], path, 0)
        yield "`ingest` of a day's registers", command("ingest", path, says=_LOADED)

        join = Alias(id="join", time=now, of="course", name=largest, ids=(second,))
        (path := folder / "join.jsonl").write_bytes(encoder.encode_lines([join]))
        command("ingest", path)
        yield "`courses unjoin`", command("courses", "unjoin", second, says="no longer joined")

        with workspace.database.writing() as connection:
            damaging = update(day_chunks).where(day_chunks.c.course == largest)
            connection.execute(damaging.values(clicks=b"damaged"))
        yield "`courses resume`", command("courses", "resume", largest, says="is repaired")

        yield "`backup`", command("backup", folder / "backup")
        yield "`forget`", command("forget", courses[0].students[0], "--yes", says="Forgotten")
        elsewhere = workspace.settings.model_copy(update={"data": folder / "restored"})
        yield "`restore`", run(elsewhere, "restore", folder / "backup", "--latest")


def models(folder: Path, enrolments: int, options: Namespace) -> Costs:
    settings = Settings(data=folder / "data", training_effort=options.effort)
    command = partial(run, settings)
    campus = Campus(date.fromordinal(YESTERDAY - 200), DAYS, 7, 4, enrolments)
    *taught, tested = (course.name for course in campus.build())
    with (path := folder / "term.jsonl").open("wb") as file:
        file.writelines(map(encoder.encode_lines, campus.events()))
    yield "`ingest` of a whole term", command("ingest", path, says=_LOADED)
    yield "`report`", command("report", path, "--course", tested, "--out", folder / "report.html")
    yield "`train`", command("train", says="Model")
    replay = "backtest", path, "--test", tested, "--out", folder
    yield "`backtest` of the starter model", command(*replay, says="ROC-AUC")
    code = (
        "from sklearn.naive_bayes import GaussianNB; "
        f"print(earlybell.backtest({str(path)!r}, train={taught}, test={tested!r}, "
        "model=GaussianNB()).models)"
    )
    yield "`earlybell.backtest()`, with training", run_python(settings, code, says="GaussianNB")

    exports.as_csv(exports.student_table, path := folder / "students.csv", enrolments)
    columns = "--target", "G3", "--pass-mark", 10, "--sequence", "G1,G2"
    yield "`compare`", command("compare", path, *columns, "--out", folder, says="claim")
