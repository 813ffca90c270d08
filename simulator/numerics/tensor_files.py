"""Weights as safetensors, with the format version and the training that made them."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from linksim.simulator.common import formats
from linksim.simulator.common.errors import LinkError, suggest


def serialise(tensors: Mapping[str, Tensor], **metadata: str) -> bytes:
    own = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    metadata["format_version"] = str(formats.VERSION)
    return safetensors.torch.save(own, metadata | {"digest": digest(own, **metadata)})


def digest(tensors: Mapping[str, Tensor], /, **metadata: str) -> str:
    content = hashlib.sha256(repr(sorted(metadata.items())).encode())
    for name in sorted(tensors):
        tensor = tensors[name].detach().cpu().contiguous()
        content.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        content.update(tensor.flatten().view(torch.uint8).numpy().data if tensor.numel() else b"")
    return content.hexdigest()


def read(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (OSError, safetensors.SafetensorError) as error:
        raise LinkError(f"{path} cannot be read ({error}). Restore it, or remove it to make it anew.") from None
    if "format_version" not in metadata:
        raise LinkError(f"{path} was not written by linksim. Move it elsewhere.")
    formats.require_readable(metadata["format_version"], path)
    if (stated := metadata.pop("digest", None)) and stated != digest(tensors, **metadata):  # Release 0.1.0 wrote none.
        raise LinkError(f"{path} is damaged: its checksum is wrong. Restore it, or remove it to make it anew.")
    return tensors, metadata


def export_block(folder: Path, block: str, user: int, file: Path) -> bytes:
    """One block's weights from a run's folder, in half precision, as the content for `file`."""
    if file.suffix.lower() != ".safetensors":
        raise LinkError(f"export writes weights in the safetensors format only. Name the file {file.stem}.safetensors.")
    tensors, metadata = read(folder / formats.WEIGHTS)
    prefix = f"{block}.{user}."
    own = {name.removeprefix(prefix): each for name, each in tensors.items() if name.startswith(prefix)}
    if not own:
        names = dict.fromkeys(name.split(".")[0] for name in tensors)
        raise LinkError(f"{folder} holds no weights for user {user} of {block}. {suggest(block, names)}")
    halved = {name: each.half() if each.is_floating_point() else each for name, each in own.items()}
    if not all(each.isfinite().all() for each in halved.values()):
        raise LinkError(f"{block} has weights that are too large for half precision.")
    return serialise(halved, **{key: metadata[key] for key in ("recipe", "data") if key in metadata})
