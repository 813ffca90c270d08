import os

import pytest
import torch
from click.testing import CliRunner

from linksim.simulator.cli import main


def pytest_configure(config):
    # Each test has a cache of its own, and each process that it starts would compile the kernels anew.
    os.environ.setdefault("NUMBA_CACHE_DIR", str(config.rootpath / ".pytest_cache" / "kernels"))
    if not hasattr(config, "workerinput") and config.getoption("numprocesses"):
        os.environ["OMP_NUM_THREADS"] = "1"  # For the workers, which already fill the cores.


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has its own folder, data, cache and seed, and no real host to download from."""
    from linksim.blocks.data import dataset_files

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LINKSIM_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("LINKSIM_CACHE", str(tmp_path / "cache"))
    for name, download in dataset_files.DOWNLOADS.items():
        monkeypatch.setitem(dataset_files.DOWNLOADS, name, dataset_files.Download("nowhere://", download.md5))
    torch.manual_seed(0)


@pytest.fixture
def cli():
    return lambda *arguments: CliRunner().invoke(main, arguments, catch_exceptions=False)
