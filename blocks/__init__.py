"""The built-in blocks. Each also works alone, on tensors."""

from linksim.blocks.analog import AnalogDemodulator, AnalogModulator
from linksim.blocks.bit_packing import BitsToIndex, IndexToBits
from linksim.blocks.channels import AWGN, Rayleigh, Rician
from linksim.blocks.classifiers import Classifier
from linksim.blocks.club import CLUB
from linksim.blocks.datasets import Dataset
from linksim.blocks.encoders import Encoder, GaussianEncoder
from linksim.blocks.equalizers import Equalizer
from linksim.blocks.error_rates import BitErrorRate, BlockErrorRate, SymbolErrorRate
from linksim.blocks.grid_networks import GridClassifier, GridEncoder
from linksim.blocks.label_code import LabelDemodulator, LabelModulator
from linksim.blocks.latent_metrics import InformationChange, LatentOverlap
from linksim.blocks.losses import Commitment, CrossEntropy, GaussianKL, IndexEntropy, IndexRate
from linksim.blocks.modems import PSK, QAM, Demodulator
from linksim.blocks.multiple_access import Superposition, TimeSharing
from linksim.blocks.power import NormalizePower
from linksim.blocks.quantizers import CodebookLookup, SampledQuantizer, VectorQuantizer
from linksim.blocks.random_sources import RandomBits, RandomIndices
from linksim.blocks.signal_metrics import ChannelUses, MeasuredPower
from linksim.blocks.task_metrics import Accuracy, CrossAccuracy
from linksim.blocks.usage_metrics import MutualInformation, Perplexity, SymbolEntropy, TargetDistance
from linksim.blocks.wasserstein import Wasserstein

__all__ = [
    "AWGN",
    "CLUB",
    "PSK",
    "QAM",
    "Accuracy",
    "AnalogDemodulator",
    "AnalogModulator",
    "BitErrorRate",
    "BitsToIndex",
    "BlockErrorRate",
    "ChannelUses",
    "Classifier",
    "CodebookLookup",
    "Commitment",
    "CrossAccuracy",
    "CrossEntropy",
    "Dataset",
    "Demodulator",
    "Encoder",
    "Equalizer",
    "GaussianEncoder",
    "GaussianKL",
    "GridClassifier",
    "GridEncoder",
    "IndexEntropy",
    "IndexRate",
    "IndexToBits",
    "InformationChange",
    "LabelDemodulator",
    "LabelModulator",
    "LatentOverlap",
    "MeasuredPower",
    "MutualInformation",
    "NormalizePower",
    "Perplexity",
    "RandomBits",
    "RandomIndices",
    "Rayleigh",
    "Rician",
    "SampledQuantizer",
    "Superposition",
    "SymbolEntropy",
    "SymbolErrorRate",
    "TargetDistance",
    "TimeSharing",
    "VectorQuantizer",
    "Wasserstein",
]
