"""The built-in blocks. Each also works alone, on tensors."""

from linksim.blocks.channels.bit_channels import AtCapacity, BinaryErasure, BinarySymmetric
from linksim.blocks.channels.declarations import Broadcast, SideInformation, Transmit
from linksim.blocks.channels.flat import AWGN, Doppler, Rayleigh, Rician
from linksim.blocks.channels.impairments import Clipping, FrequencyOffset, PhaseNoise
from linksim.blocks.channels.mimo import MIMO
from linksim.blocks.channels.ofdm import CDL, TDL
from linksim.blocks.channels.recordings import SigMFSink, SigMFSource
from linksim.blocks.coding.codes import ChannelDecoder, SoftDecoder
from linksim.blocks.coding.convolutional import Convolutional
from linksim.blocks.coding.crc import CRC, CRCCheck
from linksim.blocks.coding.interleaving import Deinterleaver, Interleaver
from linksim.blocks.coding.ldpc import LDPC
from linksim.blocks.coding.polar import Polar
from linksim.blocks.coding.repetition import Repetition
from linksim.blocks.coding.scrambling import Descrambler, Scrambler
from linksim.blocks.data.datasets import Dataset
from linksim.blocks.data.random_sources import RandomBits, RandomIndices
from linksim.blocks.losses.club import CLUB
from linksim.blocks.losses.distortion import MeanSquaredError
from linksim.blocks.losses.terms import (
    BinaryCrossEntropy,
    Commitment,
    CrossEntropy,
    GaussianKL,
    IndexEntropy,
    IndexRate,
)
from linksim.blocks.losses.wasserstein import Wasserstein
from linksim.blocks.metrics.error_rates import (
    BitErrorRate,
    BlockErrorRate,
    JointSymbolErrorRate,
    SymbolErrorRate,
    Throughput,
)
from linksim.blocks.metrics.image_quality import PSNR, SSIM
from linksim.blocks.metrics.latents import InformationChange, LatentOverlap
from linksim.blocks.metrics.signals import PAPR, ChannelUses, MeasuredPower
from linksim.blocks.metrics.tasks import Accuracy, CrossAccuracy
from linksim.blocks.metrics.usage import MutualInformation, Perplexity, SymbolEntropy, TargetDistance
from linksim.blocks.modulation.analog import AnalogDemodulator, AnalogModulator
from linksim.blocks.modulation.bit_packing import BitsToIndex, IndexToBits
from linksim.blocks.modulation.demodulators import Demodulator
from linksim.blocks.modulation.label_code import LabelDemodulator, LabelModulator
from linksim.blocks.modulation.modulators import PSK, QAM, CustomModulator
from linksim.blocks.modulation.power import NormalizePower
from linksim.blocks.modulation.soft_demodulation import HardDecision, SoftDemodulator
from linksim.blocks.multiuser.multiple_access import Superposition, TimeSharing
from linksim.blocks.multiuser.sic import SIC
from linksim.blocks.multiuser.uplink import Uplink
from linksim.blocks.networks.classifiers import Classifier
from linksim.blocks.networks.encoders import Encoder, GaussianEncoder
from linksim.blocks.networks.grid_networks import GridClassifier, GridEncoder
from linksim.blocks.networks.orthogonal_momentum import OrthogonalMomentum
from linksim.blocks.networks.reconstruction import JSCCDecoder, JSCCEncoder
from linksim.blocks.receivers.combining import LLRSum
from linksim.blocks.receivers.equalizers import Equalizer
from linksim.blocks.receivers.pilots import ChannelEstimator, NoCSI, Pilots
from linksim.blocks.source_coding.image_codecs import JPEG, ImageDecoder, WebP
from linksim.blocks.source_coding.quantizers import CodebookLookup, SampledQuantizer, VectorQuantizer

__all__ = [
    "AWGN",
    "CDL",
    "CLUB",
    "CRC",
    "JPEG",
    "LDPC",
    "MIMO",
    "PAPR",
    "PSK",
    "PSNR",
    "QAM",
    "SIC",
    "SSIM",
    "TDL",
    "Accuracy",
    "AnalogDemodulator",
    "AnalogModulator",
    "AtCapacity",
    "BinaryCrossEntropy",
    "BinaryErasure",
    "BinarySymmetric",
    "BitErrorRate",
    "BitsToIndex",
    "BlockErrorRate",
    "Broadcast",
    "CRCCheck",
    "ChannelDecoder",
    "ChannelEstimator",
    "ChannelUses",
    "Classifier",
    "Clipping",
    "CodebookLookup",
    "Commitment",
    "Convolutional",
    "CrossAccuracy",
    "CrossEntropy",
    "CustomModulator",
    "Dataset",
    "Deinterleaver",
    "Demodulator",
    "Descrambler",
    "Doppler",
    "Encoder",
    "Equalizer",
    "FrequencyOffset",
    "GaussianEncoder",
    "GaussianKL",
    "GridClassifier",
    "GridEncoder",
    "HardDecision",
    "ImageDecoder",
    "IndexEntropy",
    "IndexRate",
    "IndexToBits",
    "InformationChange",
    "Interleaver",
    "JSCCDecoder",
    "JSCCEncoder",
    "JointSymbolErrorRate",
    "LLRSum",
    "LabelDemodulator",
    "LabelModulator",
    "LatentOverlap",
    "MeanSquaredError",
    "MeasuredPower",
    "MutualInformation",
    "NoCSI",
    "NormalizePower",
    "OrthogonalMomentum",
    "Perplexity",
    "PhaseNoise",
    "Pilots",
    "Polar",
    "RandomBits",
    "RandomIndices",
    "Rayleigh",
    "Repetition",
    "Rician",
    "SampledQuantizer",
    "Scrambler",
    "SideInformation",
    "SigMFSink",
    "SigMFSource",
    "SoftDecoder",
    "SoftDemodulator",
    "Superposition",
    "SymbolEntropy",
    "SymbolErrorRate",
    "TargetDistance",
    "Throughput",
    "TimeSharing",
    "Transmit",
    "Uplink",
    "VectorQuantizer",
    "Wasserstein",
    "WebP",
]
