"""What `students` and `alerts` print."""

from tests.cli.test_files_as_they_come import Shell
from tests.intake.samples import save


def test_a_student_known_only_by_name_is_listed_by_name(tmp_path):
    days = [f"2025-09-{day:02d}" for day in range(1, 26, 3)]
    names = "Ada Kern", *(f"Bo Lind{letter}" for letter in "abcdefghi")
    marks = {name: "PPPAAAAAA" if name == "Ada Kern" else "P" * 9 for name in names}
    rows = (",".join([name, *own]) for name, own in marks.items())
    register = save(tmp_path, "register.csv", ",".join(["name", *days]), *rows)
    roster = save(tmp_path, "roster.csv", "course,student,name", "ART,s1,Cy Moor")
    shell = Shell(tmp_path / "data")
    shell(f"ingest {register} --course BIO")
    shell(f"ingest {roster}")
    assert "Ada Kern" in shell("alerts") and "Ada Kern" in shell("students")
    assert [row["name"] for row in shell.rows("alerts")] == ["Ada Kern"]
    assert sorted(row["name"] for row in shell.rows("students")) == ["", *names]
    assert "name" not in shell("students --course ART")
