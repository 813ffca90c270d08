"""A stored training is never scored on images that it trained on, nor on other classes."""

import shutil
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from helpers import ROOT, WSDC
from sklearn.datasets import load_digits

import linksim
from linksim import LinkError, events
from linksim.blocks.data.datasets import Example

DIGITS = load_digits(n_class=3)
PIXELS = (DIGITS.images * 15).astype(np.uint8)
STORED = ROOT / "tests" / "stored"
# With these, 0.2.0 wrote the folders 0.2.0_own_*, after write_digits("mine", range(90)).
TINY = {
    "dataset": "mine",
    "symbols": 2,
    "dim": 2,
    "encoder.backbone": "mlp",
    "encoder.hidden": 8,
    "decoder.hidden": 8,
    "train.steps": 20,
    "train.batch": 16,
    "train.lr": 0.03,
    "evaluate.sweep.snr_db": [30],
    "evaluate.stop.trials": 1,
}
pytestmark = pytest.mark.usefixtures("steps")


def write_digits(root, numbers, names="012", edit=lambda pixels: pixels):
    for number in numbers:
        (folder := Path(root, names[DIGITS.target[number]])).mkdir(parents=True, exist_ok=True)
        PIL.Image.fromarray(edit(PIXELS[number])).save(folder / f"{number:03}.png")


def again(folder, **options):
    return linksim.run(f"{folder}/resolved.yaml", {"train.from": folder} | options, device="cpu")


def images_in(results, split):
    return {image.numpy().tobytes() for image in results.link["source"].splits[split].images}


@pytest.fixture
def trained():
    write_digits("mine", range(100, 190))
    return linksim.run(WSDC, TINY, out="run", device="cpu")


def test_a_set_may_grow(trained):
    write_digits("mine", range(30))
    later = again("run")
    assert images_in(later, "test") > images_in(trained, "test")
    assert images_in(later, "test").isdisjoint(images_in(trained, "train"))


def test_other_images_of_the_same_classes_may_test_it(trained):
    write_digits("other", range(200, 320))
    shutil.rmtree("mine")
    assert images_in(again("run", dataset="other"), "test") <= {image.tobytes() for image in PIXELS[200:320]}


def test_training_images_in_a_test_split_are_refused(trained):
    write_digits("other/train", range(200, 290))
    write_digits("other/test", range(100, 130))
    seen = len(images_in(trained, "train") & {image.tobytes() for image in PIXELS[100:130]})
    with pytest.raises(LinkError, match=f"source: the data has changed: {seen} of the test images of other were"):
        again("run", dataset="other")
    with pytest.raises(LinkError, match="were training images"):
        again("run", **{"source.split_by": "position"})


@pytest.mark.parametrize("folder", ["mine", "copies"])
def test_edited_copies_of_the_images_are_refused(trained, folder):
    write_digits(folder, range(100, 190), edit=lambda pixels: pixels + 1)
    with pytest.raises(LinkError, match="could be edited copies"):
        again("run", dataset=folder)


def test_training_images_saved_with_16_bits_are_recognised(trained):
    for split, numbers in (("train", range(200, 290)), ("test", range(100, 130))):
        write_digits(f"deep/{split}", numbers, edit=lambda pixels: pixels.astype(np.uint16) * 257)
    with pytest.raises(LinkError, match="test images of deep were training images"):
        again("run", dataset="deep")


def test_possible_copies_get_a_caution(trained):
    write_digits("copies", range(100, 191), edit=lambda pixels: pixels + 1)
    write_digits("mine", range(30))
    for folder, expected in (("copies", 1), ("mine", 0)):
        heard = []
        linksim.run("run/resolved.yaml", {"train.from": "run", "dataset": folder}, on_event=heard.append)
        assert sum("recompressed copies" in each.text for each in heard if isinstance(each, events.Caution)) == expected


@pytest.mark.parametrize("form", ["folder", "empty train", "arrays"])
def test_a_lone_test_split_is_tested_whole(trained, form):
    write_digits("outside/test", range(200, 224))
    if form == "empty train":
        Path("outside/train").mkdir()
    np.savez("outside.npz", x_test=PIXELS[200:224], y_test=DIGITS.target[200:224])
    results = again("run", dataset="outside.npz" if form == "arrays" else "outside")
    write_digits("full/test", range(200, 224))
    write_digits("full/train", range(300, 390))
    assert results.row("accuracy").trials == 24
    if form != "arrays":  # Their order, and so their noise, is another.
        assert results.value("accuracy") == again("run", dataset="full").value("accuracy")


def test_nothing_learns_from_a_lone_test_split(trained):
    write_digits("outside/test", range(200, 224))
    with pytest.raises(LinkError, match="outside has no train split"):
        linksim.check(WSDC, TINY | {"dataset": "outside"})
    choice = {"evaluate.sweep": {}, "evaluate.choose": {"by": "accuracy", "among": {"snr_db": [0, 30]}}}
    with pytest.raises(LinkError, match="outside has no validation split"):
        again("run", dataset="outside", **choice)
    write_digits("outside/val", range(224, 240))
    assert again("run", dataset="outside", **choice).row("accuracy").trials == 24
    write_digits("seen/test", range(100, 130))
    with pytest.raises(LinkError, match="were training images"):
        again("run", dataset="seen")


