"""Validating settings with pydantic, with errors as one line that names the setting."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

Schema = TypeVar("Schema", bound=BaseModel)

_PLAINER = {
    "Input should": "must",
    "greater than or equal to": "at least",
    "less than or equal to": "at most",
    "a valid integer": "a whole number",
    "a valid boolean": "true or false",
    "a valid ": "a ",
}


def validated(schema: type[Schema], values: Any, name: str = "the settings") -> Schema:
    """`values` as a `schema`, or a ValueError for the first thing wrong. `name` stands for all of them."""
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        raise ValueError(_describe(error.errors()[0], schema, name)) from error


def _describe(problem: Mapping[str, Any], schema: Any, name: str) -> str:
    path, kind = [str(key) for key in problem["loc"]], problem["type"]
    if kind in ("extra_forbidden", "invalid_key"):
        for key in path[:-1]:
            schema, name = schema.model_fields[key].annotation, f"`{key}`"
        return f"{name} has no setting {path[-1]!r:.80}; it takes {', '.join(schema.model_fields)}"
    if kind == "value_error":
        return ": ".join([*path, str(problem["ctx"]["error"])])
    rule = "must be a mapping of names to values" if kind in ("model_type", "dict_type") else problem["msg"]
    for wording, plainer in _PLAINER.items():
        rule = rule.replace(wording, plainer)
    return f"{'.'.join(path) or name} {rule}, not {problem['input']!r:.80}"
