"""Image folders and arrays as people have them."""

from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import torch
from helpers import BRIEF, WSDC

import linksim
from linksim import LinkError, blocks

LABELS = np.arange(30) % 3
IMAGES = np.random.default_rng(0).integers(0, 80, (30, 3, 6, 8), np.uint8) + (80 * LABELS[:, None, None, None]).astype(
    np.uint8
)
NAMES = np.array(["Äffchen", "cat", "dog"])


def contents(name, **options):
    splits = blocks.Dataset(str(name), **options).splits
    return [(each.images.tolist(), each.labels.tolist()) for each in splits.values()]


def saved(**arrays):
    np.savez(name := f"{len(list(Path().iterdir()))}.npz", **arrays)
    return name


def write_folder(root="my images"):
    for number, (image, label) in enumerate(zip(IMAGES, LABELS, strict=True)):
        Path(root, NAMES[label]).mkdir(parents=True, exist_ok=True)
        PIL.Image.fromarray(image.transpose(1, 2, 0)).save(Path(root, NAMES[label], f"{number:02}.png"))
    return Path(root)


@pytest.mark.parametrize(
    ("images", "labels"),
    [
        (IMAGES.transpose(0, 2, 3, 1), LABELS),
        (IMAGES / 255, LABELS + 1),
        (IMAGES.astype(np.float32), LABELS.astype(float)[:, None]),
        (IMAGES.astype(np.int64), np.array(["ant", "bee", "cat"])[LABELS]),
        (np.asfortranarray(IMAGES), np.array([b"ant", b"bee", b"cat"])[LABELS]),
        (IMAGES.astype(">u2"), np.eye(3)[LABELS]),
    ],
)
def test_arrays_in_any_usual_form_give_the_same_data(images, labels):
    assert contents(saved(X=images, y=labels)) == contents(saved(images=IMAGES, labels=LABELS))


def test_given_splits_are_kept():
    data = blocks.Dataset(saved(x_train=IMAGES[4:], y_train=LABELS[4:], x_test=IMAGES[:4], y_test=LABELS[:4]))
    assert data.examples("train") + data.examples("validation") == 26
    assert np.array_equal(data.splits["test"].images, IMAGES[:4])


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"x": IMAGES[..., :3], "y": LABELS}, "channels could be first or last"),
        ({"x": IMAGES / 128 - 1, "y": LABELS}, "its pixels run from -1"),
        ({"x": IMAGES * np.nan, "y": LABELS}, "finite"),
        ({"x": IMAGES, "y": LABELS[1:]}, "29 labels, but images of shape"),
        ({"x": IMAGES, "y": LABELS + 0.5}, "neither whole numbers nor text"),
        ({"x": IMAGES, "y": LABELS.astype(object)}, "never unpickled"),
        ({"x": IMAGES, "y": LABELS * 0}, "1 classes"),
        ({"arr_0": IMAGES, "arr_1": LABELS}, "Name the arrays"),
        ({"x": IMAGES, "y": LABELS, "x_test": IMAGES, "y_test": LABELS + 1}, "training never sees"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_ambiguous_arrays_name_the_cause(arrays, words):
    with pytest.raises(LinkError, match=words):
        blocks.Dataset(saved(**arrays))


def test_a_truncated_array_file_is_named():
    path = Path(saved(x=IMAGES, y=LABELS))
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(LinkError, match=r"0\.npz: it cannot be read"):
        blocks.Dataset(str(path))


def test_stray_files_and_other_forms_of_an_image_change_nothing():
    root = write_folder()
    clean = contents(root)
    for stray in (".DS_Store", "cat/.DS_Store", "cat/._01.png", "dog/Thumbs.db", "README.txt"):
        (root / stray).write_bytes(b"\0\1")
    (root / ".ipynb_checkpoints").mkdir()
    (root / "cat/01.png").rename(root / "cat/01.PNG")
    PIL.Image.open(root / "dog/02.png").convert("RGBA").save(root / "dog/02.png")
    turned, exif = PIL.Image.open(root / "dog/05.png").rotate(90, expand=True), PIL.Image.Exif()
    exif[0x0112] = 6
    turned.save(root / "dog/05.png", exif=exif)
    assert contents(root) == clean


def test_grey_deep_and_transparent_images_among_coloured_ones():
    root = write_folder()
    PIL.Image.new("L", (8, 6), 100).save(root / "cat/01.png")
    PIL.Image.fromarray(np.full((6, 8), 100 * 257, np.uint16)).save(root / "dog/02.png")
    PIL.Image.new("RGBA", (8, 6), (9, 9, 9, 0)).save(root / "Äffchen/00.png")
    images = torch.cat([examples.images for examples in blocks.Dataset(str(root), peak=65535).splits.values()])
    assert sorted(int(image.max()) for image in images if len(image.unique()) == 1) == [100, 100, 255]


def test_mixed_sizes_need_a_size():
    root = write_folder()
    PIL.Image.new("RGB", (50, 70)).save(root / "cat/big.jpg")
    with pytest.raises(LinkError, match=r"big\.jpg is 70 x 50.*Give a size"):
        blocks.Dataset(str(root))
    assert blocks.Dataset(str(root), size=(4, 5))(2).image.shape == (2, 3, 4, 5)


@pytest.mark.parametrize("keep", [0, 30, 120])
def test_a_corrupt_image_is_named(keep):
    path = write_folder() / "cat/01.png"
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(LinkError, match=r"01\.png cannot be read"):
        blocks.Dataset("my images")


def test_a_link_trains_on_a_folder_and_anew_when_an_image_changes():
    settings = BRIEF | {"dataset": str(root := write_folder()), "train.steps": 40, "evaluate.sweep.snr_db": [30]}
    first = linksim.run(WSDC, settings, out="out")
    assert first.value("accuracy") == 1
    PIL.Image.new("RGB", (8, 6)).save(root / "cat/04.png")
    second = linksim.run(WSDC, settings, out="out")
    assert not torch.equal(first.link["vq"].codebook, second.link["vq"].codebook)
