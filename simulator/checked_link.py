"""All the checks that need no run, as a row of small passes."""

from dataclasses import dataclass

import torch

from linksim.simulator.errors import LinkError, Problems
from linksim.simulator.flowgraph import Flowgraph
from linksim.simulator.gradient_check import check_gradients
from linksim.simulator.link import Link
from linksim.simulator.probe import check_batch_sizes, probe
from linksim.simulator.randomness import isolated
from linksim.simulator.sweep import check_stop_rule
from linksim.simulator.tallies import Rate
from linksim.simulator.training import training_steps
from linksim.simulator.variants import Variant, check_training_variables, sweep_variants


@dataclass
class CheckedLink:
    link: Link
    variants: list[Variant]

    def error_rates(self) -> set[str]:
        """The names of the metrics that are rates of errors."""
        tallies = [each for node in self.link.metrics for each in node.outputs_of("Tally", self.link.sample)]
        return {name for name, tally in tallies if isinstance(tally, Rate) and not tally.successes}


def build_and_check(flowgraph: Flowgraph, seed: int, device: torch.device) -> CheckedLink:
    with isolated(device):
        link = Link(flowgraph, seed, device)
        probe(link, link.nodes)
        problems = Problems()
        for check in (check_gradients, training_steps, check_training_variables, check_stop_rule, check_batch_sizes):
            with problems.noting():
                check(link)
        with problems.noting():
            variants = sweep_variants(link)
        problems.raise_if_any()
    return CheckedLink(link, variants)


def choose_device(name: str) -> torch.device:
    if name not in ("auto", "cpu", "cuda"):
        raise LinkError(f"device: {name!r} is not one of auto, cpu and cuda.")
    if name != "cpu" and torch.cuda.is_available():
        return torch.device("cuda", torch.cuda.current_device())
    if name == "cuda":
        raise LinkError(f"device cuda: torch {torch.__version__} finds no CUDA device here. Use --device cpu.")
    return torch.device("cpu")
