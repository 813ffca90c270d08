"""YAML as plain data with line numbers, without the surprises of YAML 1.1."""

import re
from collections.abc import Callable, Collection
from typing import Any, ClassVar

import yaml

from linksim.simulator.common.errors import LinkError, Mistake, Place
from linksim.simulator.common.validation import KeyPath

MAX_BYTES = 1_000_000
MAX_VALUES = 100_000
MAX_DEPTH = 32

_TAG = "tag:yaml.org,2002:"
# The core schema of YAML 1.2, with decimal integers only: `no` and `4:2:20` are text, and `010` is ten.
_SCALARS: dict[str, tuple[str, Callable[[str], Any]]] = {
    "null": (r"~|null|Null|NULL|", lambda text: None),
    "bool": (r"true|True|TRUE|false|False|FALSE", lambda text: text.lower() == "true"),
    "int": (r"[-+]?[0-9]{1,100}", int),
    "float": (r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?", float),
}


class _Loader(yaml.BaseLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        None: [(_TAG + kind, re.compile(rf"(?:{pattern})\Z")) for kind, (pattern, _) in _SCALARS.items()]
    }


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_sequence(self, tag: str, sequence: Any, flow_style: bool | None = None) -> yaml.SequenceNode:
        wires = any("->" in item for item in sequence if isinstance(item, str))
        return super().represent_sequence(tag, sequence, False if wires else flow_style)


# Text such as "1e3" must be quoted on the way out, or it would come back as a number.
_Dumper.add_implicit_resolver(_TAG + "float", re.compile(rf"(?:{_SCALARS['float'][0]})\Z"), None)


def scalar(text: str) -> Any:
    """What the text would mean without quotes."""
    for pattern, convert in _SCALARS.values():
        if re.fullmatch(pattern, text):
            return convert(text)
    return text


def parse(
    source: bytes | str, place: Callable[[int], Place], mappings: Collection[str] = ()
) -> tuple[Any, dict[KeyPath, Place]]:
    """The data of one YAML document and the place of each value.

    `place` names a line. A top-level key in `mappings` with nothing after it is an empty mapping, not null.
    """
    if len(source) > MAX_BYTES:
        raise LinkError(place(1).cause(f"this is longer than the limit of {MAX_BYTES:,} bytes."))
    try:
        root = yaml.compose(source, _Loader)
    except yaml.MarkedYAMLError as error:
        raise LinkError(_syntax_message(error, place)) from None
    except yaml.reader.ReaderError as error:
        raise LinkError(
            place(1).cause(f"this is not UTF-8 text ({error.reason} at position {error.position}). Save it as UTF-8.")
        ) from None
    except RecursionError:
        raise LinkError(place(1).cause(f"values are nested deeper than the limit of {MAX_DEPTH}.")) from None
    reader = _Reader(place, mappings)
    return (None if root is None else reader.value(root, ())), reader.places


def dump(data: Any) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, default_flow_style=None, allow_unicode=True, width=110)


def _syntax_message(error: yaml.MarkedYAMLError, place: Callable[[int], Place]) -> Mistake:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    if "'\\t'" in str(error.problem):
        return place(line).cause("YAML does not allow a tab here. Use spaces.")
    lines = (error.problem_mark.buffer or "").splitlines() if error.problem_mark else []
    if pasted := [number for number, text in enumerate(lines[:line], 1) if "\xa0" in text.partition("#")[0]]:
        return place(pasted[-1]).cause("YAML does not take a no-break space for a space. Type the spaces anew.")
    context = f"{error.context}, " if error.context else ""
    if error.context_mark and error.context_mark.line + 1 != line:
        context = f"{error.context} from line {error.context_mark.line + 1}, "
    return place(line).cause(f"this is not valid YAML: {context}{error.problem}.")


def _is_blank(node: yaml.Node) -> bool:
    return bool(node.tag == _TAG + "null" and node.value == "")


class _Reader:
    def __init__(self, place: Callable[[int], Place], mappings: Collection[str]) -> None:
        self.place, self.mappings = place, mappings
        self.places: dict[KeyPath, Place] = {}
        self.count = 0

    def at(self, node: yaml.Node) -> Place:
        return self.place(node.start_mark.line + 1)

    def visit(self, node: yaml.Node, depth: int) -> None:
        self.count += 1
        if depth > MAX_DEPTH:
            raise LinkError(
                self.at(node).cause(
                    f"values are nested deeper than the limit of {MAX_DEPTH}. Does an alias refer to itself?"
                )
            )
        if self.count > MAX_VALUES:
            raise LinkError(self.at(node).cause(f"this expands past the limit of {MAX_VALUES:,} values."))

    def value(self, node: yaml.Node, path: KeyPath) -> Any:
        self.visit(node, len(path))
        self.places.setdefault(path, self.at(node))
        kind = node.tag.removeprefix(_TAG)
        if isinstance(node, yaml.MappingNode) and kind == "map":
            result = {}
            for name, (key, item) in self.entries(node, len(path)).items():
                self.places[*path, name] = self.at(key)
                empty = not path and name in self.mappings and _is_blank(item)
                result[name] = {} if empty else self.value(item, (*path, name))
            return result
        if isinstance(node, yaml.SequenceNode) and kind == "seq":
            return [self.value(item, (*path, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.ScalarNode) and (kind == "str" or kind in _SCALARS):
            return node.value if kind == "str" else scalar(node.value)
        raise LinkError(self.at(node).cause(f"a flowgraph is plain data. Remove the tag {node.tag}."))

    def entries(self, node: yaml.Node, depth: int) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        """The keys and values of a mapping, with `<<` merged in."""
        self.visit(node, depth)
        if not isinstance(node, yaml.MappingNode):
            raise LinkError(self.at(node).cause("<< merges mappings only."))
        own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key, item in node.value:
            self.visit(key, depth)
            if not isinstance(key, yaml.ScalarNode):
                raise LinkError(self.at(key).cause("a key must be a plain name."))
            if key.value in own:
                first = own[key.value][0].start_mark.line + 1
                raise LinkError(self.at(key).cause(f"{key.value} is repeated from line {first}. Keep one."))
            if _is_blank(item):
                self.refuse_split_value(key)
            own[key.value] = key, item
        if merge := own.pop("<<", None):
            for base in merge[1].value if isinstance(merge[1], yaml.SequenceNode) else [merge[1]]:
                own = self.entries(base, depth + 1) | own
        return own

    def refuse_split_value(self, key: yaml.Node) -> None:
        """Inside braces, `a: 0,5` and `a:5` are valid YAML that mean something else."""
        if key.value[:1].isdigit():
            raise LinkError(
                self.at(key).cause(
                    f"{key.value} stands alone after a comma. Write decimals with a point, and lists in [brackets]."
                )
            )
        if ":" in key.value or "=" in key.value:
            meant = re.sub(r"\s*[:=]\s*", ": ", key.value, count=1)
            raise LinkError(self.at(key).cause(f"{key.value} has no value. Write {meant}."))
