"""A trained WS-DC link on CIFAR-10 at 11 SNRs, with 10 channel draws each and no features cached."""

import os
import tempfile
from unittest import mock

import click
import torch
from engine import through
from timing import DEVICE, seconds

import linksim
from linksim import Batch
from linksim.blocks.networks import pretrained

SETTINGS = {"dataset": "cifar10", "evaluate.sweep.snr_db": 10, "evaluate.stop.trials": 1}


@torch.no_grad()
def plain_pass(link: linksim.Link, batch: int, images: int) -> None:
    backbone = pretrained.load_pretrained(pretrained.SHIPPED, link.device).network
    for start in range(0, images, batch):
        pixels, labels = link["source"](Batch(batch, "test", start, device=link.device))
        features = link["encoder"].head(backbone(pixels)).unflatten(1, link["encoder"].shape)
        link["accuracy"](through(link, features, "vq", "mod", "channel", "demod", "lookup", "decoder"), labels)


def main() -> None:
    with tempfile.TemporaryDirectory() as trained, tempfile.TemporaryDirectory() as cache:
        link = linksim.run("wsdc_16qam_awgn", SETTINGS, out=trained, device=DEVICE).link
        batch = min((25, 50, 100, 250, 500), key=lambda batch: seconds(lambda: plain_pass(link, batch, 500)))
        one = seconds(lambda: plain_pass(link, batch, 10_000))
        pretrained._shared.cache_clear()
        sweep = {"train.from": trained, "evaluate.sweep.snr_db": range(0, 21, 2), "evaluate.stop.trials": 100_000}
        data = str(linksim.simulator.common.folders.data_folder())
        with mock.patch.dict(os.environ, LINKSIM_CACHE=cache, LINKSIM_DATA=data):
            ours = seconds(lambda: linksim.run("wsdc_16qam_awgn", SETTINGS | sweep, device=DEVICE))
    click.echo(f"110 passes over CIFAR-10: linksim {ours:.1f} s, one plain pass {one:.1f} s: {ours / one:.2f} passes")
