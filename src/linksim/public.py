"""The public names. To add one, import it here: `linksim` reads this file, and imports each name at its first use."""

from linksim import blocks
from linksim.blocks.base.gain_statistics import GainStatistics
from linksim.simulator.api import check, run, show
from linksim.simulator.common import events
from linksim.simulator.common.errors import LinkError, Mistake
from linksim.simulator.common.events import Cancelled
from linksim.simulator.common.user_files import user_path
from linksim.simulator.graph.link import Link
from linksim.simulator.protocol import abilities
from linksim.simulator.protocol.block import Block, Source
from linksim.simulator.protocol.medium import Channel, Medium, Receiver, Transmitter
from linksim.simulator.protocol.module_blocks import module_block
from linksim.simulator.protocol.ports import (
    LLR,
    Anything,
    Batch,
    Bits,
    Features,
    Gaussian,
    Image,
    Index,
    Label,
    Ledger,
    Logits,
    Loss,
    Signal,
)
from linksim.simulator.protocol.signature import RunTime
from linksim.simulator.protocol.tallies import Histogram, Mean, Rate, Ratio
from linksim.simulator.protocol.tensorflow_blocks import tensorflow_block
from linksim.simulator.results.rows import Row
from linksim.simulator.runs.compare import compare
from linksim.simulator.runs.results import Results, load_results
