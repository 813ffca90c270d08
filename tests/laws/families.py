"""The built-in block types, sorted into families by their ports and parameters, so that a new one joins unnamed."""

import os

from linksim.simulator.protocol import registry
from linksim.simulator.protocol.signature import parameters_of, ports_of

EFFORT = int(os.environ.get("LINKSIM_FUZZ", 1))

TYPES = {name: kind for name, kind in registry.block_types().items() if registry.is_built_in(kind)}

# For a parameter without a default, by its name.
REQUIRED = {"snr_db": "$snr_db", "probability": 0.1, "order": 4, "size": 4, "symbols": 8, "bits": 48, "shape": [8]}


def parameters(name):
    return parameters_of(TYPES[name]).model_fields


def required(name):
    return {key for key, field in parameters(name).items() if field.is_required()}


def spec_of(name):
    wanted = required(name) | ({"snr_db"} & parameters(name).keys())
    return {"type": name} | {key: REQUIRED[key] for key in sorted(wanted & REQUIRED.keys())}


def turning(given, made):
    """The types that turn one wire of a kind into one wire of a kind."""
    found = []
    for name in sorted(TYPES):
        ports = ports_of(TYPES[name])
        inputs = [port for port in ports.inputs if not port.optional]
        if len(inputs) == 1 and given in inputs[0].kinds and made in ports.outputs[0].kinds:
            found.append(name)
    return found


MODEMS = turning("Index", "Signal")
CODES = [name for name in turning("Bits", "Bits") if {"k", "rate"} <= parameters(name).keys()]
CHANNELS = [name for name in turning("Signal", "Signal") if "ebno_db" in parameters(name)]
IMPAIRMENTS = ["clipping", "frequency_offset", "phase_noise"]
