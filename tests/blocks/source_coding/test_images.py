import io
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import torch
from helpers import error_of
from skimage import data, metrics

import linksim
from linksim import Bits, blocks

CODEC = "codec_ldpc_qam"
FIXED = {"train.steps": 30, "train.vary": None, "evaluate.choose": None}


@pytest.fixture(scope="module")
def photos():
    pixels = np.asarray(PIL.Image.fromarray(data.astronaut()).resize((96, 64)))
    return torch.tensor(pixels).view(2, 32, 3, 32, 3).permute(0, 2, 4, 1, 3).reshape(6, 3, 32, 32) / 255


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(("kind", "options"), [(blocks.JPEG, {}), (blocks.WebP, {"method": 6})])
def test_a_frame_without_headers_gives_the_pixels_of_the_whole_file(kind, options, channels, photos):
    codec, photos = kind(size=300), photos[:, :channels]
    bits = codec(photos)
    settings = np.packbits(bits.values.numpy(), axis=1)[:, 0] ^ codec.scrambler[0]
    assert bits.values.shape == (6, 2400)
    for photo, received, number in zip(photos, blocks.ImageDecoder(codec)(bits).image, settings, strict=True):
        picture, file = (
            PIL.Image.fromarray((photo * 255).round().byte().permute(1, 2, 0).squeeze().numpy()),
            io.BytesIO(),
        )
        picture.save(file, kind.type_name, quality=codec.settings[number - 1].quality, **options)
        expected = np.atleast_3d(np.asarray(PIL.Image.open(file).convert(picture.mode)))
        assert np.array_equal((received * 255).round().permute(1, 2, 0), expected)


@pytest.mark.parametrize("kind", [blocks.JPEG, blocks.WebP])
def test_more_bytes_give_better_images_and_too_few_lose_them(kind, photos):
    decoded = [blocks.ImageDecoder(codec)(codec(photos)) for codec in (kind(size=n) for n in (3, 60, 250, 900))]
    qualities = [blocks.PSNR()(each.image, photos).values.mean() for each in decoded]
    assert qualities == sorted(set(qualities))
    assert [int(each.lost.values.sum()) for each in decoded] == [6, 0, 0, 0]


@pytest.mark.parametrize("kind", [blocks.JPEG, blocks.WebP])
def test_damaged_frames_never_stop_a_run(kind, photos):
    codec = kind(size=200)
    bits = codec(photos.repeat(30, 1, 1, 1)).values
    decoded = blocks.ImageDecoder(codec)(Bits(bits ^ (torch.rand(bits.shape) < 0.02)))
    assert 0 < decoded.lost.values.sum() < 180
    assert (decoded.image[decoded.lost.values] == 128 / 255).all()


def test_a_frame_that_fails_its_crc_is_grey_and_counts():
    results = linksim.run(CODEC, FIXED | {"evaluate.sweep.snr_db": [0, 20]})
    assert [results.value(name, snr_db=0) for name in ("check.failed", "picture.lost")] == [1, 1]
    assert results.value("accuracy", snr_db=0) == pytest.approx(0.1, abs=0.01)
    assert results.value("accuracy", snr_db=20) > 0.8
    assert {row.trials for row in results.rows} == {364}
    assert 500 < results.value("channel_uses", snr_db=0) <= 512


def test_modulation_and_rate_are_chosen_on_validation_data():
    choice = {"by": "psnr", "among": {"order": [4, 64], "rate": ["1/3", "2/3"]}}
    settings = FIXED | {"uses": 128, "evaluate.choose": choice, "evaluate.sweep.snr_db": [1, 20]}
    results = linksim.run(CODEC, settings, out="out")
    chosen = [(each["snr_db"], each["order"], each["rate"]) for each in results.chosen if each["is chosen"]]
    assert chosen == [(1, 4, "1/3"), (20, 64, "2/3")]
    validation = linksim.run(CODEC, settings | {"evaluate.split": "validation"}).value("psnr", snr_db=20)
    assert results.chosen[-1]["on validation"] == validation != results.value("psnr", snr_db=20)
    assert Path("out/chosen.csv").read_text().count("\n") == 9


def test_training_can_vary_a_block_that_others_are_tied_to(monkeypatch):
    sizes, forward = set(), blocks.ImageDecoder.forward

    def noting(self, bits: Bits) -> blocks.source_coding.image_codecs.Decoded:
        sizes.update([self.of.size] * self.training)
        return forward(self, bits)

    monkeypatch.setattr(blocks.ImageDecoder, "forward", noting)
    linksim.run(CODEC, FIXED | {"train.vary": {"order": [4, 64]}, "rate": "1/2", "evaluate.sweep.snr_db": [20]})
    assert sizes == {62, 126, 190}  # The middle one is that of vars, in the check.


def test_capacity_sets_the_uses():
    assert [blocks.AtCapacity(snr_db).length_after(1000) for snr_db in (0, 10)] == [1000, 290]


def test_too_few_uses_are_refused():
    assert "even one byte takes" in error_of(CODEC, {"uses": 4})


def test_psnr_and_ssim_equal_scikit_images(photos):
    noisy = (photos + 0.1 * torch.randn_like(photos)).clamp(0, 1)
    options = {"data_range": 1, "channel_axis": 0, "gaussian_weights": True, "use_sample_covariance": False}
    pairs = list(zip(photos.numpy(), noisy.numpy(), strict=True))
    similarity = [metrics.structural_similarity(*pair, **options) for pair in pairs]
    assert blocks.SSIM()(noisy, photos).values.tolist() == pytest.approx(similarity, abs=1e-4)
    peak = [metrics.peak_signal_noise_ratio(*pair, data_range=1) for pair in pairs]
    assert blocks.PSNR()(noisy, photos).values.tolist() == pytest.approx(peak, abs=1e-4)


def test_deepjscc_learns_and_draws_its_images():
    results = linksim.run("deepjscc", {"train.steps": 250, "evaluate.stop.trials": 1}, out="out")
    assert results.value("psnr", snr_db=20) > results.value("psnr", snr_db=0) + 0.5 > 12
    assert PIL.Image.open("out/psnr-images.png").height > 300


@pytest.mark.parametrize("kind", [blocks.JPEG, blocks.WebP])
@pytest.mark.parametrize("size", [470, 480, 5000])
def test_a_large_flat_image_arrives_however_full_the_frame(kind, size):
    codec, image = kind(size=size), torch.full((1, 3, 512, 512), 0.8)
    assert (blocks.ImageDecoder(codec)(codec(image)).image - image).abs().max() < 0.02
