"""`train.from`: the weights of an earlier run, in a link whose other blocks may differ."""

import json
from collections.abc import Mapping
from pathlib import Path

from torch import Tensor

from linksim.simulator.common import formats
from linksim.simulator.common.errors import LinkError
from linksim.simulator.common.user_files import user_path
from linksim.simulator.graph.link import Link
from linksim.simulator.graph.node import Node, blamed_on, trainable
from linksim.simulator.graph.weights import state_of
from linksim.simulator.language.flowgraph import Flowgraph
from linksim.simulator.numerics import tensor_files
from linksim.simulator.protocol.abilities import HoldsData
from linksim.simulator.protocol.signature import run_time_parameters
from linksim.simulator.storage.fingerprints import node_fingerprint, training_settings
from linksim.simulator.storage.read_files import files_needed, stored_files
from linksim.simulator.storage.stored_data import require_fair_test


def _weights_file(flowgraph: Flowgraph, run_name: str) -> Path:
    """`run_name` is the folder that this run has within a study."""
    paths = [user_path(Path(flowgraph.trained_in or "", inner, formats.WEIGHTS).as_posix()) for inner in (run_name, "")]
    if (path := next(filter(Path.is_file, paths), None)) is None:
        where = flowgraph.document.place("train", "from")
        raise LinkError(where.cause(f"there is no {paths[0]}. Name the folder of a finished training."))
    return path


def has_the_trainings_data(link: Link, run_name: str) -> bool:
    _, metadata = tensor_files.read(_weights_file(link.flowgraph, run_name))
    identities = {block["identity"] for block in json.loads(metadata["recipe"])["blocks"].values()}
    return all(node.block.identity() in identities for node in link.nodes if isinstance(node.block, HoldsData))


def load_stored_training(link: Link, run_name: str) -> None:
    settings, where = link.flowgraph.train, link.flowgraph.document.place("train", "from")
    assert settings is not None
    tensors, metadata = tensor_files.read(path := _weights_file(link.flowgraph, run_name))
    if "recipe" not in metadata:
        raise LinkError(where.cause(f"{path} does not hold a link's training."))
    stored = json.loads(metadata["recipe"])
    require_fair_test(link, metadata)
    _require_validation(link)
    if (settings.steps or settings.epochs) and json.loads(json.dumps(training_settings(link))) != stored["train"]:
        raise LinkError(
            where.cause(f"{path} was trained with {stored['train']}, and nothing trains here. Keep train so.")
        )
    for node in (node for node in link.nodes if node.name in link.layout and not node.weights_from):
        then, now = stored["blocks"].get(node.label), json.loads(json.dumps(node_fingerprint(link, node), default=repr))
        if then is None and trainable(node) and node in link.evaluated:
            raise LinkError(node.where.that(f"has weights to learn, and {path} holds none for it."))
        if then and (node.learns or node.gives("Loss")):
            for fingerprint in (then, now):
                for name in run_time_parameters(type(node.block)):
                    fingerprint["parameters"].pop(name, None)
            if changed := [key for key in ("type", "parameters", "identity") if then[key] != now[key]]:
                raise LinkError(
                    node.where.that(
                        f"was trained with {changed[0]} {then[changed[0]]}, not {now[changed[0]]}. "
                        "Only blocks that did not take part in learning can change."
                    )
                )
            files = files_needed(link, [node])
            if edited := [name for name, digest in stored_files(metadata).items() if files.get(name, digest) != digest]:
                raise LinkError(node.where.that(f"was trained with another content of {edited[0]}. Train anew."))
            _require_same_shapes(link, node, tensors)
            link.load_state(tensors, [node])
    for node in link.nodes:
        if (
            node.weights_from
            and node.learns
            and "weights from" not in stored["blocks"].get(node.label, {"weights from"})
        ):
            raise LinkError(node.where.that("was trained with weights of its own, so it cannot share them."))


def _require_validation(link: Link) -> None:
    """A set that is given for testing alone may have none."""
    for node in (node for node in link.evaluated if node.calibrates):
        with blamed_on(node.declaration):
            link.examples("validation")
    if link.flowgraph.evaluate.choose:
        link.examples("validation")


def _require_same_shapes(link: Link, node: Node, stored: Mapping[str, Tensor]) -> None:
    for name, tensor in state_of([node]).items():
        if name in stored and stored[name].shape != tensor.shape:
            data = {source.block.summary() for source in link.evaluated if isinstance(source.block, HoldsData)}
            raise LinkError(
                node.where.that(
                    f"was trained on inputs of another shape: {name} was {list(stored[name].shape)}, and would be "
                    f"{list(tensor.shape)}. Give images of the training's size and colours, or train anew."
                    + "".join(f" The data is now {summary}.".replace("\n", "; ") for summary in sorted(data))
                )
            )
