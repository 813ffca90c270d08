"""Turns a flowgraph and its variables into checked declarations: types, wires, order, copies, parameters."""

import graphlib
import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import Field

from linksim.simulator.common.errors import LinkError, Place, Problems, suggest
from linksim.simulator.common.validation import validate
from linksim.simulator.graph.rounds import Latest, Unfinished
from linksim.simulator.graph.wiring import Wire, Wiring
from linksim.simulator.language.document import variables_in
from linksim.simulator.language.flowgraph import Flowgraph
from linksim.simulator.language.rounds import without_echoes
from linksim.simulator.language.settings import Sharing
from linksim.simulator.language.subgraphs import Origin
from linksim.simulator.protocol.block import Block, Source
from linksim.simulator.protocol.registry import block_type, block_types
from linksim.simulator.protocol.signature import Port, Ports, alternatives, parameters_of, ports_of

MAX_COPIES = 256
_JOINTS: dict[str, type[Block]] = {"unfinished": Unfinished, "latest": Latest}


class _Copies(Sharing):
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
    wires: list[Wire | None] = field(default_factory=list)  # None for an optional input without one.
    after: set[str] = field(default_factory=set)  # The blocks that must run first.
    copies: int = 1
    gathers: int = 1  # The length of its list inputs and outputs.
    outputs: tuple[Port, ...] = ()  # With the kinds that reach the generic ones.
    shared_weights: bool = False  # Among its copies.
    weights_from: str | None = None  # Its twin in the first round.
    parameter_reads: dict[str, set[str]] = field(default_factory=dict)  # The variables that each key reads.

    def __post_init__(self) -> None:
        self.outputs = self.outputs or self.ports.outputs

    @property
    def producers(self) -> set[str]:
        return {wire.producer for wire in self.wires if wire}

    @property
    def ports(self) -> Ports:
        return ports_of(self.block_class)

    def users_at(self, output: int) -> int:
        return self.gathers if self.ports.outputs[output].per_user else self.copies


def lay_out(flowgraph: Flowgraph, variables: Mapping[str, Any]) -> dict[str, Declaration]:
    """The declarations, in an order in which they can run."""
    flowgraph = _expanded_for(flowgraph, variables)
    try:
        return _lay_out(flowgraph, variables)
    except LinkError as error:
        raise LinkError(*(without_echoes(error.mistakes) if flowgraph.expansion.rounds else error.mistakes)) from None


def _expanded_for(flowgraph: Flowgraph, variables: Mapping[str, Any]) -> Flowgraph:
    same = all(variables.get(name) == flowgraph.vars[name] for name in flowgraph.structural)
    return flowgraph if same else flowgraph.at(variables)


def _lay_out(flowgraph: Flowgraph, variables: Mapping[str, Any]) -> dict[str, Declaration]:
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
        wiring = Wiring(flowgraph, {name: declaration.ports for name, declaration in found.items()})
    problems.raise_if_any()
    found = {name: found[name] for name in wiring.wires}
    for name, declaration in found.items():
        declaration.wires, declaration.outputs = wiring.wires[name], wiring.outputs[name]
        declaration.after = declaration.producers
    order = _order(found)
    wiring.check_outputs_are_used()
    needed = wiring.needed({name: {block.of, block.weights_from} for name, block in found.items()})
    ordered = {name: found[name] for name in order if name in needed}
    for declaration in ordered.values():
        _count_copies(declaration, ordered)
    return ordered


