import gzip
import json
import time

import pytest

from earlybell.errors import EarlybellError
from earlybell.producers.chunks import ReadOptions
from earlybell.producers.files import read_paths
from tests.simulated import DAYS

CLICK = {
    "id": "1",
    "type": "activity",
    "time": "2025-03-03T10:00:00Z",
    "course": "BIO",
    "student": "7",
    "count": 2,
}
LINE = json.dumps(CLICK).encode() + b"\n"


@pytest.fixture
def read(tmp_path):
    def read(content, courses=()):
        (path := tmp_path / "events.jsonl").write_bytes(content)
        chunks = list(read_paths([path], ReadOptions(DAYS, time.time(), courses)))
        return [each for chunk in chunks for each in chunk.events], [
            each for chunk in chunks for each in chunk.rejections
        ]

    return read


def line(**changes):
    return (
        json.dumps(
            {name: value for name, value in (CLICK | changes).items() if value is not ...}
        ).encode()
        + b"\n"
    )


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + LINE,
        b"\r\n" + LINE.replace(b"\n", b"\r\n") + b"  \r\n",
        gzip.compress(LINE),
        line(id=1, student=7, count="2", type="Activity", channel=None),
        line(time="2025-03-03T11:00:00+01:00"),
        line(name="A Person", ip="192.0.2.1"),
        b"id,type,time,course,student,count,score\n1,activity,2025-03-03T10:00:00Z,BIO,7,2,\n",
    ],
    ids=["BOM", "CRLF", "gzip", "loose types", "offset", "unknown fields", "a table"],
)
def test_a_file_as_people_save_it_gives_the_clean_files_events(read, content):
    assert read(content) == read(LINE) != ([], [])


@pytest.mark.parametrize(
    "bad, reason",
    [
        (line(time="2025-03-03T10:00:00"), "timezone"),
        (line(time="1970-01-01T00:00:00Z"), "1990"),
        (line(type="mark", assessment="Essay", score=71), "`score` must be a number from 0 to 1"),
        (line(type="clik"), "`type` must be activity, submission"),
        (line(resource="r" * 300_000), "longer than"),
        (b'{"id": "\xff"}\n', "UTF-8"),
        (b'{"a": ' + b"[" * 100_000 + b"\n", "nested"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_is_rejected_with_its_place_and_reason(read, bad, reason):
    events, (rejection,) = read(LINE + bad + line(id="3"))
    assert [event.id for event in events] == ["1", "3"]
    assert rejection.place == "events.jsonl:2" and reason in rejection.reason


def test_lines_with_no_id_count_each_but_an_overlapping_export_counts_once(read):
    same, other = line(id=...), line(id=..., student="8")
    first, second = (
        {event.id for event in read(content)[0]} for content in (same * 2, other + same * 3)
    )
    assert (len(first), len(second), len(first | second)) == (2, 4, 4)


def test_course_picks_a_run_or_names_the_one_that_a_file_lacks(read):
    assert [event.id for event in read(LINE + line(id="2", course="ART"), ("ART",))[0]] == ["2"]
    assert read(line(course=...), ("BIO",)) == read(LINE)
    with pytest.raises(EarlybellError, match="ART"):
        read(LINE, ("ART",))
