"""Each folder and file is read as it was meant, or refused with the cause."""

import pickle
import shutil
import struct
import tarfile
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import scipy.io
from helpers import BRIEF, TOIB, WSDC, error_of, write_cifar

import linksim
from linksim import LinkError, events
from linksim.blocks import Dataset
from linksim.blocks.data import contents, splits
from linksim.simulator.common.events import Events

X = np.random.default_rng(1).integers(0, 256, (60, 3, 5, 6), np.uint8)
Y = np.arange(60) % 2


def write(place, numbers=range(60)):
    """In `place`, {y} stands for the class."""
    for number in numbers:
        (folder := Path("set", place.format(y="ab"[Y[number]]))).mkdir(parents=True, exist_ok=True)
        PIL.Image.fromarray(X[number].transpose(1, 2, 0)).save(folder / f"{number:02}.png")


def numbers(name="set"):
    """Which of the images each split holds."""
    known = {image.tobytes(): number for number, image in enumerate(X)}
    found = Dataset(name).splits
    return {split: {known[image.numpy().tobytes()] for image in found[split].images} for split in found}


def told(name):
    heard = []
    Dataset(name).prepare(Events([heard.append]))
    return [event.text for event in heard if isinstance(event, events.Caution)]


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("training_set", "test_set"),
        ("TrainData", "testset"),
        ("seg_train/seg_train", "seg_test/seg_test"),
        ("unpacked/Training", "unpacked/Testing"),
    ],
)
def test_folders_named_after_splits_are_the_splits(train, test):
    write(train + "/{y}", range(50))
    write(test + "/{y}", range(50, 60))
    assert Dataset("set").class_names == ["a", "b"]
    assert numbers()["test"] == set(range(50, 60))


def test_images_without_classes_serve_only_a_link_that_needs_none():
    write("DIV2K_train_HR", range(50))
    write("DIV2K_valid_HR", range(50, 60))
    assert numbers()["validation"] == set(range(50, 60))
    assert linksim.run("deepjscc", BRIEF | {"dataset": "set"}).row("psnr").trials == len(numbers()["test"])
    assert "have no classes, and this link needs them" in error_of(WSDC, {"dataset": "set"})


@pytest.mark.parametrize(
    ("places", "words"),
    [
        (["DIV2K_train_HR", "DIV2K_train_LR"], "could be splits or classes"),
        (["train/{y}", "extra/{y}"], "could be splits or classes"),
        (["val/{y}"], "could be splits or classes"),
        (["learn/{y}", "exam/{y}"], "looks like a class or a split"),
        (["{y}/train", "{y}/test"], "looks like a class or a split"),
        (["images", "masks"], "seems to be no class"),
        (["train/{y}", "test"], "its test images have none"),
        (["train/{y}", "test/{y}", "."], "lies beside the folders"),
        (["{y}", "__more"], "lies beside the folders"),
    ],
)
def test_an_unclear_layout_is_refused(places, words):
    for number, place in enumerate(places):
        write(place, range(20 * number, 20 * number + 20))
    with pytest.raises(LinkError, match=words):
        Dataset("set")


def test_a_class_may_be_a_train():
    write("{y}", range(40))
    write("bullet_train", range(40, 60))
    assert Dataset("set").class_names == ["a", "b", "bullet_train"]


def test_tiny_imagenet():
    write("train/{y}/images", range(40))
    write("val/images", range(40, 50))
    write("test/images", range(50, 60))
    Path("set/val/val_annotations.txt").write_text("".join(f"{n}.png\t{'ab'[n % 2]}\t0\t0\n" for n in range(40, 50)))
    with pytest.raises(LinkError, match="its test images have none"):
        Dataset("set")
    shutil.rmtree("set/test")
    validation = Dataset("set").splits["validation"]
    assert np.array_equal(validation.images, X[40:50])
    assert np.array_equal(validation.labels, Y[40:50])


def test_what_is_not_read_is_named():
    write("{y}")
    Path("set/more.zip").touch()
    np.savez("set.npz", x=X, y=Y, weights=Y)
    assert (told("set"), told("set.npz")) == (["set: left unread: more.zip."], ["set.npz: left unread: weights."])


