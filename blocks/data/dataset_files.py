"""Finds, downloads and reads the files of the named data sets."""

import gzip
import tarfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from linksim.blocks.data.cifar_pickles import as_records
from linksim.simulator.common.errors import LinkError

Content = TypeVar("Content")
Bytes = NDArray[np.uint8]
Examples = tuple[Bytes, Bytes]  # Images [examples, channels, height, width] and their labels.


@dataclass(frozen=True)
class Download:
    url: str  # Of the folder that holds the files.
    md5: dict[str, str]


DOWNLOADS = {
    "cifar10": Download(
        "https://www.cs.toronto.edu/~kriz/", {"cifar-10-binary.tar.gz": "c32a1d4ab5d03f1284b67883e8d87530"}
    ),
    "mnist": Download(
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        {
            "train-images-idx3-ubyte.gz": "f68b3c2dcbeaaa9fbdd348bbdeb94873",
            "train-labels-idx1-ubyte.gz": "d53e105ee54ea40749a09fcbcd1e9432",
            "t10k-images-idx3-ubyte.gz": "9fb629c4189551a2d022fa330f9573f3",
            "t10k-labels-idx1-ubyte.gz": "ec29112dd5afa0611ce80d1b7f02629c",
        },
    ),
    "fashion_mnist": Download(
        "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
        {
            "train-images-idx3-ubyte.gz": "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
            "train-labels-idx1-ubyte.gz": "25c81989df183df01b3e8a0aad5dffbe",
            "t10k-images-idx3-ubyte.gz": "bef4ecab320f06d8554ea6380940ec79",
            "t10k-labels-idx1-ubyte.gz": "bb300cfdad3c16e7a12a480ee83cd310",
        },
    ),
}
# Our own name first, then those that Debian and torchvision use.
_IDX_FOLDERS = {
    "mnist": ["mnist", "MNIST/raw"],
    "fashion_mnist": ["fashion_mnist", "fashion-mnist", "FashionMNIST/raw"],
}
_CIFAR_FORMS = ["cifar-10-batches-bin", "cifar-10-batches-py", "cifar-10-binary.tar.gz", "cifar-10-python.tar.gz"]
_CIFAR_BATCHES = [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]
_DIGITS = list("0123456789")
CLASSES = {
    "digits": _DIGITS,
    "mnist": _DIGITS,
    "fashion_mnist": ["top", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "ankle boot"],
    "cifar10": ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"],
}


def read_digits() -> Examples:
    from sklearn.datasets import load_digits

    digits = load_digits()
    return (digits.images[:, None] * (255 / 16)).round().astype(np.uint8), digits.target.astype(np.uint8)


def is_cifar10(path: Path) -> bool:
    """Whether a user's path is CIFAR-10's own folder or archive, or a folder that holds nothing else."""
    found = _find_cifar10(path)
    return found == path or (found is not None and all(inner.name in _CIFAR_FORMS for inner in path.glob("[!.]*")))


def _find_cifar10(place: Path) -> Path | None:
    """CIFAR-10's own folder or archive, which is this place or lies in it."""
    if place.name in _CIFAR_FORMS or any((place / f"data_batch_1{suffix}").is_file() for suffix in ("", ".bin")):
        return place
    return next((place / name for name in _CIFAR_FORMS if (place / name).exists()), None)


def read_cifar10(place: Path) -> tuple[Examples, Examples]:
    """The official training and test sets, from the binary or the Python version, unpacked or not."""
    folder = _find_cifar10(place)
    if folder is None or folder.name in DOWNLOADS["cifar10"].md5:
        (folder,) = _fetch("cifar10", folder.parent if folder else place)
    files = _read(folder, _cifar_files)
    contents = {}
    for batch in _CIFAR_BATCHES:
        name = f"{batch}.bin" if f"{batch}.bin" in files else batch
        _require(name in files, folder, f"it lacks {batch}")
        try:
            contents[folder / name] = as_records(files[name]) if name == batch else files[name]
        except ValueError as error:
            _require(False, folder / name, str(error))
    records = np.concatenate([_records(path, content, 0, 10_000, 3073) for path, content in contents.items()])
    images, labels = records[:, 1:].reshape(-1, 3, 32, 32), records[:, 0]
    _require(np.bincount(labels).tolist() == [6000] * 10, folder, "its labels are not CIFAR-10's")
    return (images[:50_000], labels[:50_000]), (images[50_000:], labels[50_000:])


