"""Hierarchical blocks: each use of a flowgraph with ports becomes its blocks, named `use_block`."""

import copy
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from pydantic import Field

from linksim.simulator.common.errors import LinkError, Place, suggest
from linksim.simulator.common.validation import KeyPath, Model, validate
from linksim.simulator.language.document import Document, variables_in
from linksim.simulator.language.rounds import Joint, Rounds, read_repeat
from linksim.simulator.language.settings import PortList, Sharing

MAX_BLOCKS = 1_000
_MAX_DEPTH = 8


class Subgraph(Model):
    ports: PortList
    blocks: dict[str, Any]
    vars: dict[str, Any] = Field(default_factory=dict)
    connect: list[str] = Field(default_factory=list)
    rewire: list[str] = Field(default_factory=list)
    subgraphs: dict[str, Any] = Field(default_factory=dict)


@dataclass(frozen=True)
class Origin:
    """What a block inherits from the uses that it lies in."""

    scopes: tuple[KeyPath, ...] = ((),)  # Their definitions, from the innermost out.
    lineage: tuple[str | int, ...] = ()  # Its path through them. Rounds that share weights have the same.
    reads: frozenset[str] = frozenset()  # The variables that chose their types.
    shared_weights: bool = False
    in_round: bool = False
    stopped_by: str | None = None  # The innermost of them that has `until`.

    def then(self, step: str | int) -> "Origin":
        return replace(self, lineage=(*self.lineage, step))


