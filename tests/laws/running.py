"""Ways to run a link and to read its wires that take no help from the sweep."""

import copy
import functools
from collections import defaultdict

import torch
from laws.chains import Chain

import linksim
from linksim import Batch, LinkError
from linksim.simulator.evaluation.counters import counter_for
from linksim.simulator.protocol.ports import tensors_in

FRAMES = 300


def line(blocks, after=None, guest=None):
    """The blocks in a row, with `guest` put in after one, and the bit error rate from end to end."""
    row = {}
    for name, spec in copy.deepcopy(blocks).items():
        row |= {name: spec} | ({"guest": guest} if name == after else {})
    connect = [" -> ".join(row), f"source, {list(row)[-1]} -> ber"]
    return {"vars": {"snr_db": 10}, "blocks": row | {"ber": {"type": "bit_error_rate"}}, "connect": connect}


def run(flowgraph, overrides=(), frames=FRAMES, seed=0, **evaluate):
    settings = {"evaluate": {"batch": frames, "stop": {"trials": frames}} | evaluate}
    return linksim.run(flowgraph | settings, overrides, seed=seed, device="cpu")


@functools.cache
def results_of_chain(seed):
    return run(Chain(seed).flowgraph)


def unless_refused(function, *arguments, **named):
    """None for a refusal. A block that crashes has not refused."""
    try:
        return function(*arguments, **named)
    except LinkError as error:
        if "failed with" in str(error):
            raise
        return None


@torch.no_grad()
def wires(link, batch, key=("test", 0, 0), tamper=lambda node, outputs: outputs, nodes=None):
    """Every node's outputs for one batch, each made anew."""
    values = {}
    for node in nodes or link.nodes:
        link.execute([node], batch, values, *key)
        values[node.key] = tamper(node, values[node.key])
    return values


def first_batch(size=FRAMES):
    return Batch(size, "test", trial=0)


def plain_values(link, trials, batch_size):
    """Each metric's values, from a loop that shares and caches nothing and has the sweep's random keys."""
    examples, counters, done = link.examples("test"), {}, 0
    while done < trials:
        sweep_pass, start = divmod(done, examples or trials)
        batch = Batch(min(batch_size, (examples or trials) - start), "test", start, trial=done)
        for key, tally in link.tallies(wires(link, batch, ("test", sweep_pass, start), nodes=link.evaluated)):
            counters.setdefault(key, counter_for(tally, examples)).add(tally, start)
        done += batch.size
    found = defaultdict(list)
    for (metric, _), counter in counters.items():
        found[metric] += [estimate.value for estimate in counter.estimates().values()]
    return dict(found)


def values_by_metric(rows):
    found = defaultdict(list)
    for row in rows:
        found[row.metric].append(row.value)
    return dict(found)


def same_tensors(first, second):
    pairs = zip(tensors_in(first), tensors_in(second), strict=True)
    return all(one.shape == other.shape and torch.allclose(one, other, 0, 0, equal_nan=True) for one, other in pairs)


def margin(row):
    """About five standard errors, so that thousands of rows pass."""
    return 2.5 * max(row.high - row.value, row.value - row.low)
