"""A block toolkit and link-level simulator for task-oriented communication."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from linksim.simulator.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `linksim --help` does not wait for torch.
    if name == "blocks":
        return importlib.import_module("linksim.blocks")
    if name not in ("simulator", "flowgraphs") and (name == "__all__" or not name.startswith("_")):
        api = importlib.import_module("linksim.simulator.api")
        if name == "__all__" or name in api.__all__:
            return getattr(api, name)
    raise AttributeError(f"module 'linksim' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__getattr__("__all__"), "blocks"]
