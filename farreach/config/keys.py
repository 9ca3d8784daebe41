"""Dotted keys: lists those that a dataclass declares, and validates values against them."""

import dataclasses
import difflib
import typing
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from farreach.core.errors import InputError

_RULES = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


def flatten(document: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    """Nested mappings as dotted keys. A list is one value."""
    flat: dict[str, Any] = {}
    for name, value in document.items():
        key = f"{prefix}{name}"
        found = flatten(value, f"{key}.") if isinstance(value, Mapping) else {key: value}
        if twice := flat.keys() & found.keys():
            raise InputError(f"The key {min(twice)} is given twice. Remove one.")
        flat |= found
    return flat


def nest(flat: Mapping[str, Any]) -> dict[str, Any]:
    document: dict[str, Any] = {}
    for key, value in flat.items():
        *sections, name = key.split(".")
        section = document
        for part in sections:
            if not isinstance(section.get(part), dict):  # a later layer's keys replace a value
                section[part] = {}
            section = section[part]
        section[name] = value
    return document


def within(key: str, sections: Iterable[str]) -> bool:
    """Whether the key is one of these, or lies under one."""
    return any(f"{key}.".startswith(f"{section}.") for section in sections)


def declared(section: Any, prefix: str = "") -> Iterator[tuple[str, dataclasses.Field[Any]]]:
    """Every documented key of a dataclass, those inside the items of a list included."""
    if not dataclasses.is_dataclass(section):
        for argument in typing.get_args(section):
            yield from declared(argument, prefix)
        return
    hints = typing.get_type_hints(section)
    for field in dataclasses.fields(section):
        if "description" in field.metadata:
            yield prefix + field.name, field
        yield from declared(hints[field.name], f"{prefix}{field.name}.")


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    choices = sorted(known)
    # `updates` is nearer to `budget.updates` than its spelling says.
    nearest = [choice for choice in choices if choice.endswith(f".{name}")]
    nearest += difflib.get_close_matches(str(name)[:100].lower(), choices, n=1, cutoff=0)
    return InputError(f"Unknown {kind} {name!r}. The nearest known one is {nearest[0]!r}.")


def as_declared(key: str, value: Any, field: dataclasses.Field[Any]) -> Any:
    """Mends pydantic's reading of numbers: it takes `yes` for 1, but not `1e6` for a whole one."""
    if not {int, float} & {field.type, *typing.get_args(field.type)}:
        return value
    if isinstance(value, bool):
        raise InputError(f"{key}: should be a number, not {value}.")
    if isinstance(value, str) and "e" in value.lower():
        with suppress(ValueError):
            return float(value)
    return value


def validate(section: Any, values: Mapping[str, Any], prefix: str = "") -> Any:
    """An instance of the dataclass `section`, or an `InputError` that names the key."""
    try:
        # Inside a list, since pydantic takes no settings for a bare dataclass.
        return TypeAdapter(list[section], config=_RULES).validate_python([values])[0]
    except ValidationError as error:
        problem, *others = error.errors()
    if others and others[0]["type"] == "literal_error" and problem["loc"][-1] == "int":
        either = f"should be a whole number or {others[0]['ctx']['expected']}"
        problem["loc"], problem["msg"] = problem["loc"][:-1], either
    key = (prefix + ".".join(map(str, problem["loc"][1:]))).rstrip(".")
    if problem["type"] == "unexpected_keyword_argument":
        raise unknown("key", key, dict(declared(section, prefix)))
    if problem["type"] == "value_error":
        raise InputError(f"{key or 'Config'}: {problem['ctx']['error']}.")
    value = problem["input"]
    given = "" if isinstance(value, Mapping) or "redis_url" in key else f", not {value!r}"
    if problem["type"] == "tuple_type":
        raise InputError(f"{key}: should be a list in brackets, as in [A,B]{given}.")
    raise InputError(f"{key}: {problem['msg'].replace('Input should', 'should')}{given}.")
