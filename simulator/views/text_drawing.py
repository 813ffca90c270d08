"""A link drawn in characters."""

from linksim.simulator.graph.link import Link
from linksim.simulator.views.boxes import boxes_of


def as_lines(link: Link) -> str:
    """For a terminal: a block per line, and a lane on the left for each wire."""
    lanes: list[list[str]] = []  # The blocks that each lane has yet to reach.
    lines: list[tuple[list[str], str]] = []
    for name, box in boxes_of(link).items():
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
