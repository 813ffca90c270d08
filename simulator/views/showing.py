"""What `show` gives."""

import html
from collections.abc import Sequence
from typing import Self

from linksim.simulator.common import formats
from linksim.simulator.graph.layout import arguments
from linksim.simulator.graph.link import Link
from linksim.simulator.graph.node import Node, count_weights
from linksim.simulator.protocol.ports import describe
from linksim.simulator.results.tables import Table, as_text
from linksim.simulator.views.drawing import as_svg
from linksim.simulator.views.text_drawing import as_lines


class Shown(str):
    """The drawing and the table of each link, as text. `svg` is the drawing as a picture, which a notebook shows."""

    svg: str

    @classmethod
    def of(cls, links: Sequence[tuple[str, Link]]) -> Self:
        texts = (f"{title}\n{as_lines(link)}\n\n{_graph_text(link)}".lstrip("\n") for title, link in links)
        shown = cls("\n\n".join(texts))
        shown.svg = as_svg(links)
        return shown

    def _repr_html_(self) -> str:
        return f"{self.svg}<details><summary>as text</summary><pre>{html.escape(self)}</pre></details>"


def _graph_text(link: Link) -> str:
    lines = []
    nodes = {name: [node for node in link.nodes if node.name == name] for name in link.layout}
    for name, copies in nodes.items():
        node, declaration = copies[0], link.layout[name]
        inputs = [
            f"{port.name} <- {_output_name(link, wire.producer, wire.output)}"
            for port, wire in zip(declaration.ports.inputs, declaration.wires, strict=True)
            if wire
        ]
        outputs = [
            f"{port.name}: {port.kind} " + _joined([describe(link.sample[each.key][index]) for each in copies])
            for index, port in enumerate(declaration.ports.outputs)
        ]
        weights = count_weights(copies)
        lines.append(
            [
                name + (f" x{len(copies)}" if len(copies) > 1 else ""),
                declaration.block_class.type_name,
                "\n".join(inputs),
                "\n".join(outputs),
                f"{weights:,}" if weights else "",
                "\n".join(filter(None, [*_parameters(link, copies), node.block.summary()])),
            ]
        )
    uses = link.sample[formats.CHANNEL_USES, 0][0].values[0]
    points = len(link.flowgraph.points)
    return (
        as_text(Table(["block", "type", "inputs", "outputs", "weights", "parameters"], lines))
        + f"\n\n{uses} channel uses per example, {count_weights(link.nodes):,} weights, {points} sweep points"
    )


def _parameters(link: Link, copies: list[Node]) -> list[str]:
    given = [arguments(link.flowgraph, node.declaration, node.copy) for node in copies]
    shown = [f"{key}: {_joined([str(each[key]) for each in given])}" for key in given[0] if given[0][key] is not None]
    return [f"of: {copies[0].of.name}", *shown] if copies[0].of else shown


def _output_name(link: Link, producer: str, output: int) -> str:
    ports = link.layout[producer].ports.outputs
    return f"{producer}.{ports[output].name}" if len(ports) > 1 else producer


def _joined(per_copy: list[str]) -> str:
    return per_copy[0] if len(set(per_copy)) == 1 else " | ".join(per_copy)
