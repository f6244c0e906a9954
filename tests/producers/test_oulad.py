import shutil
import time
from datetime import date

import pytest

from earlybell.errors import EarlybellError
from earlybell.events import Activity, Assessment, Enrolment, Mark, Outcome, Submission, Withdrawal
from earlybell.producers.chunks import ReadOptions
from earlybell.producers.files import read_paths
from tests.simulated import DAYS

RUN = "code_module,code_presentation"
FILES = {
    "courses.csv": f"{RUN},module_presentation_length\nZZZ,2020J,100\n",
    "assessments.csv": f"{RUN},id_assessment,assessment_type,date,weight\n"
    "ZZZ,2020J,1,TMA,19,12.5\nZZZ,2020J,2,Exam,?,100\n",
    "studentInfo.csv": f"{RUN},id_student,gender,region,highest_education,imd_band,age_band,"
    "num_of_prev_attempts,studied_credits,disability,final_result\n"
    "ZZZ,2020J,10,F,North,HE Qualification,?,0-35,0,60,N,Distinction\n"
    "ZZZ,2020J,11,M,South,No Formal quals,,0-35,1,60,Y,Withdrawn\n",
    "studentRegistration.csv": f"{RUN},id_student,date_registration,date_unregistration\n"
    "ZZZ,2020J,10,-20,\nZZZ,2020J,11,?,30\n",
    "studentAssessment.csv": "id_assessment,id_student,date_submitted,is_banked,score\n"
    "1,10,18,0,78\n1,11,-1,1,55\n",
    "vle.csv": f"id_site,{RUN},activity_type\n5,ZZZ,2020J,forumng\n",
    "studentVle.csv": f"{RUN},id_student,id_site,date,sum_click\n"
    + "ZZZ,2020J,10,5,-3,4\n" * 2
    + "ZZZ,2020J,11,6,2,1\n",
}


def write(folder, change=lambda text: text, **replaced):
    folder.mkdir()
    for name, text in FILES.items():
        if (text := replaced.get(name.removesuffix(".csv"), text)) is not None:
            (folder / name).write_bytes(change(text).encode())
    return folder


def read(*paths):
    chunks = list(read_paths(paths, ReadOptions(DAYS, time.time())))
    return [each for chunk in chunks for each in chunk.events], [
        each for chunk in chunks for each in chunk.rejections
    ]


def test_the_tables_become_events(tmp_path):
    events, rejections = read(write(tmp_path / "oulad"))

    def of(kind, *fields):
        own = [event for event in events if isinstance(event, kind)]
        return [
            ((each.time.date() - date(2020, 10, 1)).days, *(getattr(each, name) for name in fields))
            for each in own
        ]

    assert rejections == [] and len({event.id for event in events}) == len(events)
    assert of(Activity, "student", "channel", "count") == [(-3, "10", "forum", 4)] * 2 + [
        (2, "11", "other", 1)
    ]
    assert of(Submission, "student") == [(18, "10")], "banked work was not handed in now"
    assert of(Mark, "student", "score") == [(32, "10", 0.78), (13, "11", 0.55)]
    assert [each[1:] for each in of(Assessment, "student", "exempt", "offline")] == [
        (None, False, False),
        (None, False, True),
        ("11", True, False),
    ]
    assert of(Withdrawal, "student") == [(30, "11")]
    assert of(Outcome, "passed", "band") == [(100, True, "high"), (100, False, "low")]
    assert of(Enrolment, "attributes")[0][1]["prior_education"] == 3


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(",", ";"),
        lambda text: f"Exported data\n\n{text}\n,,\n",
        lambda text: text.replace(RUN, RUN.upper()),
        lambda text: text.replace("ZZZ,2020J", '"ZZZ", "2020J"'),
    ],
    ids=["BOM and CRLF", "semicolons", "a title and empty rows", "capitals", "spaced quotes"],
)
def test_files_as_people_save_them_give_the_same_events(tmp_path, change):
    assert read(write(tmp_path / "saved", change)) == read(write(tmp_path / "clean"))


def test_a_zip_gives_the_folders_events(tmp_path):
    folder = write(tmp_path / "oulad")
    shutil.make_archive(folder, "zip", tmp_path, "oulad")
    assert read(tmp_path / "oulad.zip") == read(folder)


def test_the_files_may_be_named_one_by_one_or_lie_in_a_subfolder(tmp_path):
    folder = write(tmp_path / "oulad")
    assert read(*folder.iterdir()) == read(tmp_path) == read(folder)


@pytest.mark.parametrize(
    "row, place, reason",
    [
        ("ZZZ,2020J,10,5,soon,4", ":5", "date is 'soon'"),
        ("ZZZ,2020J,10,5,9,1.5", ":5", "sum_click is '1.5'"),
        ("ZZZ,2020J,10,5,9,0", ":5", "sum_click is '0'"),
        ("ZZZ,2020J,10,5,5000,4", ":5", "date is '5000'"),
        (f"ZZZ,2020J,{2**32 + 10},5,9,4", ":5", "id_student is"),
        (",2020J,10,5,9,4", ":5", "code_module is None"),
        ('"ZZZ,2020J,10,5,9,4', ":5", "fewer than the header"),
        ("YYY,2020J,10,5,9,4", "", "the course is not in courses.csv"),
    ],
)
def test_a_bad_row_is_rejected_and_the_rest_are_read(tmp_path, row, place, reason):
    clicks = FILES["studentVle.csv"] + f"{row}\nZZZ,2020J,10,5,9,1\n"
    events, (rejection,) = read(write(tmp_path / "oulad", studentVle=clicks))
    assert sum(event.count for event in events if isinstance(event, Activity)) == 10
    assert rejection.place == f"studentVle.csv{place}" and reason in rejection.reason


def test_clicks_may_be_missing_but_the_students_may_not(tmp_path):
    events, _ = read(write(tmp_path / "gradebook", studentVle=None, vle=None))
    assert {Mark, Activity} & set(map(type, events)) == {Mark}
    with pytest.raises(EarlybellError, match="studentInfo"):
        read(write(tmp_path / "broken", studentInfo=None))
