"""Turns a flowgraph and its variables into checked declarations: types, wires, order, copies, parameters."""

import graphlib
import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import Field

from linksim.simulator.common.errors import LinkError, Place, Problems, suggest
from linksim.simulator.common.validation import Model, validate
from linksim.simulator.graph.wiring import Wire, parse_wires
from linksim.simulator.language.document import variables_in
from linksim.simulator.language.flowgraph import Flowgraph
from linksim.simulator.protocol.block import Block, Source
from linksim.simulator.protocol.registry import block_type, block_types
from linksim.simulator.protocol.signature import Ports, alternatives, parameters_of, ports_of

MAX_COPIES = 256


class _Copies(Model):
    copies: Annotated[int, Field(ge=1, le=MAX_COPIES)] | None = None


@dataclass
class Declaration:
    """One entry of `blocks`."""

    name: str
    place: Place
    block_class: type[Block]
    parameters: dict[str, Any]
    of: str | None
    stated_copies: int | None
    reads: set[str]
    wires: list[Wire] = field(default_factory=list)
    after: set[str] = field(default_factory=set)  # The blocks that must run first.
    copies: int = 1
    gathers: int = 1  # The length of its list inputs and outputs.

    @property
    def ports(self) -> Ports:
        return ports_of(self.block_class)

    def users_at(self, output: int) -> int:
        return self.gathers if self.ports.outputs[output].per_user else self.copies


def lay_out(flowgraph: Flowgraph, variables: Mapping[str, Any]) -> dict[str, Declaration]:
    """The declarations, in an order in which they can run."""
    problems = Problems()
    found = {}
    for name in flowgraph.blocks:
        with problems.noting():
            found[name] = declare(flowgraph, name, variables)
    problems.raise_if_any()
    for declaration in found.values():
        with problems.noting():
            _check_tie(flowgraph, declaration, found)
        with problems.noting():
            for copy in range(max(_each_lengths(declaration).values(), default=1)):
                arguments(flowgraph, declaration, copy)
    with problems.noting():
        wires = parse_wires(flowgraph, {name: each.ports for name, each in found.items()})
    problems.raise_if_any()
    for name, declaration in found.items():
        declaration.wires = wires[name]
        declaration.after = {wire.producer for wire in wires[name]}
    ordered = {name: found[name] for name in _order(found)}
    _check_outputs_are_used(ordered)
    for declaration in ordered.values():
        _count_copies(declaration, ordered)
    return ordered


def declare(flowgraph: Flowgraph, name: str, variables: Mapping[str, Any]) -> Declaration:
    place = flowgraph.document.place("blocks", name)
    spec = flowgraph.document.resolve(("blocks", name), variables)
    if not isinstance(spec, dict) or "type" not in spec:
        example = spec if isinstance(spec, str) else "awgn"
        raise LinkError(place.cause(f"{name} needs a mapping with a type, such as {{type: {example}}}."))
    parameters = {key: value for key, value in spec.items() if key not in ("type", "of", "copies")}
    try:
        block_class = block_type(spec["type"])
    except LinkError as error:
        raise LinkError(flowgraph.describe("blocks", name, "type").cause(f"{error}")) from None
    try:
        if not ports_of(block_class).inputs and not issubclass(block_class, Source):
            raise LinkError(f"{block_class.__name__} has no inputs, so it must derive from Source.")
    except LinkError as error:
        raise LinkError(place.cause(f"{name}: {error}")) from None
    copies = validate(
        _Copies, {"copies": spec.get("copies")}, lambda path: flowgraph.describe("blocks", name, *path)
    ).copies
    reads = variables_in(flowgraph.blocks[name])
    return Declaration(name, place, block_class, parameters, spec.get("of"), copies, reads)


def arguments(flowgraph: Flowgraph, declaration: Declaration, copy: int) -> dict[str, Any]:
    """The checked arguments of one copy's constructor, with defaults and without `of`."""
    each = _each_lengths(declaration)
    given = {
        key: value["each"][copy % each[key]] if key in each else value for key, value in declaration.parameters.items()
    }
    model = parameters_of(declaration.block_class, without="of")
    return dict(validate(model, given, lambda path: flowgraph.describe("blocks", declaration.name, *path)))


