"""Checks parameters with pydantic, and words its findings for the author of a flowgraph."""

import re
import typing
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import pydantic
from pydantic_core import ErrorDetails

from linksim.simulator.common.errors import LinkError, Mistake, Place, suggest

KeyPath = tuple[str | int, ...]


class Model(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(
        extra="forbid", allow_inf_nan=False, arbitrary_types_allowed=True, protected_namespaces=()
    )

    @pydantic.field_validator("*", mode="wrap")
    @classmethod
    def _refuse_booleans_as_numbers(cls, value: Any, convert: Callable[[Any], Any]) -> Any:
        result = convert(value)
        pairs = zip(value, result, strict=True) if type(value) is type(result) is list else [(value, result)]
        if any(isinstance(given, bool) and not isinstance(taken, bool) for given, taken in pairs):
            raise ValueError("Input should be a number")
        return result


ModelT = TypeVar("ModelT", bound=Model)


def validate(model: type[ModelT], data: Mapping[str, Any], describe: Callable[[KeyPath], Place]) -> ModelT:
    """Build the model, or raise every mistake. `describe` names a value, with its place if it has one."""
    try:
        return model.model_validate(data)
    except pydantic.ValidationError as error:
        messages: dict[KeyPath, Mistake] = {}
        for finding in error.errors():
            path = _path_in(data, finding)
            messages.setdefault(path, _message(model, finding, path, describe))
        raise LinkError(*messages.values()) from None


def _path_in(data: Any, finding: ErrorDetails) -> KeyPath:
    """pydantic's location without the names that it gives to the members of a union."""
    path: KeyPath = ()
    for key in finding["loc"]:
        if (isinstance(data, Mapping) and key in data) or (isinstance(data, list) and key in range(len(data))):
            path, data = (*path, key), data[key]  # type: ignore[index]
    return path


def _message(model: type[Model], finding: ErrorDetails, path: KeyPath, describe: Callable[[KeyPath], Place]) -> Mistake:
    if finding["type"] == "missing":
        lacking = finding["loc"][-1]
        return describe(path).that(f"needs {'more values' if isinstance(lacking, int) else lacking}.")
    if finding["type"] == "extra_forbidden":
        for key in path[:-1]:
            annotation = model.model_fields[str(key)].annotation
            model = (typing.get_args(annotation) or [annotation])[0]  # type: ignore[assignment]
        known = [field.alias or name for name, field in model.model_fields.items()]
        return describe(path).that(f"is not a known key. {suggest(path[-1], known)}")
    given = finding["input"]
    cause = finding["msg"].removeprefix("Value error, ").replace("Input should", "should").rstrip(".")
    cause = re.sub(r", (unable to parse|got a number).*| or instance of \w+", "", cause)
    if finding["type"] == "value_error" and isinstance(given, Mapping):
        return describe(path).cause(f"{cause}.")
    decimal_comma = isinstance(given, str) and re.fullmatch(r"[-+]?\d+,\d+(e[-+]?\d+)?", given)
    hint = " Write decimals with a point." if decimal_comma else ""
    return describe(path).that(f"{cause[0].lower()}{cause[1:]}, not {given!r:.80}.{hint}")
