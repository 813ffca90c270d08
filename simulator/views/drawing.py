"""A link as a picture: its blocks, and the shape on each wire."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from xml.etree import ElementTree

from linksim.simulator.graph.link import Link
from linksim.simulator.protocol.block import Medium
from linksim.simulator.protocol.ports import describe

_LETTER, _HEIGHT, _PITCH, _GAP = 6.7, 34, 76, 18
_COLOURS = {"medium": "#ffe3c2", "learns": "#d6e8fb", "end": "#e2f2dd", "plain": "#f4f4f4"}


class _Net(NamedTuple):
    """An output, and all that it feeds."""

    label: str
    consumers: list[str]


class _Box(NamedTuple):
    title: str
    kind: str
    colour: str
    nets: list[_Net]


def _boxes(link: Link) -> dict[str, _Box]:
    boxes = {}
    for name, declaration in link.layout.items():
        nets, block = [], link[name]
        for index, port in enumerate(declaration.ports.outputs):
            wired = [other for other, each in link.layout.items() if (name, index) in [w[:2] for w in each.wires]]
            shapes = dict.fromkeys(describe(link.sample[name, copy][index]) for copy in range(declaration.copies))
            nets += [_Net(f"{port.kind} {' | '.join(shapes)}", wired)] if wired else []
        role = "medium" if isinstance(block, Medium) else "learns" if block.learned else "plain" if nets else "end"
        title = name + (f" x{declaration.copies}" if declaration.copies > 1 else "")
        boxes[name] = _Box(title, declaration.block_class.type_name, _COLOURS[role], nets)
    return boxes


def as_lines(link: Link) -> str:
    """For a terminal: a block per line, and a lane on the left for each wire."""
    lanes: list[list[str]] = []  # The blocks that each lane has yet to reach.
    lines: list[tuple[list[str], str]] = []
    for name, box in _boxes(link).items():
        marks = ["├" if name in lane[:-1] else "╰" if name in lane else "│" if lane else " " for lane in lanes]
        lanes = [[other for other in lane if other != name] for lane in lanes]
        lines.append((marks, f"{'>' if set(marks) & set('├╰') else ' '} {box.title} ({box.kind})"))
        for net in box.nets:
            lanes += [] if [] in lanes else [[]]
            marks, free = ["│" if lane else " " for lane in lanes], lanes.index([])
            marks[free], lanes[free] = "╭", net.consumers
            lines.append((marks, f"─── {net.label}"))
    return "\n".join(_crossed(marks + [" "] * (len(lanes) - len(marks))) + text for marks, text in lines)


def _crossed(marks: list[str]) -> str:
    """The lanes of one line, with the wire that runs from the first junction to the right."""
    first = next((place for place, mark in enumerate(marks) if mark in "├╰╭"), len(marks))
    crossing = {" ": "─", "╰": "┴", "├": "┼"}
    ahead = (crossing.get(mark, mark) if place else mark for place, mark in enumerate(marks[first:]))
    return "".join(f"{mark} " for mark in marks[:first]) + "".join(f"{mark}─" for mark in ahead)


@dataclass(eq=False)
class _Place:
    """A block, or the spot where a wire passes a row of blocks."""

    row: int
    width: float
    above: list["_Place"] = field(default_factory=list)
    x: float = 0.0


def as_svg(links: Sequence[tuple[str, Link]]) -> str:
    """Side by side, each under its title."""
    svg = ElementTree.Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "font-family": "monospace"})
    left = bottom = 0.0
    for title, link in links:
        group = _add(svg, "g", transform=f"translate({left + _GAP:.0f} {_GAP + 20 * bool(title)})", font_size=11)
        _add(group, "text", title, y=-16, font_weight="bold")
        width, height = _draw(group, _boxes(link))
        left, bottom = left + max(width, len(title) * _LETTER) + 2 * _GAP, max(bottom, height + 2 * _GAP + 20)
    svg.attrib |= {"width": f"{left:.0f}", "height": f"{bottom:.0f}", "viewBox": f"0 0 {left:.0f} {bottom:.0f}"}
    svg.insert(0, ElementTree.Element("rect", width="100%", height="100%", fill="white"))
    return ElementTree.tostring(svg, encoding="unicode")


def _draw(svg: ElementTree.Element, boxes: dict[str, _Box]) -> tuple[float, float]:
    places = {name: _Place(0, _width(box)) for name, box in boxes.items()}
    for name, box in boxes.items():
        for consumer in (each for net in box.nets for each in net.consumers):
            places[consumer].row = max(places[consumer].row, places[name].row + 1)
    everything, routes = list(places.values()), []
    for name, box in boxes.items():
        for number, net in enumerate(box.nets):
            route = [places[name]]
            for row in range(places[name].row + 1, max(places[each].row for each in net.consumers)):
                route.append(_Place(row, 0, route[-1:]))
            for consumer in net.consumers:
                places[consumer].above.append(route[places[consumer].row - places[name].row - 1])
            everything += route[1:]
            routes.append((net, route, (number + 0.5) / len(box.nets) - 0.5))
    _spread(everything)
    for net, route, offset in routes:
        start = route[0].x + offset * route[0].width
        for end in [*route[1:], *(places[each] for each in net.consumers)]:
            source = route[end.row - route[0].row - 1]
            slot = (sorted(end.above, key=lambda each: each.x).index(source) + 0.5) / len(end.above) - 0.5
            _wire(svg, start if source is route[0] else source.x, end.x + slot * end.width, end)
    for net, route, offset in routes:
        at = {"x": route[0].x + offset * route[0].width, "y": route[0].row * _PITCH + _HEIGHT + 13, "font_size": 10}
        _add(svg, "text", net.label, text_anchor="middle", stroke="white", stroke_width=4, paint_order="stroke", **at)
    for name, box in boxes.items():
        x, y, width = places[name].x, places[name].row * _PITCH, places[name].width
        _add(svg, "rect", x=x - width / 2, y=y, width=width, height=_HEIGHT, rx=5, fill=box.colour, stroke="#555")
        _add(svg, "text", box.title, x=x, y=y + 14, text_anchor="middle", font_weight="bold")
        _add(svg, "text", box.kind, x=x, y=y + 27, text_anchor="middle", fill="#444")
    return max(each.x + each.width / 2 for each in everything), max(each.row for each in everything) * _PITCH + _HEIGHT


def _width(box: _Box) -> float:
    labels = len(box.nets) * max((len(net.label) for net in box.nets), default=0) * 0.92
    return max(len(box.title), len(box.kind), labels) * _LETTER + 14


def _spread(places: list[_Place]) -> None:
    """Row by row, each goes as near below what feeds it as its neighbours allow."""
    rows = defaultdict(list)
    for place in places:
        rows[place.row].append(place)
    for _, row in sorted(rows.items()):
        wanted = {place: statistics.fmean([each.x for each in place.above] or [0]) for place in row}
        edge = -float("inf")
        for place in sorted(row, key=wanted.__getitem__):
            place.x = max(wanted[place], edge + _GAP + place.width / 2)
            edge = place.x + place.width / 2
        shift = statistics.fmean(place.x - wanted[place] for place in row)
        for place in row:
            place.x -= shift
    left = min(place.x - place.width / 2 for place in places)
    for place in places:
        place.x -= left


def _wire(svg: ElementTree.Element, start: float, x: float, end: _Place) -> None:
    y = end.row * _PITCH
    top = y - _PITCH + _HEIGHT
    curve = f"M{start:.1f} {top}v12C{start:.1f} {top + 28} {x:.1f} {y - 22} {x:.1f} {y - 5}"
    _add(svg, "path", d=curve + ("v5l-3 -5h6l-3 5" if end.width else f"v{_HEIGHT + 5}"), fill="none", stroke="#555")


def _add(parent: ElementTree.Element, tag: str, text: str | None = None, **values: object) -> ElementTree.Element:
    given = {
        name.replace("_", "-"): f"{each:.1f}" if type(each) is float else str(each) for name, each in values.items()
    }
    element = ElementTree.SubElement(parent, tag, given)
    element.text = text
    return element
