"""Times linksim beside its peers on the same work, checks that their results agree, and prints the ratios.

    pip install '.[benchmark]' && python benchmarks/run.py [PART]...

GNU Radio takes part if the system's Python has it. cifar_sweep needs CIFAR-10.
"""

import importlib
import platform

import click
import torch
from timing import DEVICE

PARTS = ["uncoded", "soft_bits", "ldpc", "other_links", "cifar_sweep", "engine", "club", "commands"]


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
def main(parts: tuple[str, ...]) -> None:
    where = torch.cuda.get_device_name() if DEVICE == "cuda" else torch.backends.cpu.get_cpu_capability()
    click.echo(f"{platform.machine()}, {where}, {torch.get_num_threads()} threads, torch {torch.__version__}")
    for part in parts or PARTS:
        importlib.import_module(part).main()


if __name__ == "__main__":
    main()
