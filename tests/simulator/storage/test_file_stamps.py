import os
from pathlib import Path

from linksim.simulator.common.user_files import stamp


def test_an_edit_changes_the_stamp_where_ctime_is_the_time_of_creation(monkeypatch):
    real = Path.stat

    def as_on_windows(path, **options):
        found = real(path, **options)
        return os.stat_result(found, {"st_ctime_ns": 1, "st_mtime_ns": found.st_mtime_ns})

    monkeypatch.setattr(Path, "stat", as_on_windows)
    (file := Path("table")).write_text("old")
    os.utime(file, (1, 1))
    before = stamp(file)
    file.write_text("new")
    assert stamp(file) != before