def _cifar_files(place: Path) -> dict[str, bytes]:
    if place.is_dir():
        return {path.name: path.read_bytes() for path in place.iterdir() if path.stem in _CIFAR_BATCHES}
    with tarfile.open(place) as archive:
        batches = (member for member in archive if Path(member.name).stem in _CIFAR_BATCHES)
        return {Path(member.name).name: file.read() for member in batches if (file := archive.extractfile(member))}


def read_idx(name: str, root: Path) -> tuple[Examples, Examples]:
    """The official training and test sets of MNIST or Fashion-MNIST."""
    for folder in (root / inner for inner in _IDX_FOLDERS[name]):
        paths = [folder / file for file in DOWNLOADS[name].md5]
        paths = [path if path.exists() else path.with_suffix("") for path in paths]
        if all(path.exists() for path in paths):
            break
    else:
        paths = _fetch(name, root / name)
    contents = [_read(path, _gunzip if path.suffix == ".gz" else Path.read_bytes) for path in paths]
    train, test = (
        (
            _records(paths[at], contents[at], 16, count, 784).reshape(-1, 1, 28, 28),
            _records(paths[at + 1], contents[at + 1], 8, count, 1)[:, 0],
        )
        for at, count in ((0, 60_000), (2, 10_000))
    )
    # The two sets have the same file names and sizes. Only Fashion-MNIST has classes of one size.
    counts = np.bincount(np.concatenate([train[1], test[1]])).tolist()
    fits = len(counts) == 10 and (counts == [7000] * 10) == (name == "fashion_mnist")
    _require(fits, paths[0].parent, f"its labels are not those of {name}")
    return train, test


def _fetch(name: str, folder: Path) -> list[Path]:
    import pooch

    download = DOWNLOADS[name]
    for file, md5 in download.md5.items():
        if (folder / file).exists():  # pooch would replace a file of the user's that differs.
            _require(pooch.file_hash(str(folder / file), "md5") == md5, folder / file, f"its MD5 is not {md5}")
            continue
        try:
            pooch.retrieve(download.url + file, f"md5:{md5}", fname=file, path=folder)
        except (OSError, ValueError) as error:
            cause = "its checksum is wrong" if isinstance(error, ValueError) else type(error).__name__
            raise LinkError(
                f"{name} is not in {folder}, and the download failed ({cause}). "
                f"Put {', '.join(download.md5)} from {download.url} into {folder}, "
                "or point $LINKSIM_DATA at the folder that holds your data sets."
            ) from None
    return [folder / file for file in download.md5]


def _gunzip(path: Path) -> bytes:
    return gzip.decompress(path.read_bytes())


def _read(path: Path, read: Callable[[Path], Content]) -> Content:
    try:
        return read(path)
    except (OSError, EOFError, zlib.error, tarfile.TarError) as error:
        raise LinkError(f"{path} cannot be read ({error}). Replace it with the official file.") from None


def _records(path: Path, content: bytes, header: int, count: int, width: int) -> Bytes:
    expected = header + count * width
    _require(len(content) == expected, path, f"it holds {len(content):,} bytes, not {expected:,}")
    return np.frombuffer(content, np.uint8, offset=header).reshape(count, width)


def _require(holds: bool, path: Path, cause: str) -> None:
    if not holds:
        raise LinkError(f"{path} is damaged or misplaced: {cause}. Replace it with the official data.")
