"""The System page, and the workers' reports that it is drawn from."""

import asyncio
import math
import re
import threading
from contextlib import contextmanager

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import func, select

from earlybell.days import DAY_SECONDS
from earlybell.errors import StoreUnavailable
from earlybell.events import Rejection
from earlybell.intake.status import read_status
from earlybell.intake.worker_status import worker_findings
from earlybell.store.intake.connectors import Connector, insert_connector
from earlybell.store.intake.rejections import keep_aside
from earlybell.store.intake.sources import add_source, count_skips, revoke_source
from earlybell.store.people.accounts import add_account
from earlybell.store.schema.workers import worker_totals
from earlybell.store.tidying import tidy
from earlybell.store.workers import PERIODS, Totals, latest_reports, totals_in
from earlybell.streams.runtime import self_reports
from earlybell.streams.runtime.metrics import STAGE_BUCKETS, Metrics
from earlybell.streams.runtime.self_reports import SelfReporter
from earlybell.web.vitals import Vitals
from tests.campus import Campus, starter
from tests.web.reports import report_a_day
from tests.web.school import ADMIN, Served

on_sqlite = pytest.mark.parametrize("store_kind", ["sqlite"])


class Watched:
    """A worker and its recorder."""

    def __init__(self, place):
        self.campus = campus = Campus(place).open_course(size=3)
        campus.now += 3600 - campus.now % 3600 + 2  # So that samples lie across minutes' ends.
        self.reporter = SelfReporter(campus.worker, campus.database, "host:8000")

    def run(self, samples, events=0, saved_every=1):
        campus = self.campus
        for sample in range(1, samples + 1):
            campus.now += 4.8
            if events:
                campus.publish([campus.event("activity", "s01") for _ in range(events)])
                campus.now += 0.2
                campus.consume()
                campus.tick()
            else:
                campus.now += 0.2
            if sample % saved_every == 0:
                campus.worker.save_all()
            self.reporter.report()
            self.reporter.wait()

    def vitals(self, last="hour"):
        period, now = PERIODS[last], self.campus.now
        with self.campus.database.reading() as connection:
            reports, totals = latest_reports(connection), totals_in(connection, period, now)
        return Vitals(reports, totals, period, now)

    def rates(self):
        return [each.rate for each in self.vitals().intervals if each.rate is not None]


@pytest.fixture
def watched(place):
    return Watched(place)


def test_the_page_measures_a_workers_flow(watched):
    watched.run(2, events=15)
    with Served(watched.campus.database, now=watched.campus.now).running() as served:
        with served.database.writing() as connection:
            add_account(connection, ADMIN, admin=True)
        admin = served.signed_in(ADMIN)
        page = admin.words("/system")
        assert "Events a second 3.0 now Half are scored within 250 ms" in page
        assert f"host:8000 {starter().version} Running 10 seconds ago 1 3.0 0 250 ms" in page
        assert "took it. Half within 250 ms" in page and "Lag 0 messages" in page
        assert "99% are scored within 250 ms" in admin.words("/system", last="day")
        assert admin.get("/system", params={"last": "year"}).is_client_error


@on_sqlite
@pytest.mark.parametrize("saved_every", [2, 3, 4])
def test_a_steady_flow_is_drawn_steady_however_seldom_it_is_saved(watched, saved_every):
    watched.run(26, events=250, saved_every=saved_every)
    assert watched.rates() == pytest.approx([50 * 58 / 60, 50, 50])  # It began at 2 s past.
    assert watched.vitals().rate == pytest.approx(50)
    watched.run(6)
    assert watched.vitals().rate == 0


@on_sqlite
def test_an_idle_worker_writes_twice_a_minute(watched, monkeypatch):
    times, save = [], self_reports.save_report
    monkeypatch.setattr(
        self_reports, "save_report", lambda *given: times.append(given[1].seen) or save(*given)
    )
    watched.run(60)
    assert 9 <= len(times) <= 10 and watched.vitals().running
    assert set(watched.rates()) == {0}


@on_sqlite
def test_what_happens_while_the_store_refuses_reports_is_written_afterwards(watched, monkeypatch):
    def refuse(*_):
        raise StoreUnavailable("It is down.")

    watched.run(1, events=5)
    with monkeypatch.context() as patch:
        patch.setattr(self_reports, "save_report", refuse)
        watched.run(30, events=5)
        assert not watched.vitals().running
    watched.run(1, events=5)
    assert watched.rates() == pytest.approx([58 / 60, 1, 1])
    assert sum(watched.vitals("day").overall.latencies["wait"].values()) >= 32


@on_sqlite
def test_a_store_that_hangs_holds_up_neither_the_worker_nor_its_stop(watched, monkeypatch):
    released, waiting = threading.Event(), []

    @contextmanager
    def hanging(**_):
        waiting.append(released.wait())
        raise StoreUnavailable("It is down.")
        yield

    monkeypatch.setattr(watched.campus.database, "writing", hanging)
    monkeypatch.setattr(self_reports, "LAST_WRITE_SECONDS", 0.01)
    monkeypatch.setattr(self_reports, "SAMPLE_SECONDS", 0.001)
    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(watched.reporter.keep_reporting(), 0.05))
    released.set()
    watched.reporter.wait()
    assert waiting == [True], "writes do not pile up"


