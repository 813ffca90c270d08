"""A link drawn as SVG."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from xml.etree import ElementTree

from linksim.simulator.graph.link import Link
from linksim.simulator.views.boxes import Box, boxes_of

_LETTER, _HEIGHT, _PITCH, _GAP = 6.7, 34, 76, 18
_COLOURS = {"medium": "#ffe3c2", "learns": "#d6e8fb", "end": "#e2f2dd", "plain": "#f4f4f4"}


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
        width, height = _draw(group, boxes_of(link))
        left, bottom = left + max(width, len(title) * _LETTER) + 2 * _GAP, max(bottom, height + 2 * _GAP + 20)
    svg.attrib |= {"width": f"{left:.0f}", "height": f"{bottom:.0f}", "viewBox": f"0 0 {left:.0f} {bottom:.0f}"}
    svg.insert(0, ElementTree.Element("rect", width="100%", height="100%", fill="white"))
    return ElementTree.tostring(svg, encoding="unicode")


def _draw(svg: ElementTree.Element, boxes: dict[str, Box]) -> tuple[float, float]:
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
        _add(
            svg, "rect", x=x - width / 2, y=y, width=width, height=_HEIGHT, rx=5, fill=_COLOURS[box.role], stroke="#555"
        )
        _add(svg, "text", box.title, x=x, y=y + 14, text_anchor="middle", font_weight="bold")
        _add(svg, "text", box.kind, x=x, y=y + 27, text_anchor="middle", fill="#444")
    return max(each.x + each.width / 2 for each in everything), max(each.row for each in everything) * _PITCH + _HEIGHT


def _width(box: Box) -> float:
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


Link.picture = lambda link: as_svg([("", link)])
