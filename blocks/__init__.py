"""The built-in blocks. Each also works alone, on tensors."""

from linksim.blocks.analog import AnalogDemodulator, AnalogModulator
from linksim.blocks.bit_channels import AtCapacity, BinaryErasure, BinarySymmetric
from linksim.blocks.bit_packing import BitsToIndex, IndexToBits
from linksim.blocks.channels import AWGN, Doppler, Rayleigh, Rician
from linksim.blocks.classifiers import Classifier
from linksim.blocks.club import CLUB
from linksim.blocks.codes import ChannelDecoder
from linksim.blocks.crc import CRC, CRCCheck
from linksim.blocks.csi import ChannelEstimator, NoCSI, Pilots
from linksim.blocks.datasets import Dataset
from linksim.blocks.encoders import Encoder, GaussianEncoder
from linksim.blocks.equalizers import Equalizer
from linksim.blocks.error_rates import BitErrorRate, BlockErrorRate, SymbolErrorRate
from linksim.blocks.grid_networks import GridClassifier, GridEncoder
from linksim.blocks.image_codecs import JPEG, ImageDecoder, WebP
from linksim.blocks.image_quality import PSNR, SSIM, MeanSquaredError
from linksim.blocks.impairments import PAPR, Clipping, FrequencyOffset, PhaseNoise
from linksim.blocks.interleaving import Deinterleaver, Interleaver
from linksim.blocks.label_code import LabelDemodulator, LabelModulator
from linksim.blocks.latent_metrics import InformationChange, LatentOverlap
from linksim.blocks.ldpc import LDPC
from linksim.blocks.losses import BinaryCrossEntropy, Commitment, CrossEntropy, GaussianKL, IndexEntropy, IndexRate
from linksim.blocks.mimo import MIMO
from linksim.blocks.modems import PSK, QAM, CustomModulator, Demodulator
from linksim.blocks.multiple_access import Superposition, TimeSharing
from linksim.blocks.noma import SIC, Uplink
from linksim.blocks.ofdm import CDL, TDL
from linksim.blocks.power import NormalizePower
from linksim.blocks.quantizers import CodebookLookup, SampledQuantizer, VectorQuantizer
from linksim.blocks.radio import SigMFSink, SigMFSource
from linksim.blocks.random_sources import RandomBits, RandomIndices
from linksim.blocks.reconstruction import JSCCDecoder, JSCCEncoder
from linksim.blocks.short_codes import Convolutional, Polar, Repetition
from linksim.blocks.signal_metrics import ChannelUses, MeasuredPower
from linksim.blocks.soft_demodulation import HardDecision, SoftDemodulator
from linksim.blocks.task_metrics import Accuracy, CrossAccuracy
from linksim.blocks.usage_metrics import MutualInformation, Perplexity, SymbolEntropy, TargetDistance
from linksim.blocks.wasserstein import Wasserstein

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
    "LabelDemodulator",
    "LabelModulator",
    "LatentOverlap",
    "MeanSquaredError",
    "MeasuredPower",
    "MutualInformation",
    "NoCSI",
    "NormalizePower",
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
    "SigMFSink",
    "SigMFSource",
    "SoftDemodulator",
    "Superposition",
    "SymbolEntropy",
    "SymbolErrorRate",
    "TargetDistance",
    "TimeSharing",
    "Uplink",
    "VectorQuantizer",
    "Wasserstein",
    "WebP",
]