def declare(flowgraph: Flowgraph, name: str, variables: Mapping[str, Any]) -> Declaration:
    flowgraph = _expanded_for(flowgraph, variables)
    place, expansion = flowgraph.document.place("blocks", name), flowgraph.expansion
    if name in expansion.joints:
        return Declaration(name, place, _JOINTS[expansion.joints[name]], {}, None, None, set())
    spec = flowgraph.document.resolve(("blocks", name), variables)
    if not isinstance(spec, dict) or "type" not in spec:
        example = spec if isinstance(spec, str) else "awgn"
        raise LinkError(place.cause(f"{name} needs a mapping with a type, such as {{type: {example}}}."))
    with _placed(flowgraph.describe("blocks", name, "type")):
        block_class = block_type(spec["type"])
    origin = expansion.origins.get(name, Origin())
    with _placed(place.about(name)):
        _check_ports(block_class, origin)
    reserved = {"copies"} | ({"shared_weights"} - parameters_of(block_class).model_fields.keys())
    stated = {key: spec.get(key) for key in sorted(reserved)}
    copies = validate(_Copies, stated, lambda path: flowgraph.describe("blocks", name, *path))
    parameters = {key: value for key, value in spec.items() if key not in ("type", "of", *reserved)}
    reads = variables_in(flowgraph.blocks[name]) | origin.reads
    declaration = Declaration(name, place, block_class, parameters, spec.get("of"), copies.copies, reads)
    declaration.shared_weights = bool(copies.shared_weights) or origin.shared_weights
    declaration.weights_from = expansion.weights_from.get(name)
    declaration.parameter_reads = {key: variables_in(value) for key, value in flowgraph.blocks[name].items()}
    return declaration


@contextmanager
def _placed(place: Place) -> Iterator[None]:
    try:
        yield
    except LinkError as error:
        raise LinkError(*(place.cause(str(mistake)) for mistake in error.mistakes)) from None


def _check_ports(block_class: type[Block], origin: Origin) -> None:
    ports = ports_of(block_class)
    if not ports.inputs and not issubclass(block_class, Source):
        raise LinkError(f"{block_class.__name__} has no inputs, so it must derive from Source.")
    if not ports.inputs and origin.stopped_by:
        raise LinkError(
            f"a source cannot lie within {origin.stopped_by}, since until could not stop it. "
            "Move it out of the subgraph, and wire it in through a port."
        )
    if any(port.generic for port in ports.outputs) and not any(port.generic for port in ports.inputs):
        raise LinkError(f"{block_class.__name__} gives Anything, so one of its inputs must take Anything.")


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
        graph = {
            name: sorted({*found[name].after, *filter(None, [found[name].weights_from])}) for name in sorted(found)
        }
        return list(graphlib.TopologicalSorter(graph).static_order())

    try:
        sort()
    except graphlib.CycleError as error:
        cycle = error.args[1]
        closing = [wire.place for wire in found[cycle[1]].wires if wire and wire.producer == cycle[0]]
        place = (closing[0] if closing else found[cycle[1]].place).within(cycle[1])
        raise LinkError(place.cause(f"the wires form a cycle: {' -> '.join(cycle)}. Remove one.")) from None
    for declaration in found.values():
        if declaration.of is not None and declaration.of not in declaration.after:
            declaration.after.add(declaration.of)
            try:
                sort()
            except graphlib.CycleError:  # The counterpart lies downstream, as a modulator after its packer.
                declaration.after.remove(declaration.of)
    return sort()


def _users_before_until(wire: Wire, found: Mapping[str, Declaration]) -> int:
    while found[wire.producer].block_class is Unfinished and (value := found[wire.producer].wires[0]):
        wire = value
    return found[wire.producer].users_at(wire.output)


def _count_copies(declaration: Declaration, found: Mapping[str, Declaration]) -> None:
    inherited: dict[str, int] = {}
    gathered: dict[str, int] = {}
    wired = [(port, wire) for port, wire in zip(declaration.ports.inputs, declaration.wires, strict=True) if wire]
    is_joint = declaration.block_class in _JOINTS.values()
    for port, wire in wired:
        count = found[wire.producer].users_at(wire.output) if is_joint else _users_before_until(wire, found)
        if count > 1:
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
    for port, wire in wired:
        # Otherwise one block of the first round would silently become several in the others.
        count = found[wire.producer].users_at(wire.output)
        if count not in (1, declaration.gathers if port.per_user else declaration.copies):
            raise LinkError(
                where.that(
                    f"has one input {port.name} for all users, but until stops each of the {count} on its own. "
                    "Give it a copy per user, or move it out of the subgraph."
                )
            )
    if declaration.copies > 1 and any(port.per_user for port in declaration.ports.outputs):
        raise LinkError(where.that("serves all users at once, so it cannot have copies."))
    for key, length in _each_lengths(declaration).items():
        if length != declaration.copies:
            raise LinkError(
                where.about(f"{declaration.name}.{key}").that(
                    f"gives {length} values with each, but the number of copies is {declaration.copies}. "
                    "Give one value per copy."
                )
            )
