"""Pixels keep their depth and their orientation."""

import struct
import zlib
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
import tifffile

from linksim import Batch, LinkError, events
from linksim.blocks import Dataset
from linksim.blocks.data.image_files import read_image
from linksim.simulator.common.events import Events

SHARES = np.random.default_rng(0).random((40, 5, 6, 3))


def write_png(path, pixels):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    head = struct.pack(">IIBBxxx", *pixels.shape[1::-1], 16, {1: 0, 2: 4, 3: 2}[pixels.shape[2]])
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels))
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + head) + chunk(b"IDAT" + rows) + chunk(b"IEND"))


def write_pnm(path, pixels, peak=65535):
    path.write_bytes(b"P%d 6 5 %d\n" % (5 if pixels.shape[2] == 1 else 6, peak) + pixels.astype(">u2").tobytes())


WRITERS = {
    "png": write_png,
    "pnm": write_pnm,
    "tif": lambda path, pixels: tifffile.imwrite(path, pixels.squeeze()),
    "tiff": lambda path, pixels: tifffile.imwrite(path, pixels.squeeze(), compression="zlib", byteorder=">"),
}


def write_set(suffix, peak, channels, write=None):
    pixels = (SHARES[..., :channels] * peak).round().astype(np.uint16)
    Path("set").mkdir()
    for number, image in enumerate(pixels):
        (write or WRITERS[suffix])(Path(f"set/{number}.{suffix}"), image)
    return np.sort(pixels.ravel()) / peak


def values(source):
    batches = [source.eval()(Batch(source.examples(split), split)).image.ravel() for split in source.splits]
    return np.sort(np.concatenate(batches))


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("peak", [1023, 4095, 65535])
def test_deep_images_keep_every_level(suffix, channels, peak):
    expected = write_set(suffix, peak, channels)
    if peak < 65535:
        with pytest.raises(LinkError, match=f"source.peak={peak}"):
            Dataset("set")
    np.testing.assert_allclose(values(Dataset("set", peak=peak if peak < 65535 else None)), expected, atol=3e-7)


@pytest.mark.parametrize("channels", [1, 3])
def test_a_peak_in_the_header_is_enough(channels):
    expected = write_set("pnm", 1023, channels, lambda path, pixels: write_pnm(path, pixels, 1023))
    np.testing.assert_allclose(values(Dataset("set")), expected, atol=1e-5)


@pytest.mark.parametrize(("peak", "kind"), [(16, float), (16, np.uint8), (100, int), (1023, np.uint16), (0.01, float)])
def test_arrays_of_an_unclear_range_need_their_peak(peak, kind):
    np.savez("set.npz", x=(pixels := (SHARES * peak).astype(kind)), y=np.arange(40) % 2)
    with pytest.raises(LinkError, match="leaves open what white is"):
        Dataset("set.npz")
    with pytest.raises(LinkError, match="above the peak"):
        Dataset("set.npz", peak=peak / 2)
    np.testing.assert_allclose(values(Dataset("set.npz", peak=peak)), np.sort(pixels.ravel()) / peak, atol=3e-7)


def test_what_would_be_cut_is_refused():
    write_png(Path("alpha.png"), np.ones((5, 6, 2)))
    with pytest.raises(LinkError, match="more than 8 bits"):
        read_image(Path("alpha.png"))
    tifffile.imwrite("stack.tif", np.zeros((7, 5, 6), np.uint8))
    with pytest.raises(LinkError, match="several frames"):
        read_image(Path("stack.tif"))


@pytest.mark.parametrize("suffix", ["jpg", "tif", "webp", "avif", "jp2"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_images_are_turned_upright(suffix, orientation):
    (exif := PIL.Image.Exif())[0x0112] = orientation
    PIL.Image.fromarray((SHARES[0] * 255).astype(np.uint8)).save(path := Path(f"a.{suffix}"), exif=exif)
    with PIL.Image.open(path) as file:
        assert np.array_equal(read_image(path).transpose(1, 2, 0), PIL.ImageOps.exif_transpose(file))


TURNED_WITH_A_BAD_TAG = b"II*\0" + struct.pack("<IH" + "HHI4s" * 2 + "I", 8, 2, 274, 3, 1, b"\6", 282, 2, 3, b"no", 0)


@pytest.mark.parametrize(("exif", "shape"), [(b"not exif", (1, 5, 6)), (TURNED_WITH_A_BAD_TAG, (1, 6, 5))])
def test_broken_exif_stops_nothing(exif, shape):
    PIL.Image.new("L", (6, 5)).save("a.png", exif=b"Exif\0\0" + exif)
    assert read_image(Path("a.png")).shape == shape


def levels(white, kind=np.uint16):
    return (SHARES[..., :1] * white).round().astype(kind)


@pytest.fixture(params=["folder", "arrays"])
def store(request):
    def save(**splits):
        if request.param == "arrays":
            labels = {f"y_{split}": np.arange(len(images)) % 2 for split, images in splits.items()}
            np.savez("set.npz", **{f"x_{split}": images for split, images in splits.items()}, **labels)
            return "set.npz"
        for split, images in splits.items():
            Path("set", split).mkdir(parents=True)
            for number, image in enumerate(images):
                PIL.Image.fromarray(image[..., 0]).save(f"set/{split}/{number}.png")
        return "set"

    return save


def told(source):
    heard = []
    source.prepare(Events([heard.append]))
    return " ".join(event.text for event in heard if isinstance(event, events.Note | events.Caution))


@pytest.mark.parametrize("hit", [0, slice(None)], ids=["one image", "all images"])
def test_hot_pixels_do_not_decide_what_white_is(store, hit):
    (pixels := levels(4095))[hit, 0, 0] = 65535
    with pytest.raises(LinkError, match=r"all but a few.*source\.peak=4095"):
        Dataset(name := store(train=pixels))
    source = Dataset(name, peak=4095)
    np.testing.assert_allclose(values(source), np.sort(pixels.ravel()).clip(0, 4095) / 4095, atol=3e-7)
    assert "white is 4095" in (text := told(source))
    assert "which are clipped" in text


@pytest.mark.parametrize(("train", "test"), [(65535, 4095), (65535, 16383), (1023, 4095)])
def test_splits_of_different_depths_are_refused(store, train, test):
    with pytest.raises(LinkError, match="as if it had fewer bits"):
        Dataset(store(train=levels(train)[:30], test=levels(test)[30:]))


def test_a_deeper_peak_leaves_bytes_alone(store):
    source = Dataset(store(train=(pixels := levels(255, np.uint8))), peak=4095)
    np.testing.assert_allclose(values(source), np.sort(pixels.ravel()) / 255, atol=3e-7)
    assert "white is 255" in told(source)


def test_bytes_beside_a_deeper_split_end_at_255(store):
    source = Dataset(store(train=levels(4095)[:30], test=levels(255, np.uint8)[30:]), peak=4095)
    assert np.array_equal(np.sort(source.splits["test"].images.ravel()), np.sort(levels(255)[30:].ravel()))


@pytest.mark.parametrize(("pixels", "peak"), [(SHARES[..., :1], 4095), (levels(4095), 2**20)])
def test_a_peak_of_another_scale_is_refused(pixels, peak):
    np.savez("set.npz", x=pixels, y=np.arange(40) % 2)
    with pytest.raises(LinkError, match="does not reach the peak"):
        Dataset("set.npz", peak=peak)


def test_dark_files_of_16_bits_are_not_taken_for_bytes():
    write_set("png", 240, 1)
    with pytest.raises(LinkError, match="peak=65535 for 16 bits"):
        Dataset("set")
