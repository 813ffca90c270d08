import errno
import runpy
from pathlib import Path

import numba
import pytest
from numba.core import caching


@pytest.fixture
def load(monkeypatch, tmp_path):
    """Gives the kernel as a new process would find it."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(numba.config, "reload_config", lambda: None)
    (source := tmp_path / "package/doubling.py").parent.mkdir()
    source.write_text("from linksim.simulator.numerics.compiled import kernel\n@kernel\ndef double(x): return 2 * x")
    return lambda: runpy.run_path(str(source), run_name=__name__)["double"]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_is_mended(load, suffix):
    assert load()(2) == 4
    (file,) = Path("cache/kernels").rglob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[:30])
    assert load()(3) == 6
    assert (mended := load())(4) == 8
    assert mended.stats.cache_hits


def test_a_full_disk_is_named_and_ends_no_run(load, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(caching.IndexDataCacheFile, "save", full)
    with pytest.warns(UserWarning, match="kept in .*cache.kernels.*No space left"):
        assert load()(2) == 4


def test_without_a_writable_cache_nothing_is_written_beside_the_source(load):
    Path("cache").touch()  # Unlike permissions, this stops root too.
    with pytest.warns(UserWarning, match="kept in .*cache.kernels .it is not writable"):
        assert load()(2) == 4
    assert [path.name for path in Path("package").iterdir()] == ["doubling.py"]
