"""The `ports`, `train`, `evaluate` and `run` sections of a flowgraph, and keys that any block may have."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from linksim.simulator.common.validation import Model

Count = Annotated[int, Field(ge=1, le=10**15)]
BatchSize = Annotated[int, Field(ge=1, le=2**24)]


class PortList(Model):
    inputs: list[str] = Field(default_factory=list)
    outputs: list[str] = Field(default_factory=list)


class Sharing(Model):
    shared_weights: bool | None = None


class Training(Model):
    steps: Annotated[int, Field(ge=1, le=10**8)] | None = None
    epochs: Annotated[float, Field(gt=0, le=10**5)] | None = None
    batch: BatchSize = 128
    lr: Annotated[float, Field(gt=0)] = 1e-3
    filter_lr: Annotated[float, Field(gt=0)] | None = None
    schedule: Literal["linear", "constant"] = "linear"
    weight_decay: Annotated[float, Field(ge=0)] = 0.0
    draws: Annotated[int, Field(ge=1, le=1000)] = 1
    vary: dict[str, Any] = Field(default_factory=dict)
    source: str | None = Field(default=None, alias="from")

    @model_validator(mode="after")
    def _one_length(self) -> Self:
        if (self.steps is None) == (self.epochs is None) and not self.source:
            raise ValueError("give either steps or epochs")
        return self


class Stop(Model):
    errors: Count | None = None
    trials: Count | None = None
    metric: str | None = None


class Choice(Model):
    among: Annotated[dict[str, Any], Field(min_length=1)]
    by: str
    best: Literal["highest", "lowest"] | None = None


class Evaluation(Model):
    sweep: dict[str, Any] = Field(default_factory=dict)
    batch: BatchSize | None = None
    split: Literal["test", "validation"] = "test"
    stop: Stop = Stop()
    choose: Choice | None = None


class Span(Model):
    start: float = Field(alias="from")
    to: float
    step: float | None = None


class RunRecord(Model):
    """What a resolved flowgraph records of the run that wrote it. Only the seed affects a new run."""

    format: int = 1
    seed: Annotated[int, Field(ge=0)] = 0
    device: str | None = None
    threads: int | None = None
    versions: dict[str, str] = Field(default_factory=dict)
    files: list[str] = Field(default_factory=list)
    checksums: dict[str, str] = Field(default_factory=dict)
