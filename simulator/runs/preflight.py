"""All the checks that need no run, as a row of small passes."""

from dataclasses import dataclass
from pathlib import Path

import torch

from linksim.simulator.common.errors import Problems
from linksim.simulator.common.user_files import noting_paths
from linksim.simulator.evaluation.choosing import check_choice
from linksim.simulator.evaluation.points import check_stop_rule
from linksim.simulator.graph.builder import build_link
from linksim.simulator.graph.executor import Executor
from linksim.simulator.graph.layout import lay_out
from linksim.simulator.graph.link import Link
from linksim.simulator.graph.plan import check_training_variables, sweep_variants
from linksim.simulator.graph.probe import check_batch_sizes, check_repeatability, probe
from linksim.simulator.graph.variants import Variant
from linksim.simulator.language.flowgraph import Flowgraph
from linksim.simulator.numerics.generators import isolated
from linksim.simulator.storage.warm_start import load_stored_training
from linksim.simulator.training.gradient_check import check_gradients
from linksim.simulator.training.trainer import training_steps


@dataclass
class CheckedLink:
    link: Link
    variants: list[Variant]
    paths: dict[str, Path]  # The user's files that it read.
    run_name: str


def build_and_check(flowgraph: Flowgraph, seed: int, device: torch.device, run_name: str = "") -> CheckedLink:
    """`run_name` is the folder that this run has within a study."""
    with isolated(device), noting_paths() as paths:
        link = build_link(flowgraph, lay_out(flowgraph, flowgraph.vars), Executor(seed, device), {})
        probe(link, link.nodes)
        check_repeatability(link)
        checks = [check_stop_rule, check_choice, check_batch_sizes]
        if not flowgraph.trained_in:
            checks = [check_gradients, training_steps, check_training_variables, *checks]  # type: ignore[list-item]
        problems = Problems()
        for check in checks:
            with problems.noting():
                check(link)
        with problems.noting():
            variants = sweep_variants(link)
        problems.raise_if_any()
        if flowgraph.trained_in:
            load_stored_training(link, run_name)
    return CheckedLink(link, variants, paths, run_name)
