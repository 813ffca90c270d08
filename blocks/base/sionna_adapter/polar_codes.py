"""The polar sequence of 5G NR. Sionna's polar codes depart from the standard, so only this table is taken."""

import functools

import numpy as np
from numpy.typing import NDArray

from linksim.blocks.base.sionna_adapter.library import phy


@functools.cache
def reliability_order() -> NDArray[np.int64]:
    """The 1,024 bit indices of TS 38.212, table 5.3.1.2-1, from the least reliable on."""
    return np.asarray(phy().fec.polar.utils.generate_5g_ranking(0, 1024, sort=False)[0], np.int64)
