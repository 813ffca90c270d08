"""A table as LaTeX."""

import re

from linksim.simulator.results.tables import Table

_IN_LATEX = str.maketrans(
    {letter: f"\\{letter}" for letter in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\n": " "}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
)


def as_latex(table: Table) -> str:
    """A tabular for the booktabs package."""
    header, *lines = (" & ".join(map(_latex_cell, line)) + r" \\" for line in (table.header, *table.lines))
    start = rf"\begin{{tabular}}{{{'l' * len(table.header)}}}"
    return "\n".join([start, r"\toprule", header, r"\midrule", *lines, r"\bottomrule", r"\end{tabular}", ""])


def _latex_cell(text: str) -> str:
    escaped = text.translate(_IN_LATEX)
    if not re.fullmatch(r"[-+\d.e\[\], ]+", text):
        return escaped
    return re.sub(r"-?[\d.]+(e[-+]\d+)?", lambda number: f"${_with_exponent(number[0])}$", escaped)


def _with_exponent(number: str) -> str:
    digits, _, exponent = number.partition("e")
    return rf"{digits} \cdot 10^{{{int(exponent)}}}" if exponent else digits
