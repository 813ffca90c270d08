"""QAM's slicer on the CPU."""

import numpy as np
from numpy.typing import NDArray

from linksim.simulator.numerics.compiled import kernel


@kernel
def grid_cells(
    pairs: NDArray[np.float32], scale: np.float32, columns: int, rows: int, cells: NDArray[np.int32]
) -> None:
    """The cell, column by column, of each point in a centred grid whose outer cells have no end."""
    wide, high = np.float32(columns // 2), np.float32(rows // 2)
    for place in range(len(cells)):
        column = min(max(np.floor(pairs[2 * place] * scale), -wide), wide - np.float32(1)) + wide
        row = min(max(np.floor(pairs[2 * place + 1] * scale), -high), high - np.float32(1)) + high
        cells[place] = np.int32(column * np.float32(rows) + row)
