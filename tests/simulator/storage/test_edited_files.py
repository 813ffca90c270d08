from pathlib import Path

import pytest
from helpers import UNCODED

import linksim

QUICK = {"evaluate": {"sweep": {"snr_db": [5, 10]}, "stop": {"trials": 20}}, "ber": None}


def run(out="out", **more):
    linksim.run(UNCODED, QUICK | more, out=out)


def compare():
    for name in ("a", "b"):
        if not Path(name).exists():
            run(name)
    linksim.compare(["a", "b"], "out")


def kept():
    return {path.as_posix(): path.read_bytes() for path in Path("out").glob("**/previous/*/*")}


@pytest.mark.parametrize("write", [run, lambda: run(seeds=[0]), compare], ids=["run", "study", "comparison"])
def test_only_what_was_edited_is_set_aside(write):
    write()
    for name in ("results.tex", "ser.pdf"):
        Path("out", name).write_text("mine")
    write()
    write()
    assert kept() == {"out/previous/1/results.tex": b"mine", "out/previous/1/ser.pdf": b"mine"}
    assert "tabular" in Path("out/results.tex").read_text()


def test_a_users_file_of_the_same_name_and_a_comment_in_the_flowgraph_are_kept():
    Path("out").mkdir()
    Path("out/report.html").write_text("mine")
    run()
    assert kept() == {"out/previous/1/report.html": b"mine"}
    with Path("out/resolved.yaml").open("a") as file:
        file.write("# mine\n")
    run()
    assert kept()["out/previous/2/resolved.yaml"].endswith(b"# mine\n")
