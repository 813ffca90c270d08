"""Figures at the width of a journal's column, as PNG and PDF."""

import io
from collections.abc import Callable

import matplotlib
from matplotlib.figure import Figure

_STYLE = {
    "font.size": 8,
    "axes.titlesize": 8,
    "legend.fontsize": 7,
    "lines.linewidth": 1,
    "lines.markersize": 3.5,
    "grid.linewidth": 0.4,
    "grid.alpha": 0.5,
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
}


def literal(text: object) -> str:
    """Users' text, which matplotlib must not take for mathematics."""
    return str(text).replace("$", r"\$")


def render(name: str, draw: Callable[[Figure], object]) -> dict[str, bytes]:
    files = {}
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(3.5, 2.8), layout="constrained")
        draw(figure)
        for kind in ("png", "pdf"):
            content = io.BytesIO()
            figure.savefig(content, format=kind, dpi=200)
            files[f"{name}.{kind}"] = content.getvalue()
            figure.set_layout_engine("none")  # The second format keeps the layout that the first worked out.
    return files
