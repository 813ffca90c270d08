"""A working link for every built-in block: a written one, or one that is made from the block's ports."""

import copy
import functools
import typing

from laws.families import TYPES, required, spec_of
from laws.running import line
from laws.written_links import LINKS

import linksim
from linksim.simulator.language.loading import load_document
from linksim.simulator.protocol.signature import alternatives, ports_of

STOP = {"batch": 100, "stop": {"trials": 130}}

# A link with a wire of each digital kind: each block, with the kind that it gives.
HOST = {
    "source": ({"type": "random_bits", "bits": 48}, "Bits"),
    "code": ({"type": "repetition"}, "Bits"),
    "pack": ({"type": "bits_to_index", "size": 4}, "Index"),
    "mod": ({"type": "qam", "order": 4}, "Signal"),
    "channel": ({"type": "rayleigh", "snr_db": "$snr_db"}, "Signal"),
    "demod": ({"type": "soft_demodulator", "of": "mod"}, "LLR"),
    "decoder": ({"type": "channel_decoder", "of": "code"}, "Bits"),
}


def _placements(name):
    """The host with the block as a meter, in place of one of its blocks, or on one of its wires."""
    ports, spec, host = ports_of(TYPES[name]), spec_of(name), {key: spec for key, (spec, _) in HOST.items()}
    if "of" in required(name):
        wanted = alternatives(typing.get_type_hints(TYPES[name].__init__)["of"])
        spec["of"] = next((key for key in host if issubclass(TYPES[host[key]["type"]], wanted)), None)
    inputs = [port for port in ports.inputs if not port.optional]
    fitting = [[key for key, (_, kind) in HOST.items() if kind in port.kinds or port.generic] for port in inputs]
    if not all(fitting):
        return
    if "Tally" in ports.outputs[0].kinds:
        ends = [keys[-1 if number else 0] for number, keys in enumerate(fitting)]  # What was sent, then received.
        flowgraph = line(host)
        flowgraph["blocks"]["guest"] = spec
        flowgraph["connect"].append(f"{', '.join(ends)} -> guest")
        yield flowgraph
        return
    for before in fitting[0] if fitting else ():
        yield line(host, after=before, guest=spec)
    for key in host:
        yield line(host | {key: spec})


def hosted(name):
    refusals = []
    for flowgraph in _placements(name):
        try:
            linksim.check(flowgraph)
        except linksim.LinkError as error:
            refusals.append(str(error))
        else:
            return flowgraph
    raise AssertionError("\n".join([f"{name} is in no link. Add one to written_links.py.", *refusals]))


def _recorded():
    """A link that hears its own recording."""
    flowgraph = line({key: spec for key, (spec, _) in HOST.items()}) | {"evaluate": STOP}
    linksim.run(flowgraph, ["blocks.air={type: sigmf_sink}", "rewire=[mod -> air]"], out="recorded", device="cpu")
    flowgraph["blocks"]["channel"] = {"type": "sigmf_source", "path": "recorded/air", "sent": "recorded/air"}
    return flowgraph | {"vars": {}}


def types_in(flowgraph):
    return {spec["type"] for spec in flowgraph["blocks"].values() if spec}


_WRITTEN = {name: load_document(*link).data for name, link in LINKS.items()}
_UNWRITTEN = sorted(TYPES.keys() - set().union(*map(types_in, _WRITTEN.values())))
NAMES = [*_WRITTEN, *_UNWRITTEN]


def flowgraph_of(name):
    """It has one point, and no sweep."""
    if name in _WRITTEN:
        return copy.deepcopy(_WRITTEN[name]) | {"evaluate": STOP}
    return _recorded() if name == "sigmf_source" else hosted(name) | {"evaluate": STOP}


@functools.cache
def results_of(name):
    return linksim.run(flowgraph_of(name), device="cpu")
