"""A challenger must earn its place, and no failure of training disturbs the champion."""

import asyncio
import json
import os
import signal
import time

import httpx2
import pytest

from earlybell.events import encoder
from earlybell.models.blend import load_blend
from earlybell.models.card import read_card
from earlybell.models.training import TooLittleData, train_blend
from earlybell.settings import Settings
from earlybell.store.cases import listings
from earlybell.store.models import LEASE_SECONDS, Registry
from earlybell.streams.runtime import retraining
from earlybell.streams.runtime.champion import load_serving
from earlybell.training import challenge as contest
from earlybell.workspace import Workspace
from tests.campus import COURSE, Campus, starter
from tests.programs import eventually, setting_for
from tests.simulated import simulated_campus, simulated_runs

EFFORT = 0.05
RUNNING = {
    "id": "1",
    "type": "activity",
    "time": "2025-06-02T10:00:00Z",
    "course": "NEW",
    "student": "s1",
}


def finished_events(**shape):
    campus = simulated_campus(**({"courses": 3, "enrolments": 300, "failing": 0.25} | shape))
    return [json.loads(encoder.encode(event)) for day in campus.events() for event in day]


def train(campus, **options):
    registry = Registry(campus.database)
    return contest.challenge(
        campus.database, registry.begin_training(time.time()), EFFORT, **options
    )


def store(campus, events):
    campus.publish(sorted(events, key=lambda event: event["course"]), "file")
    campus.consume()
    campus.worker.save_all()
    return Registry(campus.database)


@pytest.fixture(scope="module")
def local_model():
    return train_blend(simulated_runs(), EFFORT).dump()


def test_a_better_challenger_is_promoted_and_a_worse_one_is_not(campus, monkeypatch):
    registry = store(campus, finished_events())
    assert train(campus).result == "promoted"
    champion = registry.champion()
    assert len(read_card(registry.stored(champion)).runs) == 2, "one run was held out, to judge by"
    assert train(campus, only_if_new=True).result == "skipped"

    def badly(*arguments):
        blend = train_blend(*arguments)
        blend.card.intercept += 3
        return blend

    monkeypatch.setattr(contest, "train_blend", badly)
    verdict = train(campus)
    assert (verdict.result, registry.champion()) == ("kept back", champion)
    assert "that neither saw" in verdict.message and len(registry.versions()) == 2


def test_with_one_course_a_fifth_of_its_students_is_held_out():
    (run,) = simulated_runs(courses=1)
    (taught,), (unseen,), whole_runs = contest._split([run], starter().card)
    assert not whole_runs and not set(taught.people) & set(unseen.people)
    assert len(taught.days) + len(unseen.days) == len(run.days)


def test_withdrawals_alone_do_not_make_a_course_finished(campus):
    events = finished_events(courses=1, enrolments=80)
    registry = store(campus, [event for event in events if event.get("passed") is not True])
    with pytest.raises(TooLittleData, match="No course is finished"):
        train(campus)
    assert (registry.champion(), registry.trainings()[0].result) == (None, "skipped")


def test_one_training_runs_at_a_time_and_a_dead_one_is_written_off(campus):
    registry = Registry(campus.database)
    assert registry.begin_training(100) and not registry.begin_training(101)
    assert not registry.begin_training(200 + LEASE_SECONDS, unless_since=50)
    assert "killed" in registry.trainings()[0].message
    assert registry.begin_training(200 + LEASE_SECONDS, unless_since=150)


@pytest.mark.parametrize(
    "kill, minutes, why", [(True, 60, "killed by signal 9"), (False, 0.001, "training_minutes")]
)
def test_a_killed_or_starved_training_says_why(campus, monkeypatch, kill, minutes, why):
    registry, spawn = Registry(campus.database), asyncio.create_subprocess_exec

    async def spawn_and_harm(*arguments, **options):
        process = await spawn(*arguments, **options)
        os.kill(process.pid, signal.SIGKILL if kill else signal.SIGSTOP)
        return process

    monkeypatch.setattr(asyncio, "create_subprocess_exec", spawn_and_harm)
    settings = Settings(**setting_for(campus.database.place), training_minutes=minutes)
    asyncio.run(retraining.supervise(settings, registry, registry.begin_training(time.time())))
    (training,) = registry.trainings()
    assert (training.result, registry.champion()) == ("failed", None)
    assert why in training.message


def test_a_damaged_champion_gives_way_to_the_one_before(campus, local_model):
    registry = Registry(campus.database)
    for version, stored in (
        (read_card(local_model).version, local_model),
        ("broken", local_model[:-8]),
    ):
        registry.add(version, stored, "", 0)
        registry.promote(version, 0)
    assert load_serving(registry).version == read_card(local_model).version


def test_a_swap_loses_no_event_and_each_score_names_its_model(tmp_path, local_model):
    campus = Campus(tmp_path, partitions=2).open_course(size=10)
    campus.study(days=3)
    before, blend = campus.standing("s01"), load_blend(local_model)
    campus.publish([campus.event("activity", "s01", hour=1)])
    campus.consume()
    campus.worker.serve(blend)
    campus.process()
    assert {row["model"] for row in campus.standings()} == {blend.version}
    assert campus.standing("s01")["activity"] == before["activity"] + 1
    campus.study(days=1)
    assert [day.model for day in campus.checkpoints.scores(COURSE)] == [starter().version] * 3 + [
        blend.version
    ]


def test_a_model_that_is_promoted_while_files_are_read_scores_them(tmp_path, local_model):
    version = read_card(local_model).version
    with Workspace(Settings(data=tmp_path)) as workspace:

        def read():
            (registry := Registry(workspace.database)).add(version, local_model, "", 0)
            registry.promote(version, 0)
            workspace.log.append("file", [("NEW", json.dumps(RUNNING).encode())])

        workspace.process_journal_after(read, lambda share: None)
        with workspace.database.reading() as connection:
            assert [row["model"] for row in listings.students(connection)] == [version]


def test_the_running_system_retrains_itself_and_can_be_rolled_back(earlybell):
    earlybell.settings |= {"retrain_hours": 0.0005, "training_effort": EFFORT}
    server = earlybell.serve("worker")
    earlybell("ingest", earlybell.write("term.jsonl", [*finished_events(), RUNNING]))

    def serving(kind):
        return f'earlybell_model_info{{version="{kind}-' in httpx2.get(f"{server.url}/metrics").text

    eventually(lambda: serving("local"))
    first, second = earlybell.rows("models")
    assert (first["serving"], second["serving"]) == ("false", "true")
    eventually(
        lambda: (
            {row["model"] for row in earlybell.rows("students", "--course", "NEW")}
            == {second["version"]}
        )
    )
    assert "risk" in earlybell("students", "--course", "NEW").stdout.splitlines()[0]
    earlybell("models", "rollback")
    eventually(lambda: serving("starter"))
    assert "no model nonesuch" in earlybell("models", "promote", "nonesuch", status=1).stderr
    server.terminate()
    assert server.wait() == 0
    earlybell("models", "promote", second["version"])
    assert earlybell.rows("students", "--course", "NEW")[0]["model"] == second["version"]
