"""Trains and sweeps one checked link, and stores what it made."""

from pathlib import Path

from linksim.simulator import formats
from linksim.simulator.checked_link import CheckedLink
from linksim.simulator.progress import Progress
from linksim.simulator.randomness import isolated
from linksim.simulator.recipe import resolved_flowgraph, training_recipe
from linksim.simulator.results import Results
from linksim.simulator.rows import to_csv
from linksim.simulator.run_folder import RunFolder
from linksim.simulator.sweep import sweep
from linksim.simulator.training import LossRecord, train, training_steps


def run_link(checked: CheckedLink, out: Path | None, progress: Progress, plots: bool = True) -> Results:
    link = checked.link
    folder = RunFolder(out, progress) if out else None
    for name in link.flowgraph.evaluate.sweep:
        if ("vars", name) in link.flowgraph.document.overridden:
            progress.note(f"{name} sets the value for training only. evaluate.sweep.{name} sets the points.")
    with isolated(link.device):
        for node in link.nodes:
            node.block.prepare(progress)
        history = _trained(checked, folder, progress) if training_steps(link) else []
        results = Results(sweep(link, checked.variants, progress), history, link, out)
        if folder:
            files = {formats.RESULTS: to_csv(results.records()).encode()}
            if history:
                files[formats.TRAINING] = to_csv([record._asdict() for record in history]).encode()
            try:
                if plots:
                    from linksim.simulator.run_figures import run_figures

                    files |= run_figures(results, checked)
            finally:  # A figure that fails must not cost the numbers.
                folder.save_results(files, resolved_flowgraph(link), trained=bool(history))
    return results


def _trained(checked: CheckedLink, folder: RunFolder | None, progress: Progress) -> list[LossRecord]:
    if folder is None:
        return train(checked.link, progress)
    recipe = training_recipe(checked.link)
    history = folder.load_training(checked.link, recipe)
    if history is None:
        history = train(checked.link, progress)
        folder.save_training(checked.link, recipe, history)
    return history
