"""Installs outside the checkout, without the network, beside the libraries of this environment."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, TOIB

from linksim.flowgraphs import shipped


def call(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*.*") if "__pycache__" not in path.parts}


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_installed_linksim_runs_a_shipped_flowgraph(route, tmp_path):
    for name in ("simulator", "blocks", "flowgraphs", "src"):
        shutil.copytree(ROOT / name, f"copy/{name}", symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, "copy")
    pip, offline = (sys.executable, "-m", "pip"), ("--no-deps", "--no-index", "--no-build-isolation")
    if route == "wheel":
        call(*pip, "wheel", *offline, "./copy")
        (source,) = map(str, Path().glob("*.whl"))
    else:
        for step in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=", "commit", "-m", "copy"]):
            call("git", *step, cwd="copy")
        source = f"git+{(tmp_path / 'copy').as_uri()}"
    call(*pip, "install", *offline, "--target", "site", source)
    shutil.rmtree("copy")

    installed = {"env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}}
    where = call(sys.executable, "-c", "import linksim.flowgraphs as f; print(f.__file__)", **installed)
    assert where.startswith(str(tmp_path / "site"))
    assert len(call("site/bin/linksim", "new", **installed).splitlines()) == len(shipped())
    for name in ("simulator", "blocks", "flowgraphs"):
        assert files_in(Path("site/linksim", name)) == files_in(ROOT / name)
    before = set(Path("site").rglob("*"))
    installed["env"] |= {"PYTHONDONTWRITEBYTECODE": "1"}
    assert "accuracy" in call("site/bin/linksim", "run", TOIB, "-s", "train.steps=2", **installed)
    assert set(Path("site").rglob("*")) == before  # So it may be read-only.
