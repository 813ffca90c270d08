"""Which examples a stored run was tested on, as its resolved.yaml tells. Reading that needs no torch."""

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from linksim.simulator.common import formats
from linksim.simulator.common.errors import LinkError
from linksim.simulator.language.flowgraph import Flowgraph
from linksim.simulator.language.loading import load_document
from linksim.simulator.language.study import Study

_TEST_DATA = "test data"  # Among the versions.


class HeldOut(NamedTuple):
    title: str  # What the flowgraph says.
    version: str  # A digest of each test set, after words if 0.2.0 split it otherwise. Runs by 0.2.0 have none.

    def differs_from(self, other: "HeldOut") -> bool:
        if self.version and other.version:
            return self.version != other.version
        return self.title != other.title or " " in (self.version or other.version).replace(", ", "")


def with_test_data(record: dict[str, Any], versions: set[str]) -> dict[str, Any]:
    return record | {"versions": record["versions"] | {_TEST_DATA: ", ".join(sorted(versions))}} if versions else record


def stored_held_out(folder: Path) -> HeldOut | None:
    """None for a run without a data set."""
    resolved, titles = load_document(folder / formats.RESOLVED), set[str]()
    with suppress(LinkError):  # Results stay readable though their flowgraph is refused by now.
        titles = {title for member in Study(resolved).members for title in _titles(member.flowgraph)}
    version = str((resolved.section("run").get("versions") or {}).get(_TEST_DATA, ""))
    return HeldOut(" and ".join(sorted(titles)), version) if titles or version else None


def _titles(flowgraph: Flowgraph) -> list[str]:
    specs = [flowgraph.document.resolve(("blocks", name), flowgraph.vars) for name in flowgraph.blocks]
    split = [] if flowgraph.evaluate.split == "test" else [f"{flowgraph.evaluate.split} split"]
    titles = []
    for spec in specs:
        if isinstance(spec, dict) and spec.get("type") == "dataset":
            settings = [f"{key} {spec[key]}" for key in ("size", "peak", "classes") if spec.get(key)]
            titles.append(" ".join([str(spec.get("name", "digits")), *settings, *split]))
    return titles
