"""The flowgraphs that ship with linksim."""

from pathlib import Path


def shipped() -> dict[str, Path]:
    """The file of each shipped flowgraph, by name."""
    root = Path(__file__).parent
    paths = sorted(root.glob("*.yaml")) + sorted(root.glob("*/*.yaml"))
    return {path.relative_to(root).with_suffix("").as_posix(): path for path in paths}
