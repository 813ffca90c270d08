"""What `show` gives."""

import html
from collections.abc import Sequence
from typing import Self

from linksim.simulator.graph.layout import arguments
from linksim.simulator.graph.ledger import LEDGER
from linksim.simulator.graph.link import Link
from linksim.simulator.graph.node import Node, count_weights
from linksim.simulator.protocol.ports import Ledger, describe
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
            for index, port in enumerate(declaration.outputs)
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
    (ledger,) = link.sample[LEDGER, 0]
    uses, weights, points = ledger.total(ledger.uses).mean(), count_weights(link.nodes), len(link.flowgraph.points)
    table = as_text(Table(["block", "type", "inputs", "outputs", "weights", "parameters"], lines))
    closing = f"{uses:.10g} channel uses per example, {weights:,} weights, {points} sweep points"
    return "\n\n".join([table, *([_ledger_text(ledger)] if ledger.names else []), closing])


def _ledger_text(ledger: Ledger) -> str:
    """The means over the probe's few examples."""
    columns = ledger.names, ledger.directions, ledger.uses.mean(0).tolist(), ledger.payload.mean(0).tolist()
    lines = [
        [name, direction, f"{uses:.10g}", f"{bits:.6g}" if bits else "analog"]
        for name, direction, uses, bits in zip(*columns, strict=True)
    ]
    return as_text(Table(["transmission of", "direction", "channel uses", "payload bits"], lines))


def _parameters(link: Link, copies: list[Node]) -> list[str]:
    given = [arguments(link.flowgraph, node.declaration, node.copy) | node.block.settled() for node in copies]
    shown = [f"{key}: {_joined([str(each[key]) for each in given])}" for key in given[0] if given[0][key] is not None]
    return [f"of: {copies[0].of.name}", *shown] if copies[0].of else shown


def _output_name(link: Link, producer: str, output: int) -> str:
    ports = link.layout[producer].ports.outputs
    return f"{producer}.{ports[output].name}" if len(ports) > 1 else producer


def _joined(per_copy: list[str]) -> str:
    return per_copy[0] if len(set(per_copy)) == 1 else " | ".join(per_copy)