def _each_lengths(declaration: Declaration) -> dict[str, int]:
    return {
        key: len(value["each"])
        for key, value in declaration.parameters.items()
        if isinstance(value, dict) and list(value) == ["each"] and isinstance(value["each"], list)
        if value["each"]
    }


def _check_tie(flowgraph: Flowgraph, declaration: Declaration, found: Mapping[str, Declaration]) -> None:
    name, tie = declaration.name, parameters_of(declaration.block_class).model_fields.get("of")
    where = flowgraph.describe("blocks", name, "of")
    if tie is None:
        if declaration.of is not None:
            raise LinkError(where.cause(f"{declaration.block_class.type_name} has no counterpart. Remove of."))
        return
    wanted = tuple(option for option in alternatives(tie.annotation) if inspect.isclass(option))
    fitting = [other for other, each in found.items() if issubclass(each.block_class, wanted) and other != name]
    if declaration.of in fitting or (declaration.of is None and not tie.is_required()):
        return
    types = " or ".join(kind for kind, block_class in block_types().items() if issubclass(block_class, wanted))
    given = "" if declaration.of is None else f", not {declaration.of}"
    raise LinkError(where.that(f"should name a block of type {types}{given}. {suggest(declaration.of, fitting)}"))


def _order(found: Mapping[str, Declaration]) -> list[str]:
    def sort() -> list[str]:
        # Sorted names, so that the order of keys in the file cannot change a result.
        graph = {name: sorted(found[name].after) for name in sorted(found)}
        return list(graphlib.TopologicalSorter(graph).static_order())

    try:
        sort()
    except graphlib.CycleError as error:
        cycle = error.args[1]
        place = next(wire.place for wire in found[cycle[1]].wires if wire.producer == cycle[0])
        raise LinkError(place.cause(f"the wires form a cycle: {' -> '.join(cycle)}. Remove one.")) from None
    for declaration in found.values():
        if declaration.of is not None and declaration.of not in declaration.after:
            declaration.after.add(declaration.of)
            try:
                sort()
            except graphlib.CycleError:  # The counterpart lies downstream, as a modulator after its packer.
                declaration.after.remove(declaration.of)
    return sort()


def _check_outputs_are_used(found: Mapping[str, Declaration]) -> None:
    """A block that feeds nothing was most likely bypassed by mistake."""
    ends = {name for name, each in found.items() if each.ports.gives("Loss") or each.ports.gives("Tally")}
    used = {wire.producer for each in found.values() for wire in each.wires}
    problems = Problems()
    for name, declaration in found.items():
        if ends and name not in ends | used:
            problems.add(declaration.place.cause(f"{name} feeds nothing. Wire its output, or remove it."))
    problems.raise_if_any()


def _count_copies(declaration: Declaration, found: Mapping[str, Declaration]) -> None:
    inherited: dict[str, int] = {}
    gathered: dict[str, int] = {}
    for port, wire in zip(declaration.ports.inputs, declaration.wires, strict=True):
        if (count := found[wire.producer].users_at(wire.output)) > 1:
            (gathered if port.per_user else inherited)[f"{count} from {wire.producer}"] = count
    if declaration.of in declaration.after and (count := found[declaration.of].copies) > 1:
        inherited[f"{count} from {declaration.of}"] = count
    if declaration.stated_copies is not None:
        inherited[f"copies: {declaration.stated_copies}"] = declaration.stated_copies
    where = declaration.place.about(declaration.name)
    for counts in (inherited, gathered):
        if len(set(counts.values())) > 1:
            raise LinkError(where.that(f"gets different numbers of copies: {', '.join(counts)}. Make them agree."))
    declaration.copies = max(inherited.values(), default=1)
    declaration.gathers = max(gathered.values(), default=1)
    if declaration.copies > 1 and any(port.per_user for port in declaration.ports.outputs):
        raise LinkError(where.that("serves all users at once, so it cannot have copies."))
    for key, length in _each_lengths(declaration).items():
        if length != declaration.copies:
            raise LinkError(
                f"{where}.{key} gives {length} values with each, but the number of copies is "
                f"{declaration.copies}. Give one value per copy."
            )
