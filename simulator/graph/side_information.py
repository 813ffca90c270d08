"""Refuses data that reaches a receiver around the medium, unless the flowgraph declares it."""

from typing import NamedTuple

from linksim.simulator.common.errors import LinkError
from linksim.simulator.graph.node import Node, upstream
from linksim.simulator.graph.transmissions import Plan
from linksim.simulator.protocol.medium import Declaring

_REMEDY = "Wire it through the channel, or if that is meant, declare it with a side_information block on the wire."
_IF_FEEDBACK = " If this is a transmitter that reads feedback, put transmit with direction: feedback on the way back."


class _Knowledge(NamedTuple):
    """The sources whose data is in a node's outputs."""

    direct: frozenset[str] = frozenset()  # Without a medium between.
    forward: frozenset[str] = frozenset()  # Last over a forward transmission.
    has_crossed: bool = False


def check_side_information(nodes: list[Node], plan: Plan) -> None:
    if not plan.crossings:
        return
    known: dict[Node, _Knowledge] = {}
    for node in nodes:
        known[node] = _knowledge(node, [known[tap.node] for tap in node.data_taps], plan)
    sent = frozenset().union(*(known[tap.node].direct for medium in plan.crossings for tap in medium.data_taps))
    sending = _feeding([medium for medium, way in plan.crossings.items() if way == "forward"], nodes, plan)
    metrics = [node for node in nodes if node.gives("Tally")]
    for node in upstream(nodes, metrics):
        if (
            node.consumers
            and node not in plan.crossings
            and any(known[tap.node].has_crossed for tap in node.data_taps)
            and not _is_declared(node)
        ):
            # A transmitter may know its message and its feedback. A relay may add a message of its own.
            barred = known[node].forward if node in sending else sent
            for tap in node.data_taps:
                if known[tap.node].direct & barred:
                    hint = _IF_FEEDBACK if node in sending else ""
                    raise LinkError(
                        node.where.that(f"reads {tap.node.name} without the channel between. {_REMEDY}{hint}")
                    )
    _check_feedback(plan, known)
    transmitters = _feeding(list(plan.crossings), nodes, plan)
    for metric in metrics:
        if len(metric.taps) > 1 and not known[metric].has_crossed and not _is_a_reference(metric, metrics, known):
            for node in metric.producers:
                if node.inputs and node not in transmitters:
                    first = _first_beside(node, transmitters)
                    cause = f"never crossed the channel: {first.name} reads {first.producers[0].name} directly."
                    raise LinkError(first.where.cause(f"what {metric.name} scores {cause} {_REMEDY}"))


def _check_feedback(plan: Plan, known: dict[Node, _Knowledge]) -> None:
    taps = [(medium, way, tap) for medium, way in plan.crossings.items() for tap in medium.data_taps]
    messages = frozenset().union(*(known[tap.node].direct for _, way, tap in taps if way == "forward"))
    for medium, way, tap in taps:
        if way == "feedback" and (sources := known[tap.node].direct & messages):
            raise LinkError(
                medium.where.that(f"feeds back data of {min(sources)} that never reached the receiver. {_REMEDY}")
            )


def _is_declared(node: Node) -> bool:
    return isinstance(node.block, Declaring) and node.block.is_side_information


def _knowledge(node: Node, given: list[_Knowledge], plan: Plan) -> _Knowledge:
    if not node.inputs:
        return _Knowledge(frozenset([node.name]))
    if _is_declared(node):
        return _Knowledge(has_crossed=True)
    direct = frozenset().union(*(knowledge.direct for knowledge in given))
    forward = frozenset().union(*(knowledge.forward for knowledge in given))
    if node in plan.crossings:
        return _Knowledge(
            forward=direct | forward if plan.crossings[node] == "forward" else frozenset(), has_crossed=True
        )
    return _Knowledge(direct, forward, any(knowledge.has_crossed for knowledge in given))


def _feeding(media: list[Node], nodes: list[Node], plan: Plan) -> set[Node]:
    """The nodes whose data goes into these media, without another between."""
    found = {tap.node for medium in media for tap in medium.data_taps}
    for node in reversed(nodes):
        if node in found and node not in plan.crossings:
            found.update(tap.node for tap in node.data_taps)
    return found


def _is_a_reference(metric: Node, metrics: list[Node], known: dict[Node, _Knowledge]) -> bool:
    """A score without the channel may stand beside the same score with it."""
    return any(
        type(other.block) is type(metric.block) and known[other].has_crossed and set(other.taps) & set(metric.taps)
        for other in metrics
    )


def _first_beside(node: Node, transmitters: set[Node]) -> Node:
    while (before := node.producers[0]).inputs and before not in transmitters:
        node = before
    return node
