"""Describes a link in plain data: what decides its training, and the flowgraph that repeats its run."""

import hashlib
import importlib.metadata
import inspect
import json
import platform
import sys
import uuid
from typing import Any

import torch

from linksim.simulator import formats, registry
from linksim.simulator.document import LINK_SECTIONS, plain
from linksim.simulator.layout import arguments
from linksim.simulator.link import Link
from linksim.simulator.node import Node
from linksim.simulator.signature import parameters_of

_LIBRARIES = ("linksim", "torch", "numpy", "scipy", "sionna-no-rt", "pot", "scikit-learn")


def training_recipe(link: Link) -> str:
    """Equal for two links only if they train alike. Stated defaults are left out, so new ones change nothing."""
    assert link.flowgraph.train is not None
    recipe = {
        "seed": link.seed,
        "train": link.flowgraph.train.model_dump(exclude_defaults=True),
        "blocks": {f"{node.name}.{node.copy + 1}": _node_recipe(link, node) for node in link.trained},
    }
    return json.dumps(recipe, sort_keys=True, default=lambda value: uuid.uuid4().hex)


def _node_recipe(link: Link, node: Node) -> dict[str, Any]:
    block_class = node.declaration.block_class
    fields = parameters_of(block_class).model_fields
    given = arguments(link.flowgraph, node.declaration, node.copy)
    return {
        "type": block_class.type_name,
        "parameters": {name: value for name, value in given.items() if value != fields[name].default},
        "of": node.declaration.of,
        "inputs": [(tap.node.key, tap.output, tap.item) for tap in node.taps],
        "identity": node.block.identity(),
        "code": "" if registry.is_built_in(block_class) else _code_digest(block_class),
    }


def _code_digest(block_class: type) -> str:
    try:
        with open(inspect.getfile(sys.modules[block_class.__module__]), "rb") as file:  # noqa: PTH123
            return hashlib.file_digest(file, "sha256").hexdigest()
    except (OSError, TypeError, KeyError):  # Code typed into a notebook cannot be compared, so it never matches.
        return uuid.uuid4().hex


def resolved_flowgraph(link: Link) -> dict[str, Any]:
    """The flowgraph after overrides, with the blocks' defaults written out."""
    data = {name: plain(value) for name in LINK_SECTIONS if (value := link.flowgraph.document.get(name))}
    for name, spec in link.flowgraph.blocks.items():
        if isinstance(spec, dict) and not spec["type"].startswith("$"):
            fields = parameters_of(link.layout[name].block_class).model_fields
            defaults = {key: field.default for key, field in fields.items() if key not in spec}
            stated = {key: value for key, value in defaults.items() if isinstance(value, int | float | str)}
            data["blocks"][name] = spec | stated
    return data | {"run": run_record(link.seed, link.device)}


def run_record(seed: int, device: torch.device) -> dict[str, Any]:
    versions = {name: importlib.metadata.version(name) for name in _LIBRARIES}
    versions["torch"] = str(torch.__version__)  # Only this one names the CUDA build.
    return {
        "format": formats.VERSION,
        "seed": seed,
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu",
        "threads": torch.get_num_threads(),
        "versions": {"python": platform.python_version(), **versions},
    }