def test_only_an_hour_of_minutes_and_a_day_of_intervals_are_kept(watched):
    campus = watched.campus

    def rows_after_tidying():
        with campus.database.writing() as connection:
            tidy(connection, campus.now)
            rows = connection.scalar(select(func.count()).select_from(worker_totals))
            return len(latest_reports(connection)), rows

    for _ in range(3):
        campus.now += DAY_SECONDS
        watched.run(1)
    assert rows_after_tidying() == (1, 60 + 72)
    campus.now += DAY_SECONDS + 1
    assert rows_after_tidying() == (0, 0)


@given(st.lists(st.lists(st.floats(0, 5000), max_size=40), min_size=1, max_size=4))
def test_percentiles_are_those_of_all_workers_timings_together(by_worker):
    merged, everything = Totals(), sorted(each for own in by_worker for each in own)
    for timings in by_worker:
        metrics = Metrics()
        for seconds in timings:
            metrics.stage.labels("apply").observe(seconds)
        merged.add_latencies(metrics.latencies())
    for share in 0.5, 0.99:
        exact = everything and everything[math.ceil(share * len(everything)) - 1]
        bound = next(b for b in (*STAGE_BUCKETS, math.inf) if b >= exact) if everything else None
        assert merged.percentile("apply", share) == bound


@on_sqlite
def test_workers_add_up_and_one_that_has_gone_is_shown_so(served):
    report_a_day(served.database, served.now)
    admin = served.signed_in(ADMIN)
    page = admin.words("/system")
    assert "Events a second 50.0 now" in page and "Lag 12 messages" in page
    # The slow worker scores under 1% of the messages.
    assert "99% are scored within 100 ms" in page
    assert "quick:8000 starter Running 20 hours ago 3 49.0 0 100 ms" in page
    assert "slow:8000 starter Running 20 hours ago 1 1.0 12 15 s" in page
    assert "killed:8000 starter Gone Last heard 30 minutes ago" in page
    assert "ended:8000 starter Stopped Last heard 2 hours ago" in page
    assert "slow:8000 Logistic: ROC AUC 0.81" in page and "no worker:" not in page
    hour, day = (admin.text("/system", last=last).split('id="lag"')[0] for last in PERIODS)
    assert re.findall(r"\d: ([\d.]+)</title>", hour) == ["70.0"] * 29 + ["50.0"] * 30
    assert "no worker reported" not in hour and day.count("no worker reported") in (11, 12)
    states = [(each.name, each.state) for each in read_status(served.database, served.now).workers]
    assert states == [
        *(("quick:8000", "running"), ("slow:8000", "running")),
        *(("killed:8000", "gone"), ("ended:8000", "stopped")),
    ]

    with served.database.reading() as connection:
        others = [each for each in latest_reports(connection) if each.name != "slow:8000"]
    assert "no worker: 1 of 4" in worker_findings(others, served.now)[0]
    served.now += 300
    finding = read_status(served.database, served.now).findings[0]
    assert finding.startswith("No worker is running") and finding in admin.words("/system")


@on_sqlite
def test_the_system_page_says_of_each_connector_what_status_does(served):
    synced = served.now - 3 * DAY_SECONDS
    broken = Connector("old", "moodle", "https://a.example", synced=synced, problem="No token.")
    with served.database.writing() as connection:
        insert_connector(connection, broken)
        insert_connector(connection, Connector("new", "canvas", "https://b.example"))
    page = served.signed_in(ADMIN).words("/system")
    new, old = read_status(served.database, served.now).connectors
    assert (new.last_sync, new.problems, len(old.problems)) == (None, [], 2)
    assert f"new Canvas Never No failure old Moodle 3 days ago {' '.join(old.problems)}" in page


def test_the_system_page_says_of_each_source_what_status_does(served):
    with served.database.writing() as connection:
        for name in "lms", "mute", "old", "odd":
            add_source(connection, name, "", served.now)
        for name in "old", "odd":
            count_skips(connection, name, {"of staff": 4}, served.now)
        revoke_source(connection, "old", served.now)
        keep_aside(connection, [Rejection("odd", "line 1", "no time", b"{")], served.now)
    served.now += 40 * 3600
    page = served.signed_in(ADMIN).words("/system")
    assert "Source lms has sent nothing for 40 hours" in page
    assert "mute Never Source mute has sent nothing" in page
    assert "for silence. 0 0 4 1 old Revoked 40 hours ago 0 0 4 0" in page
    findings = read_status(served.database, served.now).findings
    assert sum(each in page for each in findings if each.startswith("Source")) == 3


@on_sqlite
def test_a_backlog_asks_whether_the_server_runs_only_if_none_does(watched, monkeypatch):
    def is_asked(later):
        findings = read_status(watched.campus.database, watched.campus.now + later).findings
        return "1 message not yet processed. Is `earlybell serve` running?" in findings

    monkeypatch.setattr("earlybell.intake.status._backlog", lambda *_: 1)
    watched.run(1, events=1)
    assert not is_asked(0) and is_asked(3600)
