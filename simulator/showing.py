"""What `show` gives."""

import html
from collections.abc import Sequence
from typing import Self

from linksim.simulator import drawing
from linksim.simulator.link import Link
from linksim.simulator.tables import graph_text


class Shown(str):
    """The drawing and the table of each link, as text. `svg` is the drawing as a picture, which a notebook shows."""

    svg: str

    @classmethod
    def of(cls, links: Sequence[tuple[str, Link]]) -> Self:
        texts = (f"{title}\n{drawing.as_lines(link)}\n\n{graph_text(link)}".lstrip("\n") for title, link in links)
        shown = cls("\n\n".join(texts))
        shown.svg = drawing.as_svg(links)
        return shown

    def _repr_html_(self) -> str:
        return f"{self.svg}<details><summary>as text</summary><pre>{html.escape(self)}</pre></details>"