def test_nothing_calibrates_on_a_lone_test_split():
    class Centred(linksim.Block, type="centred_on_validation"):
        def needs_calibration(self):
            return True

        def calibrate(self, batches):
            seen.extend(image.numpy() for (images,) in batches for image in images)

        def forward(self, image: linksim.Image) -> linksim.Image:
            return image

    seen = []
    write_digits("outside/test", range(24))
    blocks = "source: {type: dataset, name: outside}, psnr: {type: psnr}"
    Path("plain.yaml").write_text(f"blocks: {{{blocks}}}\nconnect: ['source.image, source.image -> psnr']")
    assert linksim.run("plain.yaml").row("psnr").trials == 24
    Path("centred.yaml").write_text(
        f"blocks: {{{blocks}, centre: {{type: centred_on_validation}}}}\n"
        "connect: ['source.image -> centre', 'centre, source.image -> psnr']"
    )
    with pytest.raises(LinkError, match="outside has no validation split"):
        linksim.run("centred.yaml")
    assert not any(np.allclose(image * 255, pixels) for image in seen for pixels in PIXELS[:24])


def test_a_colour_image_in_a_grey_set_is_named(trained):
    PIL.Image.fromarray(np.dstack(PIXELS[:3])).save("mine/0/rgb.png")
    with pytest.raises(LinkError, match=r"inputs of another shape.*most are grey, but not 0/rgb\.png"):
        again("run")


def test_other_classes_are_refused(trained):
    Path("mine/0").rename("mine/zero")
    with pytest.raises(LinkError, match="learned the classes 0, 1, 2, and mine has 1, 2, zero"):
        again("run")


def test_a_named_set_is_guarded_too():
    linksim.run(WSDC, TINY | {"dataset": "digits", "source.classes": [0, 1] * 5}, out="run")
    with pytest.raises(LinkError, match="learned the classes"):
        again("run", **{"source.classes": [1, 0] * 5})
    digits = load_digits()
    np.savez("same.npz", x=(digits.images * (255 / 16)).round()[::-1], y=digits.target[::-1])
    with pytest.raises(LinkError, match="were training images"):
        again("run", dataset="same.npz")


def test_a_link_that_read_no_labels_takes_any_classes():
    write_digits("mine", range(90))
    write_digits("other", range(200, 320), "abc")
    linksim.run("deepjscc", {"dataset": "mine", "train.steps": 1, "evaluate.stop.trials": 1}, out="run")
    assert again("run", dataset="other").link["source"].class_names == ["a", "b", "c"]


def test_a_rerun_with_given_splits_replaces_nothing():
    for split, start in (("train", 0), ("val", 30), ("test", 60)):
        write_digits(f"mine/{split}", range(start, start + 30))
    for _ in range(2):
        linksim.run(WSDC, TINY, out="run")
    assert not Path("run/previous").exists()


@pytest.fixture
def old():
    write_digits("mine", range(90))
    shutil.copytree(STORED / "0.2.0_own_finished", "old")
    by_class = [np.flatnonzero(DIGITS.target[:90] == label) for label in range(3)]
    return {PIXELS[number].tobytes() for numbers in by_class for number in numbers[::5]}


def test_a_run_by_0_2_0_keeps_its_split(old, steps):
    stored = linksim.load_results("old").value("accuracy")
    for results in (again("old"), linksim.run(WSDC, TINY, out="old", device="cpu"), again("old")):
        assert images_in(results, "test") == old
        assert results.value("accuracy") == pytest.approx(stored)
    assert not steps
    assert images_in(linksim.run(WSDC, TINY | {"train.steps": 1}, out="old"), "test") != old


def test_a_half_finished_run_by_0_2_0_keeps_its_split(old, steps):
    shutil.copytree(STORED / "0.2.0_own_half", "half")
    for _ in range(2):
        assert images_in(linksim.run(WSDC, TINY, out="half", device="cpu"), "test") == old
    assert steps[1:] == list(range(10, 20))


def test_a_run_by_0_2_0_says_that_its_data_has_changed(old, steps):
    write_digits("other", range(200, 320))
    assert again("old", dataset="other").link["source"].name == "other"
    write_digits("mine", range(90, 93))
    with pytest.raises(LinkError, match="the data has changed: mine no longer reads as it did"):
        again("old")
    heard = []
    linksim.run(WSDC, TINY, out="old", on_event=heard.append)
    assert events.Note("The training that old holds is not used: the data of source has changed.") in heard
    assert len(steps) == 20


def test_an_exported_backbone_is_not_tested_on_its_training_images(old, cli):
    assert cli("export", "old", "encoder", "mine.safetensors").exit_code == 0
    settings = TINY | {"encoder.backbone": "pretrained", "encoder.weights": "mine.safetensors"}
    with pytest.raises(LinkError, match=r"were training images.*source.split_by=position"):
        linksim.check(WSDC, settings)
    linksim.check(WSDC, settings | {"source.split_by": "position"})


def test_a_users_source_with_other_content_is_refused():
    class Stored(linksim.Source, type="stored_examples"):
        def __init__(self) -> None:
            super().__init__()
            self.source = linksim.blocks.Dataset("mine")

        def forward(self, batch: linksim.Batch) -> Example:
            return self.source(batch)

        def examples(self, split):
            return self.source.examples(split)

    write_digits("mine", range(90))
    own = {key: value for key, value in TINY.items() if key not in ("dataset", "decoder.hidden")} | {
        "source": {"type": "stored_examples"}
    }
    linksim.run(WSDC, own | {"decoder": {"type": "classifier", "classes": 3}}, out="run")
    again("run")
    write_digits("mine", range(90, 93))
    with pytest.raises(LinkError, match="its data has changed"):
        again("run")
