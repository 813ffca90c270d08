"""The block reference, in Markdown, from the blocks' own code."""

import inspect
import textwrap

from linksim.simulator.language import strict_yaml
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.registry import all_block_types, block_type
from linksim.simulator.protocol.signature import Port, parameters_of, ports_of, run_time_parameters


def overview() -> str:
    """A line for each block type."""
    types = all_block_types()
    width = max(map(len, types))
    return "\n".join(f"{name:{width}}  {_help(types[name]).splitlines()[0]}" for name in sorted(types))


def page(name: str) -> str:
    block_class = block_type(name)
    ports, fields = ports_of(block_class), parameters_of(block_class).model_fields
    defaults = {key: field.default for key, field in fields.items() if isinstance(field.default, int | float | str)}
    facts = {
        "Inputs": _ports(ports.inputs),
        "Outputs": _ports(ports.outputs),
        "Required": ", ".join(f"`{key}`" for key, field in fields.items() if field.is_required()),
        "Defaults": f"`{strict_yaml.dump(defaults).strip()}`" if defaults else "",
        "Run-time": ", ".join(f"`{key}`" for key in fields if key in run_time_parameters(block_class)),
        "Python": f"`{block_class.__name__}`",
    }
    listed = " ".join(f"{title}: {text}." for title, text in facts.items() if text)
    text = _help(block_class)
    # A parameter that several blocks have takes its help from its annotation.
    shared = [
        textwrap.fill(f"- `{key}`: {field.description}", 116, subsequent_indent="  ")
        for key, field in fields.items()
        if field.description and f"- `{key}`:" not in text
    ]
    text = "\n".join([text, *([""] if shared and "\n- `" not in text else []), *shared])
    return f"## {name}\n\n{text}\n\n{listed}"


def _help(block_class: type[Block]) -> str:
    return inspect.cleandoc(block_class.__doc__ or "(no description)").rstrip()


def _ports(ports: tuple[Port, ...]) -> str:
    return ", ".join(
        f"`{port.name}` ({port.kind}{', one per user' if port.per_user else ''}{', optional' * port.optional})"
        for port in ports
    )
