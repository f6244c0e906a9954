"""Made-up workers' reports, for the System page."""

from earlybell.store.workers import PERIODS, Report, Totals, save_report

HOUR = 3600


def report_a_day(database, now):
    """Two that run, one that was killed and one that was stopped. All began 20 hours ago."""
    quick = {"0.025": 700, "0.1": 300}
    for name, ago, partitions, rate, lag, timed in (
        ("quick", 0, [0, 1, 2], 49, 0, quick),
        ("slow", 0, [3], 1, 12, {"0.5": 3, "15.0": 2}),
        ("killed", HOUR / 2, [1], 20, 0, quick),
        ("ended", 2 * HOUR, [2], 20, 0, quick),
    ):
        started, seen = now - 20 * HOUR, now - ago
        report = Report(
            *(name, f"{name}:8000", started, seen, name == "ended", partitions, 4, "starter"),
            *(rate, lag, {"logistic": 0.81}, 500, 0),
        )
        stages = dict.fromkeys(("score", "wait", "apply", "checkpoint"), timed)
        totals = {
            (period, start): Totals(rate * seconds, lag * seconds, stages)
            for period in PERIODS.values()
            for start in period.starts(now)
            if (seconds := min(seen, start + period.seconds) - max(started, start)) > 0
        }
        with database.writing() as connection:
            save_report(connection, report, totals)
