"""Runs parts of a link on a batch, and keeps what is the same in every pass over a data set and at every point."""

from linksim.simulator.graph.link import Link
from linksim.simulator.graph.node import Node, downstream
from linksim.simulator.graph.variants import Variant
from linksim.simulator.protocol.block import Source
from linksim.simulator.protocol.ports import Batch
from linksim.simulator.protocol.site import Values


def drawn_anew(link: Link) -> list[Node]:
    """The nodes whose outputs differ from one pass to the next."""

    def follows_the_trials(node: Node) -> bool:
        if isinstance(node.block, Source):
            return node.block.examples("test") is None
        return node.ports.takes_batch and node.name in link.layout

    return downstream(link.nodes, [node for node in link.nodes if node.random or follows_the_trials(node)])


class Passes:
    def __init__(self, link: Link, variants: list[Variant]) -> None:
        varying = {
            node.key for nodes in (drawn_anew(link), *(variant.changed for variant in variants)) for node in nodes
        }
        fixed = [node for node in link.evaluated if node.key not in varying] if link.examples("test") else []
        self._fixed = {node.key for node in fixed}
        later = [node for node in link.evaluated if node.key in varying or node.scales_power]
        # A source is quick to ask again, and its images are large.
        read = {needed.key for node in later for needed in node.needs if needed.inputs}
        self._worth_keeping = {node.key for node in fixed if node.key in read or node.gives("Tally")}
        self._kept: dict[tuple[object, ...], Values] = {}

    def forget(self) -> None:
        self._kept.clear()

    def run(self, link: Link, wanted: list[Node], batch: Batch, key: tuple[object, ...], again: bool = False) -> Values:
        """The outputs of the wanted nodes. `again` says that this batch will come again."""
        place = batch.split, batch.start, batch.size
        values = dict(self._kept.get(place, {}))
        needed = set(wanted)
        for node in reversed(link.nodes):
            if node in needed and node.key not in values:
                needed.update(node.needs)
        nodes = [node for node in link.nodes if node in needed and node.key not in values]
        fixed = [node for node in nodes if node.key in self._fixed]
        # A user's block may draw for some inputs only, so the probe's word is not enough.
        drawing: set[Node] | None = set() if again and not all(node.is_built_in for node in fixed) else None
        link.execute(fixed, batch, values, *key, drawing=drawing)
        if again and fixed:
            spoilt = {node.key for node in downstream(fixed, drawing or ())}
            self._kept[place] = {name: values[name] for name in (values.keys() & self._worth_keeping) - spoilt}
        return link.execute([node for node in nodes if node.key not in self._fixed], batch, values, *key)
