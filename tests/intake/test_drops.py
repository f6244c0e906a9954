"""The watched folder."""

import time

from earlybell.intake.drops import take_drop
from tests.intake.samples import save


def test_drops_are_taken_once_they_are_quiet_and_only_when_they_change(school):
    (folder := school.folder / "drops").mkdir()

    def night(students, wait=61):
        save(folder, "roster.csv", "course,student", *(f"7,{each}" for each in students))
        take_drop(school.workspace, folder, time.time() + wait)
        school.process()
        return "".join(sorted(school.enrolled()))

    assert night("abcde", wait=0) == ""
    assert night("abcde") == "abcde"
    messages = len(school.log.messages[0])
    take_drop(school.workspace, folder, time.time() + 61)
    assert len(school.log.messages[0]) == messages

    save(folder, "notes.csv", "what,is", "this,file")
    assert night("abcdef") == "abcdef"
    assert "notes.csv is not a format" in " ".join(school.status().findings)
    (folder / "notes.csv").unlink()
    assert night("a") == "abcdef"
    assert "not loaded. The roster lacks 5 of the 6" in " ".join(school.status().findings)
    assert "give the files to `earlybell ingest`" in " ".join(school.status().findings)
    night("abcde")
    school.now += 120
    school.restart()
    assert "drop" not in " ".join(school.status().findings)
    assert school.workspace.results("file")["applied"] == 7, "six enrolments and a withdrawal"
