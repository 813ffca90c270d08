"""`repeat`: the names and wires that unroll a hierarchical block into rounds."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field

from linksim.simulator.common.errors import Mistake, Place, Problems, suggest
from linksim.simulator.common.validation import KeyPath, Model, validate
from linksim.simulator.language.settings import PortList

MAX_ROUNDS = 64

Joint = Literal["unfinished", "latest"]  # The engine's blocks between rounds.


class Repeat(Model):
    rounds: Annotated[int, Field(ge=1, le=MAX_ROUNDS)]
    carry: dict[str, str] = Field(default_factory=dict)
    until: str | None = None
    shared_weights: bool = True


def read_repeat(given: Any, ports: PortList, describe: Callable[[KeyPath], Place]) -> Repeat:
    repeat = validate(Repeat, given if isinstance(given, dict) else {"rounds": given}, describe)
    named: list[tuple[KeyPath, str | None, str, list[str]]] = [(("until",), repeat.until, "output", ports.outputs)]
    for into, out_of in repeat.carry.items():
        named += [(("carry", into), into, "input", ports.inputs), (("carry", into), out_of, "output", ports.outputs)]
    problems = Problems()
    for path, port, role, known in named:
        if port is not None and port not in known:
            problems.add(describe(path).cause(f"the subgraph has no {role} {port}. {suggest(port, known)}"))
    problems.raise_if_any()
    return repeat


@dataclass(frozen=True)
class Rounds:
    """A use with `repeat`. Each round is a use of its own, and the whole keeps the subgraph's ports."""

    use: str
    ports: PortList
    repeat: Repeat
    place: Place
    until_place: Place

    @property
    def names(self) -> list[str]:
        return [f"{self.use}_{number}" for number in range(1, self.repeat.rounds + 1)]

    def joints(self) -> dict[str, Joint]:
        later = self.names[1:] if self.repeat.until else []
        sides: dict[Joint, list[str]] = {"unfinished": self.ports.inputs, "latest": self.ports.outputs}
        return {f"{name}_{port}_{joint}": joint for name in later for joint in sides for port in sides[joint]}

    def lines(self) -> Iterator[str]:
        """For `connect`. As inside any use, USE_PORT stands for a port of the whole."""
        names, carry, until = self.names, self.repeat.carry, self.repeat.until
        for port in self.ports.inputs:
            yield f"{self.use}_{port} -> {names[0]}.{port}"
            for previous, name in itertools.pairwise(names):
                value = f"{previous}.{carry[port]}" if port in carry else f"{self.use}_{port}"
                if until:
                    yield f"{value}, {previous}.{until} -> {name}_{port}_unfinished"
                    value = f"{name}_{port}_unfinished"
                yield f"{value} -> {name}.{port}"
        for port in self.ports.outputs:
            value = f"{names[0 if until else -1]}.{port}"
            for name in names[1:] if until else ():
                yield f"{name}.{port}, {value} -> {name}_{port}_latest"
                value = f"{name}_{port}_latest"
            yield f"{value} -> {self.use}_{port}"

    def spare_outputs(self) -> Iterator[tuple[str, str]]:
        """Each round and output that may feed nothing through no fault of the user's."""
        for name in self.names:
            for port in self.ports.outputs:
                if name != self.names[-1] or port in (self.repeat.until, *self.repeat.carry.values()):
                    yield name, port


def without_echoes(mistakes: Iterable[Mistake]) -> list[Mistake]:
    """A mistake in a subgraph comes back in every round. Keep the first."""
    first: dict[Mistake, Mistake] = {}
    for mistake in mistakes:
        first.setdefault(mistake._replace(text=re.sub(r"_\d+(?=[_.])", "", mistake.text), block=None), mistake)
    return list(first.values())