class Expansion:
    """A flowgraph with blocks in the place of each use."""

    def __init__(self, written: Document) -> None:
        if written.get("ports"):
            raise LinkError(written.place("ports").cause("a flowgraph with ports is a block. Name it under subgraphs."))
        self.document = written
        self.uses: dict[str, PortList] = {}  # The ports of each hierarchical block, which wires still name.
        self.origins: dict[str, Origin] = {}
        self.rounds: list[Rounds] = []
        self.joints: dict[str, Joint] = {}
        self.weights_from: dict[str, str] = {}
        self.structural: set[str] = set()
        self.defaults_read: set[KeyPath] = set()  # The vars of subgraphs that some use leaves as they are.
        self._first_of_lineage: dict[tuple[str | int, ...], str] = {}
        if written.section("subgraphs"):
            self.document = copy.deepcopy(written)
            for name in written.section("blocks"):
                self._expand(name, Origin().then(name))

    def _expand(self, name: str, origin: Origin) -> None:
        document, place = self.document, self.document.place("blocks", name)
        given = document.get("blocks", name)
        deciding = variables_in(given.get("type") if isinstance(given, dict) else given)
        kind = None
        if isinstance(given, dict):
            kind = self._structural("blocks", name, "type")
        elif isinstance(given := self._structural("blocks", name), dict):
            kind = given.get("type")
        paths = [(*scope, "subgraphs", str(kind)) for scope in origin.scopes]
        if (path := next((path for path in paths if document.get(*path) is not None), None)) is None:
            self.origins[name] = origin
            if (first := self._first_of_lineage.setdefault(origin.lineage, name)) != name:
                self.weights_from[name] = first
            return
        if len(origin.scopes) > _MAX_DEPTH or len(document.data["blocks"]) + len(self.uses) > MAX_BLOCKS:
            limits = f"{_MAX_DEPTH} levels and {MAX_BLOCKS:,} blocks"
            raise LinkError(place.cause(f"{kind} holds itself, or subgraphs pass the limits of {limits}."))
        graph = validate(
            Subgraph, document.get(*path), lambda inner: document.describe(*path, *inner).within(block=name)
        )
        for key in sorted(given.keys() - graph.vars.keys() - {"type", "copies", "repeat", "shared_weights"}):
            raise LinkError(place.cause(f"{name}.{key} is not in the vars of {kind}. {suggest(key, graph.vars)}"))
        self.defaults_read |= {(*path, "vars", key) for key in graph.vars.keys() - given.keys()}

        document.data["blocks"][name] = given
        reserved = {key: self._structural("blocks", name, key) for key in {"repeat", "shared_weights"} - {*graph.vars}}
        sharing = {"shared_weights": reserved.get("shared_weights")}
        shared = validate(Sharing, sharing, lambda inner: document.describe("blocks", name, *inner)).shared_weights
        origin = replace(
            origin,
            scopes=(path, *origin.scopes),
            reads=origin.reads | deciding,
            shared_weights=origin.shared_weights or bool(shared),
        )
        use = _Use(name, graph, {key: value for key, value in given.items() if key not in reserved})
        if reserved.get("repeat") is None:
            del document.data["blocks"][name]
            self._instantiate(name, use, origin)
        else:
            self._unroll(use, reserved["repeat"], origin)

    def _structural(self, *path: str) -> Any:
        """A value that is needed now, so that its variables cannot wait for the layout."""
        self.structural |= variables_in(self.document.get(*path))
        return self.document.resolve(path, self.document.section("vars"))

    def _unroll(self, use: "_Use", given: Any, origin: Origin) -> None:
        document, name, ports = self.document, use.name, use.graph.ports
        repeat = read_repeat(given, ports, lambda inner: document.describe("blocks", name, "repeat", *inner))
        where, until = (document.describe("blocks", name, "repeat", *inner) for inner in ((), ("until",)))
        if "round" in use.given:
            raise LinkError(document.describe("blocks", name, "round").that("is set by repeat. Remove it."))
        del document.data["blocks"][name]
        rounds = Rounds(name, ports, repeat, where, until)
        self.rounds.append(rounds)
        self._require_free([*rounds.names, *(f"{name}_{port}" for port in ports.inputs + ports.outputs)], where)
        self.uses[name] = ports
        place = where.about("")
        _prepend_lines(document, "connect", [(line, place) for line in rounds.lines()])
        origin = replace(origin, in_round=True, stopped_by=name if repeat.until else origin.stopped_by)
        for number, round_name in enumerate(rounds.names, 1):
            counted = replace(use, given=use.given | {"round": number}) if "round" in use.graph.vars else use
            self._instantiate(round_name, counted, origin.then(1 if repeat.shared_weights else number))
            if len(document.data["blocks"]) + len(rounds.joints()) > MAX_BLOCKS:
                raise LinkError(where.cause(f"{repeat.rounds} rounds pass the limit of {MAX_BLOCKS:,} blocks."))
        self._require_free(list(rounds.joints()), where)
        for joint, kind in rounds.joints().items():
            document.data["blocks"][joint], document.places["blocks", joint] = {"type": kind}, place
            self.joints[joint] = kind

    def _instantiate(self, name: str, use: "_Use", origin: Origin) -> None:
        document, graph, given, path = self.document, use.graph, use.given, origin.scopes[0]
        inner_names = [*graph.blocks, *graph.ports.inputs, *graph.ports.outputs]
        self._require_free([f"{name}_{inner}" for inner in inner_names], document.place("blocks", use.name))
        self.uses[name] = graph.ports
        for section, lines in (("connect", graph.connect), ("rewire", graph.rewire)):
            renamed = [re.sub(r"(?<![.\w])(?=\w)", f"{name}_", line) for line in lines]
            places = [document.place(*path, section, number) for number in range(len(lines))]
            _prepend_lines(document, section, list(zip(renamed, places, strict=True)))
        fed = _fed_by_blocks(graph)
        for inner, written in graph.blocks.items():
            spec = copy.deepcopy(document.resolve((*path, "blocks", inner), graph.vars | given))
            if isinstance(written, dict) and written.get("of") in inner_names:
                spec["of"] = f"{name}_{written['of']}"
            if isinstance(spec, dict) and "copies" in given and inner not in fed:
                spec["copies"] = given["copies"]
            inner_places = document.places_within(*path, "blocks", inner)
            for key, value in written.items() if isinstance(written, dict) else ():
                if isinstance(value, str) and value.startswith("$") and value[1:] in given:
                    inner_places[key,] = document.place("blocks", use.name, value[1:])
            document.put(("blocks", f"{name}_{inner}"), spec, inner_places)
            self._expand(f"{name}_{inner}", origin.then(inner))

    def _require_free(self, names: list[str], place: Place) -> None:
        for name in names:
            if names.count(name) > 1 or name in self.document.data["blocks"] or name in self.uses:
                raise LinkError(place.cause(f"two blocks or ports would be named {name}. Rename one."))


@dataclass(frozen=True)
class _Use:
    name: str
    graph: Subgraph
    given: dict[str, Any]


def _fed_by_blocks(graph: Subgraph) -> set[str]:
    """The names in its lines whose copies follow from another of its blocks."""
    fed: set[str] = set()
    for line in graph.connect + graph.rewire:
        first, *later = (set(re.findall(r"(?<![.\w])\w+", stage)) for stage in line.split("->"))
        fed = fed.union(*later[1 if first <= set(graph.ports.inputs) else 0 :])
    return fed


def _prepend_lines(document: Document, section: str, inner: Iterable[tuple[str, Place]]) -> None:
    """The inner lines go first, so that the outer `rewire` has the last word."""
    if isinstance(outer := document.get(section) or [], list):
        lines = [*inner, *((line, document.place(section, number)) for number, line in enumerate(outer))]
        document.data[section] = [line for line, _ in lines]
        document.places |= {(section, number): place for number, (_, place) in enumerate(lines)}
