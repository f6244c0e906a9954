"""A short seeded run of the fault suite, and proof that its checker can fail."""

from collections import Counter

import pytest

from chaos import plan
from chaos.faults import messages, outages, processes
from chaos.load import DIRECT_SOURCE, send
from chaos.suite import Suite
from scripts.local_postgres import Postgres, program
from tests.programs import require_programs

SEED = 1


@pytest.fixture(scope="module")
def survivor(broker, tmp_path_factory):
    """A run that has been through its faults, and whose worker still runs."""
    require_programs(program("postgres"))
    with Postgres() as postgres:
        suite = Suite(tmp_path_factory.mktemp("chaos"), broker, postgres, [SEED])
        with suite.prepare(SEED) as run:
            run.faults_left = 2
            run.begin()
            run.await_moment()
            run.deployment.hang_up()
            outages.crash_database(broker, postgres)
            run.faults_left = 1
            for fault in processes.kill_worker, messages.poison, messages.resend:
                fault(run)
            run.end_load()
            yield run


def kinds(run, found):
    return {problem.partition(":")[0] for problem in run.problems(found)}


def test_nothing_is_lost_or_doubled_by_a_crash_a_kill_poison_and_a_resend(survivor):
    found = survivor.results()
    assert survivor.problems(found) == []
    assert found.applied > 5000 and len(found.cases) > 10 and found.announced


def test_the_checker_sees_a_lost_event(survivor):
    never_sent = survivor.load.fresh_clicks("live-0", [0])
    survivor.load.acknowledged.append((DIRECT_SOURCE, never_sent))
    seen = kinds(survivor, survivor.results())
    send(survivor.load.producer, survivor.deployment.events, DIRECT_SOURCE, [never_sent])
    survivor.settle()
    assert seen == {"events lost", "clicks lost"}


def test_the_checker_sees_a_doubled_event(survivor):
    once_more = survivor.load.fresh_clicks("live-0", [0])
    send(survivor.load.producer, survivor.deployment.events, DIRECT_SOURCE, [once_more])
    survivor.settle()
    seen = kinds(survivor, survivor.results())
    survivor.load.acknowledged.append((DIRECT_SOURCE, once_more))
    assert seen == {"events counted twice", "clicks counted twice"}


def test_the_checker_sees_an_alert_lost_from_the_store_or_the_topic(survivor):
    found = survivor.results()
    lost = next(case for case in found.cases if case.closed is None)
    found.announced = [id_ for id_ in found.announced if id_ != lost.id]
    assert kinds(survivor, found) == {"alerts missing from the topic"}
    found.cases.remove(lost)
    assert kinds(survivor, found) == {
        "alerts missing from the topic",
        "alerts missing from the store",
    }


def test_the_checker_sees_a_doubled_case(survivor):
    survivor.deployment.sql(
        "INSERT INTO cases (id, course, student, day, time, risk, kind, reasons, model) "
        "SELECT 'twice', course, student, day + 1, time + 86400, risk, kind, reasons, model "
        "FROM cases WHERE closed IS NULL LIMIT 1"
    )
    seen = kinds(survivor, survivor.results())
    survivor.deployment.sql("DELETE FROM cases WHERE id = 'twice'")
    assert seen == {"cases opened twice", "alerts that the undisturbed run did not raise"}


def test_fifty_seeds_meet_every_outage_five_times_and_every_other_fault_ten():
    plans = [plan.deal(seed) for seed in range(50)]
    met = Counter(name for each in plans for name in each.names())
    assert set(met) == {each.__name__ for each in plan.OUTAGES + plan.FAULTS + plan.LAST_FAULTS}
    assert min(met[each.__name__] for each in plan.OUTAGES) >= 5
    assert min(met[each.__name__] for each in plan.FAULTS + plan.LAST_FAULTS) >= 10
    assert not any(set(each.faults[:-1]) & set(plan.LAST_FAULTS) for each in plans)