@pytest.mark.parametrize(("x", "y"), [("xtest", "ytest"), ("testX", "testY"), ("test_set_x", "test_set_y")])
def test_test_arrays_under_other_names(x, y):
    np.savez("set.npz", x_train=X[:50], y_train=Y[:50], **{x: X[50:], y: Y[50:]})
    assert numbers("set.npz")["test"] == set(range(50, 60))


@pytest.mark.parametrize("more", [{"held_out": X}, {"is_test": Y}, {"split": Y}])
def test_arrays_that_look_like_data_are_never_left_out(more):
    np.savez("set.npz", x=X, y=Y, **more)
    with pytest.raises(LinkError, match="would be left out"):
        Dataset("set.npz")


def test_every_form_of_the_same_images_has_the_same_splits():
    write("{y}")
    np.savez("last.npz", X=X.transpose(2, 3, 1, 0), y=Y)
    np.savez("shuffled.npz", x=X[::-1] / 255, y=1 - Y)
    scipy.io.savemat("house.mat", {"X": X.transpose(2, 3, 1, 0), "y": Y[:, None] + 1})
    assert numbers() == numbers("last.npz") == numbers("shuffled.npz") == numbers("house.mat")
    assert Dataset("house.mat").identity() == Dataset("last.npz").identity()


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.csv", b"label,pixel\n1,2", "it is a table"),
        ("a.zip", b"PK", "Unpack it"),
        ("a.mat", b"MATLAB 7.3".ljust(124) + b"\0\2IM", "format 7.3"),
        ("a.mat", b"short", "cannot be read"),
        ("a.png", b"", "neither a folder of images"),
    ],
)
def test_other_files_name_the_cause(name, content, words):
    Path(name).write_bytes(content)
    with pytest.raises(LinkError, match=words):
        Dataset(name)


def test_an_images_split_depends_on_it_alone():
    write("{y}", range(20, 60))
    before = numbers()
    write("{y}", range(20))
    write("c", range(20, 40))
    assert {split: found - set(range(20)) for split, found in numbers().items()} == before
    assert sum(map(len, numbers().values())) == 60
    keys = [Dataset("set", **options).splits["test"].keys for options in ({}, {"size": (3, 3), "peak": 300})]
    assert np.array_equal(*keys)
    assert contents.content_key(np.arange(6).reshape(1, 2, 3)) == 0x634ECEC2E37EF9E  # Stored runs rely on it.


def test_a_held_out_image_is_no_training_image():
    np.savez("set.npz", x_train=X[4:50], y_train=Y[4:50], x_val=X[:4], y_val=Y[:4], x_test=X[48:], y_test=Y[48:])
    assert numbers("set.npz")["test"] == set(range(50, 60))
    assert told("set.npz") == ["set.npz: 2 of the test images are training images too, and are left out."]


def test_a_tiny_set_says_what_it_lacks():
    write("{y}")
    train, test = (sorted(numbers()[split]) for split in ("train", "test"))
    np.savez("few.npz", x=X[train], y=Y[train])
    with pytest.raises(LinkError, match="no image falls to its test split"):
        Dataset("few.npz")
    write("rare", test[:1])
    with pytest.raises(LinkError, match="no image of the class rare falls to its train split"):
        Dataset("set")
    write("rare", train[:1])
    assert "the validation split lacks 1 of the classes, such as rare" in told("set")[0]


def test_a_run_tells_its_classes_and_splits_once():
    heard = []
    linksim.run(TOIB, BRIEF | {"seeds": [0, 1]}, on_event=heard.append)
    text = "digits: 1,076 train, 357 validation, 364 test; classes from 0: 0, 1, 2, 3, 4, 5, 6, 7, 8, 9"
    assert heard.count(events.Note(text)) == 1


class Trap:
    def __reduce__(self):
        return Path("sprung").touch, ()


def as_python_2_wrote(labels, images):
    """The opcodes of the official files."""
    numbers = b"".join(b"(" + b"".join(b"K%c" % label for label in part) + b"e" for part in labels.reshape(10, -1))
    return (
        b"\x80\x02}q\x01(U\x0bbatch_labelq\x02U\x05batchq\x03U\x06labelsq\x04]q\x05" + numbers + b"U\x04dataq\x06"
        b"cnumpy.core.multiarray\n_reconstruct\nq\x07cnumpy\nndarray\nq\x08K\x00\x85U\x01b\x87Rq\t"
        b"(K\x01M\x10'M\x00\x0c\x86cnumpy\ndtype\nq\nU\x02u1K\x00K\x01\x87Rq\x0b"
        b"(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb\x89T"
        + struct.pack("<I", images.size)
        + images.tobytes()
        + b"tbu."
    )


