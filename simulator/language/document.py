"""A flowgraph's raw data: where each value came from, overrides, and `$variables`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from linksim.simulator.common.errors import LinkError, Place, suggest
from linksim.simulator.common.validation import KeyPath
from linksim.simulator.language import strict_yaml

LINK_SECTIONS = ("vars", "subgraphs", "ports", "blocks", "connect", "rewire", "train", "evaluate", "run")
STUDY_SECTIONS = ("cases", "grid", "seeds")
SECTIONS = (*LINK_SECTIONS, *STUDY_SECTIONS)
TRAINING_LENGTHS = (("train", "steps"), ("train", "epochs"))  # Setting one drops the other.


@dataclass
class Document:
    name: str
    data: dict[str, Any]
    places: dict[KeyPath, Place]
    overridden: list[KeyPath] = field(default_factory=list)
    # A file is a layer above the one that it extends. Then come the overrides, the grid and the case.
    layer: int = 0
    layers: dict[KeyPath, int] = field(default_factory=dict)  # Where each value was last replaced.
    rewire_layers: dict[Place, int] = field(default_factory=dict)  # Of the lines of `rewire` below the present layer.

    def begin_layer(self) -> None:
        lines = self.get("rewire")
        for number in range(len(lines) if isinstance(lines, list) else 0):
            self.rewire_layers.setdefault(self.place("rewire", number), self.layer)
        self.layer += 1

    def layer_of(self, *path: str | int) -> int:
        return max(self.layers.get(path[:depth], 0) for depth in range(len(path) + 1))

    def place(self, *path: str | int) -> Place:
        """The file and line, or the override, of a value or else of its nearest parent."""
        block = str(path[1]) if path[:1] == ("blocks",) and path[1:] else None
        while path not in self.places:
            path = path[:-1]
        return self.places[path].about("", block)

    def describe(self, *path: str | int) -> Place:
        """How a message starts: the place and name of a value, and the variable that it came from."""
        shown = ".".join(str(key) for key in (path[1:] if path[0] == "blocks" else path))
        raw = self.get(*path)
        if isinstance(raw, str) and raw.startswith("$"):
            shown += f" ({raw}, from {self.place('vars', raw[1:])})"
        return self.place(*path).about(shown)

    def places_within(self, *path: str | int) -> dict[KeyPath, Place]:
        """As `put` takes them."""
        inner = {at[len(path) :]: text for at, text in self.places.items() if at[: len(path)] == path}
        return {(): self.place(*path)} | inner

    def get(self, *path: str | int) -> Any:
        value: Any = self.data
        for key in path:
            try:
                value = value[key]
            except (LookupError, TypeError):
                return None
        return value

    def section(self, name: str) -> dict[str, Any]:
        value = self.data.get(name)
        if not isinstance(value, dict | None):
            raise LinkError(self.place(name).cause(f"{name} takes a mapping of names to values, not {value!r}."))
        return value or {}

    def override_from_text(self, text: str) -> None:
        """Apply `KEY=VALUE`, with VALUE in YAML."""
        key, _, source = text.partition("=")
        place = Place(f"-s {text}")
        if not source.strip():
            raise LinkError(
                place.cause("an override is KEY=VALUE. Put it in single quotes if it holds a $ or a space.")
            )
        value, _ = strict_yaml.parse(source, lambda line: place)
        self.override(key.strip(), value, place)

    def override(self, key: str, value: Any, place: Place) -> KeyPath:
        path = self.path_of(key, place)
        self.put(path, plain(value), {(): place})
        self.overridden.append(path)
        return path

    def put(self, path: tuple[str, ...], value: Any, places: Mapping[KeyPath, Place]) -> None:
        """Replace a value. `places` gives the places within it, from () for the value itself."""
        parent = self.data
        for depth, name in enumerate(path[:-1], 1):
            if parent.get(name) is None:
                parent[name] = {}
                self.places[path[:depth]] = places[()]
            parent = parent[name]
            if not isinstance(parent, dict):
                raise LinkError(places[()].cause(f"{name} is {parent!r}, which has no keys. Set {name} as a whole."))
        if path in TRAINING_LENGTHS and value is not None:
            parent.pop("epochs" if path[-1] == "steps" else "steps", None)
        if path == ("rewire",) and isinstance(value, list) and isinstance(earlier := parent.get("rewire"), list):
            for number in range(len(value)):
                self.places["rewire", len(earlier) + number] = places.get((number,), places[()])
            parent["rewire"] = earlier + value
            return
        if path[:-1] != ("vars",) or path[-1] in parent:  # A new variable is declared, not changed.
            self.layers[path] = self.layer
        parent[path[-1]] = value
        self.places = {at: text for at, text in self.places.items() if at[: len(path)] != path}
        self.places |= {(*path, *inner): text for inner, text in places.items()}

    def path_of(self, key: str, place: Place) -> tuple[str, ...]:
        first, *rest = key.split(".")
        variables, blocks = self.section("vars"), self.section("blocks")
        if first in variables and not (rest and first in blocks):
            return ("vars", first, *rest)
        if first in ("grid", "cases") and len(rest) > (depth := int(first == "cases")):
            return (first, *rest[:depth], ".".join(rest[depth:]))  # Their keys are dotted paths themselves.
        if first in SECTIONS and not (first in ("subgraphs", "ports") and first in blocks):
            return (first, *rest)
        if first in blocks:
            return ("blocks", first, *rest)
        paths = [f"{name}.{first}" for name in ("train", "evaluate") if first in self.section(name)]
        paths += [f"{name}.{first}" for name, spec in blocks.items() if isinstance(spec, dict) and first in spec]
        remedy = suggest(first, paths or [*variables, *blocks, "train", "evaluate"])
        raise LinkError(place.cause(f"{first} is not a variable, a block or a section. {remedy}"))

    def resolve(self, path: KeyPath, variables: Mapping[str, Any]) -> Any:
        """The value at `path`, with each `$name` replaced."""
        value = self.get(*path)
        if isinstance(value, dict):
            return {key: self.resolve((*path, key), variables) for key in value}
        if isinstance(value, list):
            return [self.resolve((*path, index), variables) for index in range(len(value))]
        if not (isinstance(value, str) and value.startswith("$")):
            return value
        if not re.fullmatch(r"\$\w+", value):
            raise LinkError(
                self.place(*path).cause(
                    f"{value} is not a variable. $name stands for a whole value; there are no expressions."
                )
            )
        if value[1:] not in variables:
            raise LinkError(self.place(*path).cause(f"{value} is not in vars. {suggest(value[1:], variables)}"))
        return variables[value[1:]]


def variables_in(value: Any) -> set[str]:
    """The names of the variables that raw data reads."""
    if isinstance(value, dict | list):
        return set().union(*map(variables_in, value.values() if isinstance(value, dict) else value))
    return {value[1:]} if isinstance(value, str) and value.startswith("$") else set()


def plain(value: Any) -> Any:
    """A copy of Python data in YAML's types, so that tuples, ranges and arrays serve as lists."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value
