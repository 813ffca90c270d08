"""The data behind stored work: what a training saw, and which examples a run was tested on."""

import copy
import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import Any

from linksim.simulator.common.errors import LinkError
from linksim.simulator.graph.layout import lay_out
from linksim.simulator.graph.link import Link
from linksim.simulator.graph.node import Node, blamed_on
from linksim.simulator.language.flowgraph import Flowgraph
from linksim.simulator.protocol.abilities import HoldsData
from linksim.simulator.protocol.block import Source


def _holders(nodes: Iterable[Node]) -> list[tuple[Node, HoldsData]]:
    return [(node, node.block) for node in nodes if isinstance(node.block, HoldsData)]


def training_records(link: Link) -> str:
    """By the identity of each data set."""
    distinct = {node.block.identity(): holder for node, holder in _holders(link.trained)}
    return json.dumps({identity: holder.training_record() for identity, holder in distinct.items()})


def tested_on(link: Link) -> set[str]:
    split = link.flowgraph.evaluate.split
    versions = {holder.version_of(split) for _, holder in _holders(link.evaluated)}
    for node in link.evaluated:
        if isinstance(node.block, Source) and not isinstance(node.block, HoldsData) and node.block.examples(split):
            content = f"{node.block.type_name} {split} {node.block.evaluation_identity()}"
            versions.add(hashlib.sha256(content.encode()).hexdigest()[:8])
    return versions


def changed_data(link: Link, stored: Mapping[str, Any]) -> list[Node]:
    """The sources whose training data is not that of a stored fingerprint."""
    sources = [node for node in link.nodes if isinstance(node.block, Source) and node.label in stored["blocks"]]
    return [node for node in sources if stored["blocks"][node.label]["identity"] != node.block.identity()]


def require_fair_test(link: Link, metadata: Mapping[str, str]) -> None:
    """`metadata` is that of the weights which the link takes over."""
    stored, records = json.loads(metadata["recipe"]), json.loads(metadata.get("data", "{}"))
    blocks = stored["blocks"]
    wired = {(f"{name}.{copy + 1}", port) for block in blocks.values() for (name, copy), port, _ in block["inputs"]}
    for node, holder in _holders(link.evaluated):
        labels = [port for port, output in enumerate(node.outputs) if "Label" in output.kinds]
        for label, then in blocks.items():
            if then["identity"] in records or then["type"] in (node.block.type_name, "dataset"):
                # A renamed block may stand for any of the training's.
                stands_for = label == node.label or node.label not in blocks
                same_classes = stands_for and any((label, port) in wired for port in labels)
                with blamed_on(node.declaration):
                    holder.require_fair_test(then, records.get(then["identity"]), same_classes)
    for node in changed_data(link, stored):
        source, same_type = node.block, node.block.type_name == blocks[node.label]["type"]
        if same_type and isinstance(source, Source) and not isinstance(source, HoldsData) and source.examples("train"):
            raise LinkError(node.where.cause("its data has changed, so it may test on training examples. Train anew."))


def split_as_earlier(flowgraph: Flowgraph) -> Flowgraph | None:
    """The flowgraph with its data split as by 0.2.0, if that could differ."""
    document = copy.deepcopy(flowgraph.written)
    for name, declaration in lay_out(flowgraph, flowgraph.vars).items():
        if issubclass(declaration.block_class, HoldsData):
            for key, value in declaration.block_class.earlier_arguments(declaration.parameters).items():
                document.put(("blocks", *name.split("."), key), value, {(): declaration.place})
    return None if document.data == flowgraph.written.data else Flowgraph(document)