def test_cifar10s_python_version_is_read_without_running_it():
    write_cifar(Path("binary/cifar-10-batches-bin"))
    (folder := Path("data/cifar-10-batches-py")).mkdir(parents=True)
    for number, path in enumerate(sorted(Path("binary/cifar-10-batches-bin").iterdir())):
        records = np.fromfile(path, np.uint8).reshape(10_000, -1)
        images = np.array(records[:, 1:], order="F" if number == 1 else "C")
        batch = {b"labels": records[:, 0].tolist(), b"data": images, b"filenames": Trap()}
        saved = pickle.dumps(batch, 2 + number) if number < 3 else as_python_2_wrote(records[:, 0], images)
        (folder / path.stem).write_bytes(saved)

    def digests(name):
        splits.load.cache_clear()
        return Dataset(name).evaluation_identity()

    expected = digests("binary")
    assert digests("cifar10") == digests(str(folder)) == expected
    with tarfile.open("data/cifar-10-python.tar.gz", "w:gz", compresslevel=1) as archive:
        archive.add(folder, folder.name)
    (folder / "data_batch_1").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(LinkError, match="data_batch_1 is damaged"):
        digests("cifar10")
    shutil.rmtree(folder)
    assert digests("cifar10") == expected
    assert not Path("sprung").exists()


def test_a_validation_image_is_no_test_image():
    given = {"x_train": X[:40], "y_train": Y[:40], "x_test": X[50:], "y_test": Y[50:]}
    np.savez("set.npz", x_val=X[40:53], y_val=Y[40:53], **given)
    assert numbers("set.npz") == {"train": {*range(40)}, "validation": {*range(40, 50)}, "test": {*range(50, 60)}}
    assert told("set.npz") == ["set.npz: 3 of the validation images are test images too, and are left out."]
    np.savez("same.npz", x_val=X[50:], y_val=Y[50:], **given)
    with pytest.raises(LinkError, match="all its validation images are test images too"):
        Dataset("same.npz")


def test_a_lossless_change_of_depth_keeps_an_images_key():
    wide, deep = X.astype(np.uint16), X.astype(np.uint16) * 15 + 7
    for copy in (wide * 257, wide * 256, (X * (4095 / 255)).round(), np.float32(wide * 257 / 65535)):
        assert np.array_equal(contents.content_keys(copy), contents.content_keys(X))
    assert np.array_equal(contents.content_keys(np.float32(deep / 4095)), contents.content_keys(deep))
    assert contents.content_key(wide[0] * 257 + np.eye(5, 6)) != contents.content_key(X[0])


def test_arrays_without_labels_read_as_a_folder_without_classes():
    write(".")
    np.savez("set.npz", x=X)
    scipy.io.savemat("set.mat", {"images": X.transpose(2, 3, 1, 0)})
    assert len({Dataset(name).evaluation_identity() for name in ("set", "set.npz", "set.mat")}) == 1
    assert "have no classes, and this link needs them" in error_of(WSDC, {"dataset": "set.npz"})


def test_grey_arrays_without_labels_need_a_telling_shape():
    np.savez("first.npz", x=(square := X[:, 0, :, :5]))
    scipy.io.savemat("last.mat", {"x": square.transpose(1, 2, 0)})
    assert Dataset("first.npz").evaluation_identity() == Dataset("last.mat").evaluation_identity()
    np.savez("unclear.npz", x=X[:, 0].transpose(1, 2, 0))
    with pytest.raises(LinkError, match="examples could be first or last"):
        Dataset("unclear.npz")


@pytest.mark.parametrize("names", [["ant", "beetle"], [3, 7]])
def test_labels_in_matlab_cells(names):
    scipy.io.savemat("set.mat", {"x": X, "y": np.array(names, object)[Y]})
    np.savez("set.npz", x=X, y=Y)
    assert Dataset("set.mat").class_names == list(map(str, names))
    assert Dataset("set.mat").evaluation_identity() == Dataset("set.npz").evaluation_identity()
