"""Describes a link in plain data: what decides its training, and the flowgraph that repeats its run."""

import functools
import hashlib
import importlib.metadata
import json
import operator
import platform
import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from linksim.simulator.common import formats
from linksim.simulator.evaluation.calibration import power_trials
from linksim.simulator.evaluation.points import Point
from linksim.simulator.graph.layout import arguments
from linksim.simulator.graph.link import Link
from linksim.simulator.graph.node import Node
from linksim.simulator.graph.variants import Setting
from linksim.simulator.graph.weights import state_of
from linksim.simulator.language.document import LINK_SECTIONS, plain
from linksim.simulator.numerics import tensor_files
from linksim.simulator.protocol import registry
from linksim.simulator.protocol.signature import parameters_of
from linksim.simulator.storage.linksim_source import source_digest
from linksim.simulator.storage.read_files import files_needed
from linksim.simulator.storage.user_code import code_digest

_LIBRARIES = ("linksim", "torch", "numpy", "scipy", "sionna-no-rt", "pot", "scikit-learn", "numba", "pillow")


def training_fingerprint(link: Link) -> str:
    """Equal for two links only if they train alike. Stated defaults are left out, so new ones change nothing."""
    blocks = {node.label: node_fingerprint(link, node) for node in link.trained}
    return _as_text({"seed": link.seed, "train": training_settings(link), "blocks": blocks})


def training_settings(link: Link) -> dict[str, Any]:
    assert link.flowgraph.train is not None
    return link.flowgraph.train.model_dump(exclude_defaults=True, exclude={"source"})


def point_keys(link: Link, points: Mapping[int, Point], device: str, threads: int) -> dict[int, str]:
    """Equal for two points only if they give the same counts, trial for trial."""
    state = state_of(link.evaluated)
    common = [tensor_files.digest(state), link.seed, source_digest(), versions(), device, threads]
    keys, once = {}, functools.cache(lambda compute, *arguments: compute(*arguments))  # Points share most blocks.
    for place, point in points.items():
        blocks = {
            node.label: [
                node_fingerprint(point.link, node, once, point.variant.settings),
                once(node.block.evaluation_identity),
            ]
            for node in point.link.evaluated
            if node.name in point.link.layout
        }
        described = [
            common,
            blocks,
            files_needed(point.link, point.link.evaluated),
            point.split,
            point.batch_size,
            power_trials(point),
        ]
        keys[place] = hashlib.sha256(_as_text(described).encode()).hexdigest()[:32]
    return keys


def node_fingerprint(
    link: Link, node: Node, call: Callable[..., str] = operator.call, settings: Sequence[Setting] = ()
) -> dict[str, Any]:
    block_class = node.declaration.block_class
    fields = parameters_of(block_class).model_fields
    given = arguments(link.flowgraph, node.declaration, node.copy) | node.block.settled()
    given |= {name: value for block, name, value in settings if block is node.block}
    for name in block_class.in_identity:
        given.pop(name, None)
    return ({"weights from": node.weights_from.label} if node.weights_from else {}) | {
        "type": block_class.type_name,
        "parameters": {name: value for name, value in given.items() if value != fields[name].default},
        "of": node.declaration.of,
        "inputs": [(tap.node.key, tap.output, tap.item) for tap in node.taps],
        "identity": call(node.block.identity),
        "code": "" if registry.is_built_in(block_class) else call(code_digest, block_class),
    }


def _as_text(fingerprint: object) -> str:
    """An object that is not plain data cannot be compared, so it never matches."""
    return json.dumps(fingerprint, sort_keys=True, default=lambda value: uuid.uuid4().hex)


def resolved_flowgraph(link: Link) -> dict[str, Any]:
    """The flowgraph after overrides, with the blocks' defaults written out."""
    data = {name: plain(value) for name in LINK_SECTIONS if (value := link.flowgraph.written.get(name))}
    for name, spec in link.flowgraph.blocks.items():
        if name in data["blocks"] and not spec["type"].startswith("$"):
            fields = parameters_of(link.layout[name].block_class).model_fields
            defaults = {key: field.default for key, field in fields.items() if key not in spec}
            stated = {key: value for key, value in defaults.items() if isinstance(value, int | float | str)}
            data["blocks"][name] = spec | stated
    return data


def run_record(seed: int, device: str, threads: int) -> dict[str, Any]:
    name = torch.cuda.get_device_name() if device == "cuda" and torch.cuda.is_available() else device
    return {"format": formats.VERSION, "seed": seed, "device": name, "threads": threads, "versions": versions()}


@functools.cache
def versions() -> dict[str, str]:
    found = {name: importlib.metadata.version(name) for name in _LIBRARIES}
    found["torch"] = str(torch.__version__)  # Only this one names the CUDA build.
    return {"python": platform.python_version(), **found}
