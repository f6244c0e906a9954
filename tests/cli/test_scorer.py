"""The second process of `ingest`, which scores while the first saves what it has read."""

import asyncio
import multiprocessing
import os
import signal

import pytest

from earlybell.cli.scorer import LEAST_BYTES, Scorer
from earlybell.intake.files import ingest_paths
from earlybell.log.messages import Batch
from earlybell.settings import Settings
from earlybell.workspace import Workspace
from tests.campus import Campus
from tests.intake.samples import options, save


@pytest.fixture
def workspace(tmp_path):
    with Workspace(Settings(data=tmp_path / "data")) as workspace:
        yield workspace


@pytest.fixture
def roster(tmp_path):
    rows = (f"BIO,s{number},{'x' * (LEAST_BYTES // 50)}" for number in range(50))
    return save(tmp_path, "roster.csv", "course,student,remark", *rows)


def test_it_scores_all_that_was_published_and_ends(workspace, roster):
    with Scorer(workspace.settings, [roster.parent]) as scorer:
        scorer.get_ready()
        ingest_paths(workspace, [roster], options(), on_published=scorer.begin)
        scorer.wait(lambda share: None)
        assert workspace.results("file") == {"applied": 50}
    assert not multiprocessing.active_children()


def test_if_it_is_killed_the_events_are_scored_without_it(workspace, roster):
    with Scorer(workspace.settings, [roster]) as scorer:
        (process,) = multiprocessing.active_children()
        process.kill()
        scorer.get_ready()
        ingest_paths(workspace, [roster], options(), on_published=scorer.begin)
        scorer.wait(lambda share: None)
        assert not workspace.results("file")
        workspace.process_journal()
    assert workspace.results("file") == {"applied": 50}


def test_a_ctrl_c_while_it_starts_is_left_to_ingest(workspace, roster, capfd):
    handler = signal.getsignal(signal.SIGINT)
    with Scorer(workspace.settings, [roster]) as scorer:
        (process,) = multiprocessing.active_children()
        os.kill(process.pid, signal.SIGINT)
        scorer.get_ready()
        ingest_paths(workspace, [roster], options(), on_published=scorer.begin)
        scorer.wait(lambda share: None)
        assert workspace.results("file") == {"applied": 50}
    assert not capfd.readouterr().err
    assert signal.getsignal(signal.SIGINT) == handler


def test_it_does_not_outlive_a_reading_that_fails(workspace, roster):
    with pytest.raises(OSError), Scorer(workspace.settings, [roster]) as scorer:
        scorer.get_ready()
        raise OSError
    assert not multiprocessing.active_children()


def test_none_is_started_for_small_files_or_for_kafka(workspace, roster, tmp_path):
    on_kafka = workspace.settings.model_copy(update={"kafka": "localhost:9092"})
    small = save(tmp_path, "small.csv", "course,student", "BIO,s1")
    for settings, path in (workspace.settings, small), (on_kafka, roster):
        with Scorer(settings, [path]):
            assert not multiprocessing.active_children()


def test_files_are_not_scored_until_all_their_events_are_in(tmp_path):
    campus = Campus(tmp_path)
    campus.worker.is_draining = True
    for student in "abcd":
        campus.publish([campus.event("enrolment", student, 0, 0)], "file")
    messages = campus.log.messages[0]
    asyncio.run(campus.worker.consume(Batch(0, 0, messages[:1], len(messages))))
    campus.tick()
    assert campus.standings() == []
    campus.consume()
    campus.worker.settle()
    assert len(campus.standings()) == 4
