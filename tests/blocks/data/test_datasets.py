import functools
import gzip
import hashlib
import http.server
import shutil
import tarfile
import threading
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import TOIB, error_of, write_cifar

from linksim import Batch, LinkError
from linksim.blocks import Dataset
from linksim.blocks.data import augmentation, dataset_files
from linksim.blocks.data.datasets import drawn_as

DEBIAN_FASHION = Path("/usr/share/datasets/fashion-mnist")


def whole(source, split, **batch):
    return source.eval()(Batch(source.examples(split), split, **batch))


def write_idx(folder, balanced):
    folder.mkdir(parents=True)
    for prefix, count in (("train", 60_000), ("t10k", 10_000)):
        labels = (np.arange(count) % 10).astype(np.uint8)
        labels[0] = 0 if balanced else 1
        (folder / f"{prefix}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(bytes(8) + labels.tobytes()))
        (folder / f"{prefix}-images-idx3-ubyte.gz").write_bytes(
            gzip.compress(bytes(16) + labels.repeat(784).tobytes(), 1)
        )


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves the folder `served` on loopback, as the source of a data set."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, daemon=True).start()

        def offer(name):
            md5 = {
                file: hashlib.md5(Path("served", file).read_bytes()).hexdigest()
                for file in dataset_files.DOWNLOADS[name].md5
            }
            download = dataset_files.Download(f"http://127.0.0.1:{running.server_port}/", md5)
            monkeypatch.setitem(dataset_files.DOWNLOADS, name, download)

        yield offer
        running.shutdown()


def test_the_digits_splits_are_disjoint_and_cover_the_data_set():
    source = Dataset("digits")
    parts = [{image.numpy().tobytes() for image in whole(source, split).image} for split in source.splits]
    assert [len(part) for part in parts] == [1076, 357, 364]
    assert len(set.union(*parts)) == 1797


def test_every_epoch_holds_each_example_once_whatever_the_batches():
    source = Dataset("digits")

    def indices(size, start):
        return drawn_as(source(Batch(size, start=start)).image).indices

    stream = torch.cat([indices(500, start) for start in range(0, 3000, 500)])
    assert torch.equal(stream, indices(3000, 0))
    first, second = stream[:2152].view(2, -1)
    assert first.sort().values.tolist() == second.sort().values.tolist() == list(range(1076))
    assert not torch.equal(first, second)


@pytest.mark.parametrize(
    ("pairing", "labels", "images"), [("independent", 0.1, 0), ("same_class", 1, 0), ("same_image", 1, 1)]
)
def test_pairing(pairing, labels, images):
    first, second = (whole(Dataset(pairing=pairing), "train", copy=copy) for copy in (0, 1))
    assert (first.label.values == second.label.values).float().mean() == pytest.approx(labels, abs=0.03)
    assert (first.image == second.image).flatten(1).all(1).float().mean() == pytest.approx(images, abs=0.03)
    assert len(second.image.unique(dim=0)) == 1076


def test_coarse_classes():
    fine, coarse = whole(Dataset(), "test").label, whole(Dataset(classes=[0, 1] * 5), "test").label
    assert coarse.classes == 2
    assert torch.equal(coarse.values, fine.values % 2)
    with pytest.raises(LinkError, match="without gaps"):
        Dataset(classes=[1, 2] * 5)


def test_a_shift_is_a_window_of_the_reflected_image():
    images = torch.arange(3 * 6 * 5, dtype=torch.uint8).view(1, 3, 6, 5).repeat(300, 1, 1, 1)
    padded = np.pad(images[0], ((0, 0), (1, 1), (1, 1)), "reflect")
    windows = {padded[:, down : down + 6, right : right + 5].tobytes() for down in range(3) for right in range(3)}
    assert {image.numpy().tobytes() for image in augmentation.shift(images, 1)} == windows


def test_cifar10_is_downloaded_once_and_split(server):
    write_cifar(Path("served/cifar-10-batches-bin"))
    with tarfile.open("served/cifar-10-binary.tar.gz", "w:gz", compresslevel=1) as archive:
        archive.add("served/cifar-10-batches-bin", "cifar-10-batches-bin")
    server("cifar10")
    source = Dataset("cifar10")
    assert [source.examples(split) for split in source.splits] == [48_000, 2000, 10_000]
    images, labels = whole(source, "validation")
    colours = (images[:, :, 0, 0] * 255).round().long()
    assert torch.equal(colours[:, 0], 25 * labels.values)
    assert {tuple(each) for each in colours[:, 1:].tolist()} == {(4, 8), (4, 9)}  # The end of the fifth file.
    shutil.rmtree("served")
    assert len(dataset_files.read_cifar10(Path("data"))[1][0]) == 10_000


def test_a_download_with_a_wrong_checksum_is_refused_and_not_kept(server):
    write_idx(Path("served"), balanced=False)
    server("mnist")
    Path("served/train-images-idx3-ubyte.gz").write_bytes(b"cut short")
    with pytest.raises(LinkError, match="checksum is wrong"):
        Dataset("mnist")
    assert not list(Path("data/mnist").iterdir())


@pytest.mark.parametrize("name", ["cifar10", "mnist", "fashion_mnist"])
def test_a_data_set_that_cannot_be_had_says_where_to_put_it(name, tmp_path):
    message = error_of(TOIB, {"dataset": name})
    assert f"into {tmp_path / 'data'}" in message
    assert "$LINKSIM_DATA" in message


def test_a_truncated_file_is_named():
    write_cifar(Path("data/cifar-10-batches-bin"))
    Path("data/cifar-10-batches-bin/data_batch_3.bin").write_bytes(bytes(3073))
    with pytest.raises(LinkError, match=r"data_batch_3\.bin is damaged"):
        Dataset("cifar10")


def test_one_mnist_is_never_taken_for_the_other():
    write_idx(Path("data/MNIST/raw"), balanced=True)
    with pytest.raises(LinkError, match="not those of mnist"):
        Dataset("mnist")
    Path("data/MNIST").rename("data/FashionMNIST")
    images, labels = whole(Dataset("fashion_mnist"), "test")
    assert torch.equal((images[:, 0, 5, 5] * 255).round().long(), labels.values)


@pytest.mark.skipif(not DEBIAN_FASHION.exists(), reason="needs Debian's dataset-fashion-mnist")
def test_real_fashion_mnist_is_augmented_in_training_only(monkeypatch):
    monkeypatch.setenv("LINKSIM_DATA", str(DEBIAN_FASHION.parent))
    source = Dataset("fashion_mnist")
    assert source.splits["test"].labels[:5].tolist() == [9, 2, 1, 1, 6]
    assert not torch.equal(source(8).image, source(8).image)
    assert torch.equal(source.eval()(8).image, Dataset("fashion_mnist", augment=False)(8).image)
