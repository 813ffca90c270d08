"""Hierarchical blocks: each use of a flowgraph with ports becomes its blocks, named `use_block`."""

import copy
import re
from typing import Any, NamedTuple

from pydantic import Field

from linksim.simulator.common.errors import LinkError, Place, suggest
from linksim.simulator.common.validation import KeyPath, Model, validate
from linksim.simulator.language.document import Document

MAX_BLOCKS = 1_000
_MAX_DEPTH = 8


class PortList(Model):
    inputs: list[str] = Field(default_factory=list)
    outputs: list[str] = Field(default_factory=list)


class Subgraph(Model):
    ports: PortList
    blocks: dict[str, Any]
    vars: dict[str, Any] = Field(default_factory=dict)
    connect: list[str] = Field(default_factory=list)
    rewire: list[str] = Field(default_factory=list)
    subgraphs: dict[str, Any] = Field(default_factory=dict)


class Flattened(NamedTuple):
    document: Document
    uses: dict[str, PortList]  # The ports of each hierarchical block, which wires still name.


def flatten(written: Document) -> Flattened:
    if written.get("ports"):
        raise LinkError(written.place("ports").cause("a flowgraph with ports is a block. Name it under subgraphs."))
    if not written.section("subgraphs"):
        return Flattened(written, {})
    flat = Flattened(copy.deepcopy(written), {})
    for name in written.section("blocks"):
        _expand(flat, name, [()])
    return flat


def _expand(flat: Flattened, name: str, scopes: list[KeyPath]) -> None:
    """`scopes` are the definitions that the block lies in, from the innermost out."""
    document, place = flat.document, flat.document.place("blocks", name)
    if not isinstance(document.get("blocks", name), dict):
        return
    kind = document.resolve(("blocks", name, "type"), document.section("vars"))
    paths = [(*scope, "subgraphs", str(kind)) for scope in scopes]
    if (path := next((each for each in paths if document.get(*each) is not None), None)) is None:
        return
    if len(scopes) > _MAX_DEPTH or len(document.data["blocks"]) + len(flat.uses) > MAX_BLOCKS:
        limits = f"{_MAX_DEPTH} levels and {MAX_BLOCKS:,} blocks"
        raise LinkError(place.cause(f"{kind} holds itself, or subgraphs pass the limits of {limits}."))
    given = document.data["blocks"].pop(name)
    graph = validate(Subgraph, document.get(*path), lambda inner: _describe(document, *path, *inner))
    for key in given.keys() - graph.vars.keys() - {"type", "copies"}:
        raise LinkError(place.cause(f"{name}.{key} is not in the vars of {kind}. {suggest(key, graph.vars)}"))
    own = [*graph.blocks, *graph.ports.inputs, *graph.ports.outputs]
    for inner in own:
        if own.count(inner) > 1 or f"{name}_{inner}" in document.data["blocks"] | flat.uses:
            raise LinkError(place.cause(f"two blocks or ports would be named {name}_{inner}. Rename one."))
    flat.uses[name] = graph.ports
    for section in ("connect", "rewire"):
        _prepend_lines(document, section, path, name)
    fed = set(re.findall(r"(?<![.\w])\w+", " ".join(_fed_by_blocks(graph))))
    for inner, written in graph.blocks.items():
        spec = document.resolve((*path, "blocks", inner), graph.vars | given)
        if isinstance(written, dict) and written.get("of") in own:
            spec["of"] = f"{name}_{written['of']}"
        if isinstance(spec, dict) and "copies" in given and inner not in fed:
            spec["copies"] = given["copies"]
        places = document.places_within(*path, "blocks", inner)
        for key, value in written.items() if isinstance(written, dict) else ():
            if isinstance(value, str) and value.startswith("$") and value[1:] in given:
                places[key,] = document.place("blocks", name, value[1:])
        document.put(("blocks", f"{name}_{inner}"), spec, places)
        _expand(flat, f"{name}_{inner}", [path, *scopes])


def _describe(document: Document, *path: str | int) -> Place:
    return document.place(*path).about(".".join(map(str, path)))


def _fed_by_blocks(graph: Subgraph) -> list[str]:
    """The stages of its lines whose copies follow from another of its blocks."""
    lines = [line.split("->") for line in graph.connect + graph.rewire]
    return [stage for line in lines for stage in line[2 if line[0].strip() in graph.ports.inputs else 1 :]]


def _prepend_lines(document: Document, section: str, path: KeyPath, name: str) -> None:
    """The inner lines go first, so that the outer `rewire` has the last word."""
    inner, outer = document.get(*path, section) or [], document.get(section) or []
    if isinstance(outer, list):
        places = [document.place(*path, section, number) for number in range(len(inner))]
        places += [document.place(section, number) for number in range(len(outer))]
        document.data[section] = [re.sub(r"(?<![.\w])(?=\w)", f"{name}_", line) for line in inner] + outer
        document.places |= {(section, number): place for number, place in enumerate(places)}
