"""A JSON Schema of flowgraphs, from the blocks' own parameters, for editors to complete and check them."""

import inspect
from typing import Any

import pydantic
from pydantic.json_schema import GenerateJsonSchema

from linksim.simulator.graph.layout import MAX_COPIES
from linksim.simulator.language.rounds import Repeat
from linksim.simulator.language.settings import Evaluation, PortList, RunRecord, Training
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.registry import all_block_types
from linksim.simulator.protocol.signature import parameters_of

Schema = dict[str, Any]

_VARIABLE = {"type": "string", "pattern": r"^\$\w+$"}
_LINES = {"type": "array", "items": {"type": "string", "pattern": "->"}}


class _Lenient(GenerateJsonSchema):
    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> Schema:
        return {}  # A user's block may take any Python object.


def flowgraph_schema() -> Schema:
    types, definitions = all_block_types(), dict[str, Schema]()
    choices = [
        {"if": {"properties": {"type": {"const": name}}, "required": ["type"]}, "then": _block(each, definitions)}
        for name, each in sorted(types.items())
    ]
    names = [{"const": name, "description": inspect.getdoc(each) or ""} for name, each in sorted(types.items())]
    known = {"additionalProperties": {"properties": {"type": {"anyOf": [*names, _VARIABLE]}}}}
    repeat = _of_model(Repeat, definitions)
    # A subgraph's own var may have either name, so only a mapping under repeat is held to a form.
    reserved = {
        "repeat": {"if": {"type": "object"}, "then": repeat, "description": "Rounds of a hierarchical block."},
        "shared_weights": {"description": "Whether the copies share their weights."},
    }
    spec = {"required": ["type"], "properties": reserved, "allOf": choices}
    block = {"if": {"type": "object"}, "then": spec, "else": {"type": "null"}}
    sections: dict[str, Schema] = {
        "extends": {"type": "string"},
        "vars": {"type": "object"},
        "subgraphs": {"additionalProperties": {"anyOf": [{"type": "string"}, {"$ref": "#"}]}},
        "ports": _of_model(PortList, definitions),
        "blocks": {"type": "object", "additionalProperties": block},
        "connect": _LINES,
        "rewire": _LINES,
        "train": _of_model(Training, definitions),
        "evaluate": _of_model(Evaluation, definitions),
        "cases": {"type": "object", "additionalProperties": {"type": ["object", "null"]}},
        "grid": {"type": "object"},
        "seeds": {"type": ["array", "object"]},
        "run": _of_model(RunRecord, definitions),
    }
    for name in ("vars", "blocks", "train", "evaluate"):  # Under extends, null removes the base's section.
        sections[name] = sections[name] | {"type": ["object", "null"]}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "linksim flowgraph",
        "type": "object",
        "properties": sections,
        "additionalProperties": False,
        "if": {"not": {"required": ["subgraphs"]}},  # Those are block types too.
        "then": {"properties": {"blocks": known}},
        "definitions": definitions,
    }


def _block(block_class: type[Block], definitions: dict[str, Schema]) -> Schema:
    schema = _of_model(parameters_of(block_class, without="of"), definitions)
    own = {
        name: {"anyOf": [each, {"type": "object", "properties": {"each": {"items": each}}, "required": ["each"]}]}
        for name, each in schema["properties"].items()
    }
    tie = {"of": {"type": "string"}} if "of" in parameters_of(block_class).model_fields else {}
    copies = _or_variable({"type": "integer", "minimum": 1, "maximum": MAX_COPIES})
    shared = _or_variable({"type": "boolean"})
    return schema | {"properties": {"type": {}, "copies": copies, "shared_weights": shared, **tie, **own}}


def _of_model(model: type[pydantic.BaseModel], definitions: dict[str, Schema]) -> Schema:
    schema = model.model_json_schema(ref_template="#/definitions/{model}", schema_generator=_Lenient)
    definitions |= {name: _with_variables(each) for name, each in schema.pop("$defs", {}).items()}
    return _with_variables(schema)


def _or_variable(schema: Schema) -> Schema:
    return {"anyOf": [_with_variables(schema), _VARIABLE]}


def _with_variables(schema: Schema) -> Schema:
    """`$name` may stand for any value within."""
    changed = dict(schema)
    if "properties" in schema:
        changed["properties"] = {name: _or_variable(each) for name, each in schema["properties"].items()}
    if "items" in schema:
        changed["items"] = _or_variable(schema["items"])
    if "anyOf" in schema:
        changed["anyOf"] = list(map(_with_variables, schema["anyOf"]))
    return changed
