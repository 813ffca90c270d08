"""What the columns of results stand for. That depends on the parameters that read a variable, not on its name."""

import copy
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from linksim.simulator.common.errors import LinkError, Place
from linksim.simulator.language.document import Document, variables_in
from linksim.simulator.language.flowgraph import Flowgraph
from linksim.simulator.language.study import Study

Quantities = dict[str, dict[str, str]]  # For each column that sets the noise: its quantity by case, or under "".

_QUANTITIES = {"snr_db": "SNR", "ebno_db": "Eb/N0"}
_MARKER = "the_value_of_this_column"


def link_axes(flowgraph: Flowgraph) -> Quantities:
    return {name: {"": found} for name in flowgraph.evaluate.sweep if (found := _quantity(flowgraph, name))}


def study_axes(study: Study) -> Quantities:
    axes: Quantities = defaultdict(dict)
    seen = set()
    for member in study.members:
        flowgraph, case = member.flowgraph, member.labels.get("case", "")
        if (wiring := (case, repr(flowgraph.blocks))) not in seen:
            seen.add(wiring)
            found = {name: _quantity(flowgraph, name) for name in flowgraph.evaluate.sweep}
            for key in study.grid:
                if member.labels.get(key) is not None:
                    found[key] = _quantity_at(flowgraph, key, member.labels[key])
            for column, quantity in found.items():
                if quantity:
                    axes[column][case] = either([quantity, axes[column].get(case, quantity)])
    return dict(axes)


def stored_axes(resolved: Document) -> Quantities:
    """A comparison has no flowgraph, and records its axes."""
    if not resolved.get("blocks"):
        return dict(resolved.section("run").get("axes") or {})
    try:
        return study_axes(Study(resolved))
    except LinkError:  # Results stay readable though their flowgraph is refused by now. Columns keep their names.
        return {}


def either(quantities: Iterable[str]) -> str:
    """One name for all of them."""
    names = {name for quantity in quantities for name in quantity.split(" or ")}
    return " or ".join(name for name in _QUANTITIES.values() if name in names)


def _quantity(flowgraph: Flowgraph, variable: str) -> str:
    specs = [spec for spec in flowgraph.blocks.values() if isinstance(spec, dict)]
    readers = {key for spec in specs for key, value in spec.items() if variable in variables_in(value)}
    return either(_QUANTITIES[key] for key in readers & _QUANTITIES.keys())


def _quantity_at(flowgraph: Flowgraph, key: str, value: Any) -> str:
    """A grid's key may be a path into a subgraph, so a variable is put there and followed."""
    if (variable := key.removeprefix("vars.")) in flowgraph.vars:
        return _quantity(flowgraph, variable)
    document = copy.deepcopy(flowgraph.written)
    try:
        document.override(f"vars.{_MARKER}", value, Place(None))
        document.override(key, f"${_MARKER}", Place(None))
        return _quantity(Flowgraph(document), _MARKER)
    except LinkError:  # No variable can stand there.
        return ""
