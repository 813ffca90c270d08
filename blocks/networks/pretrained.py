"""A trained backbone from a file, and the cache of its features."""

import functools
import hashlib
from pathlib import Path

import cachetools
import torch
from torch import Tensor, nn

from linksim.blocks.data.splits import Examples
from linksim.blocks.networks.backbones import Perceptron, SmallConv, StagedConv
from linksim.simulator.common.errors import LinkError
from linksim.simulator.common.events import Events
from linksim.simulator.common.folders import cache_folder
from linksim.simulator.common.whole_files import write_whole
from linksim.simulator.numerics import tensor_files

SHIPPED = Path(__file__).with_name("cifar10_backbone.safetensors")

_BATCH = 100
_RECALLED_BATCH = 25
_FEATURES_VERSION = 1  # Part of each cache key: raise it when a backbone computes something else.


class Pretrained:
    """Shared by all the blocks that name one file. It is no module of theirs, so it never trains."""

    def __init__(self, path: Path, digest: str, device: torch.device) -> None:
        self.digest, self.device = digest, device
        tensors, _ = tensor_files.read(path)
        state = {name.removeprefix("backbone."): each for name, each in tensors.items() if name.startswith("backbone.")}
        try:
            with torch.random.fork_rng(devices=[]):  # Else the first block to load the file would start differently.
                self.network, self.channels = _backbone_for(state)
            self.network.load_state_dict(state)
        except (KeyError, RuntimeError):
            raise LinkError(
                f"{path} holds no backbone of the kinds conv, small_conv and mlp. "
                "Export an encoder or a classifier that trained one, with `linksim export`."
            ) from None
        self.network.to(device).eval().requires_grad_(False)
        self._features: dict[str, Tensor] = {}
        self._recalled: cachetools.LRUCache[bytes, bytes] = cachetools.LRUCache(2**18)

    def require_suited_to(self, inputs: Tensor) -> None:
        shape = list(inputs.shape[1:])
        if self.channels and len(shape) == 3 and shape[0] != self.channels:
            raise LinkError(f"the pretrained backbone takes {self.channels} channels, not {shape[0]}.")
        try:
            self.network(inputs.detach())
        except (RuntimeError, ValueError):
            raise LinkError(f"the pretrained backbone was trained on another shape, and cannot take {shape}.") from None

    def features(self, examples: Examples, events: Events) -> Tensor:
        """The features of a whole split: computed once, then read from disk."""
        if examples.digest not in self._features:
            key = f"{_FEATURES_VERSION} {self.digest} {examples.digest} {self.device.type}"
            path = cache_folder() / "features" / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.safetensors"
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                write_whole(path, tensor_files.serialise({"features": self._compute(examples, events)}))
            self._features[examples.digest] = tensor_files.read(path)[0]["features"].to(self.device)
        return self._features[examples.digest]

    def recall(self, images: Tensor) -> Tensor:
        """The features of any images. Those from a codec come again at most sweep points, and are computed once."""
        if images.requires_grad or images.device.type != "cpu":
            computed: Tensor = self.network(images)
            return computed
        keys = [hashlib.sha256(each.data).digest() for each in images.contiguous().numpy()]
        found = {key: self._recalled[key] for key in keys if key in self._recalled}
        new = list({key: row for row, key in enumerate(keys) if key not in found}.values())
        for start in range(0, len(new), _RECALLED_BATCH):
            # Batches of one size, so that an image's features do not depend on what was known before.
            rows = (new[start : start + _RECALLED_BATCH] * _RECALLED_BATCH)[:_RECALLED_BATCH]
            for row, features in zip(rows, self.network(images[rows]).numpy(), strict=True):
                found[keys[row]] = self._recalled[keys[row]] = features.tobytes()
        return torch.frombuffer(bytearray().join(map(found.__getitem__, keys)), dtype=torch.float32).view(len(keys), -1)

    @torch.no_grad()
    def _compute(self, examples: Examples, events: Events) -> Tensor:
        batches = examples.on(self.device)[0].split(_BATCH)
        features = []
        with events.task(f"Features of {len(examples.labels):,} images") as update:
            for images in batches:
                features.append(self.network(images / 255))
                update(len(features) / len(batches), "")
        return torch.cat(features)


def _backbone_for(state: dict[str, Tensor]) -> tuple[nn.Module, int | None]:
    """One with weights of these shapes, and the channels that it takes, if it takes images."""
    if "whitening" in state:
        channels, stages = state["whitening"].shape[1], sum(tensor.dim() == 4 for tensor in state.values()) // 2
        return StagedConv(channels, [len(state[f"stages.{1 + 7 * n}.weight"]) for n in range(stages)]), channels
    if "0.weight" in state:
        channels, (width, inputs) = state["0.weight"].shape[1], state["8.weight"].shape
        return SmallConv(channels, 2 * inputs // len(state["3.weight"]), 1, width), channels  # Only the area counts.
    return Perceptron(state["1.weight"].shape[1], len(state["1.weight"])), None


def load_pretrained(path: Path, device: torch.device) -> Pretrained:
    if not path.is_file():
        raise LinkError(f"there is no weights file {path}.")
    return _shared(path, hashlib.sha256(path.read_bytes()).hexdigest(), device)


_shared = functools.lru_cache(4)(Pretrained)
