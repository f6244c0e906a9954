"""What the probes make of a real worker, on a clock that the test owns."""

import pytest

from earlybell.errors import EarlybellError
from earlybell.streams.runtime.worker import Worker
from earlybell.web.health import AGENTS, STORE, Dependency, Health
from tests.campus import Campus


class Probed(Campus):
    def __init__(self, folder, needs=(STORE, AGENTS)):
        super().__init__(folder)
        self.store_is_down = False
        self.store = Dependency(STORE, self._ask_store, lambda: self.now)
        self.health = Health("worker", needs, 60, lambda: self.now)
        self.health.worker, self.health.dependencies = self.worker, [self.store]

    def after(self, seconds, ticking=True):
        """Whether it is (alive, ready) then."""
        self.store.check()
        self.now += seconds
        if ticking:
            self.worker.tick()
        self.store.check()
        return self.health.liveness().passed, self.health.readiness().passed

    def _ask_store(self):
        if self.store_is_down:
            raise EarlybellError("No connection to db.internal.")


@pytest.fixture
def probed(tmp_path):
    return Probed(tmp_path)


def test_neither_an_idle_worker_nor_a_spare_one_is_stuck(probed):
    assert probed.after(3600) == (True, True)
    probed.worker.assign([])
    assert probed.after(3600) == (True, True)


def test_a_worker_that_never_joins_its_group_is_unready_and_at_last_restarted(probed):
    probed.health.worker = Worker(probed.log, probed.checkpoints, probed.worker.rules)
    assert probed.after(1) == (True, False)
    assert "not joined" in probed.health.readiness().problems[AGENTS]
    assert probed.after(300) == (False, False)


def test_agents_that_hang_are_unready_and_at_last_restarted(probed):
    states = [probed.after(seconds, ticking=False) for seconds in (59, 2, 240)]
    assert states == [(True, True), (True, False), (False, False)]
    assert probed.health.liveness().problems == {AGENTS: "The agents have not run for 301 s."}
    assert probed.after(0) == (True, True)


def test_a_worker_that_has_stopped_fetching_is_noticed_until_it_reads_again(probed):
    probed.publish([probed.event("activity", "s1")])
    probed.worker.note_lag({0: 1})
    assert [probed.after(seconds) for seconds in (59, 2)] == [(True, True), (True, False)]
    assert "no progress" in probed.health.readiness().problems[AGENTS]
    probed.process()
    assert probed.after(61) == (True, True)


def test_an_outage_restarts_nothing_even_as_it_ends(probed):
    probed.store_is_down = True
    assert probed.after(3600, ticking=False) == (True, False)
    assert probed.health.readiness().problems[STORE] == "The store is not answering."
    probed.store_is_down = False
    assert probed.after(299, ticking=False) == (True, False)
    assert probed.after(2, ticking=False) == (False, False)


def test_a_store_that_hangs_counts_as_down(probed):
    seen = []

    def hang():
        probed.now += 6
        seen.append(store.problem())

    store = Dependency(STORE, hang, lambda: probed.now)
    store.check()
    store.check()
    assert seen == ["The store is not answering."] * 2


def test_serve_keeps_its_pages_while_its_agents_are_stuck(tmp_path):
    probed = Probed(tmp_path, needs=[STORE])
    assert probed.after(61, ticking=False) == (True, True)
    assert list(probed.health.readiness().problems) == [AGENTS]
