"""Limits on sizes, far above real use, so that a slip of the finger fails at once."""

from typing import Annotated

from pydantic import Field

from linksim.simulator.common.errors import LinkError

MAX_WEIGHTS = 2**28
MAX_VALUES = 2**26
MAX_DATA = 2**34

Length = Annotated[int, Field(ge=1, le=2**24)]
Width = Annotated[int, Field(ge=1, le=2**14)]
Alphabet = Annotated[int, Field(ge=2, le=2**16)]
Weight = Annotated[float, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
Fraction = Annotated[float, Field(ge=0, le=1)]


def limit_weights(count: int) -> None:
    if count > MAX_WEIGHTS:
        raise LinkError(f"this needs {count:,} weights in one layer. The limit is {MAX_WEIGHTS:,}.")


def limit_values(per_example: int) -> None:
    if per_example > MAX_VALUES:
        raise LinkError(f"this would make {per_example:,} values for each example. The limit is {MAX_VALUES:,}.")


def limit_data(values: int) -> None:
    if values > MAX_DATA:
        raise LinkError(f"this data set has {values:,} values, and the limit is {MAX_DATA:,}. Use smaller images.")
