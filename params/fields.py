"""Settings as frozen dataclasses: declaring a field, and building one from a plain mapping."""

import dataclasses
import functools
import math
import numbers
import os
import reprlib
import types
import typing
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

from estimators.errors import UsageError, did_you_mean

T = TypeVar("T")

_ADDED_BY_TPU_ESTIMATOR = ("batch_size", "context", "use_tpu")
_BOOLEANS = {
    "true": True,
    "yes": True,
    "on": True,
    "1": True,
    "false": False,
    "no": False,
    "off": False,
    "0": False,
}
_KIND_NAMES = {
    bool: "true or false",
    int: "a whole number",
    float: "a finite number",
    str: "text, in quotes if it looks like a number",
}


@dataclasses.dataclass(frozen=True)
class Rules:
    """What `setting` records about a field."""

    help: str
    choices: Sequence[str] = ()
    minimum: float | None = None
    above: float | None = None
    maximum: float | None = None
    aliases: Sequence[str] = ()
    is_path: bool = False
    is_flag: bool = True


@dataclasses.dataclass(frozen=True)
class Field:
    name: str
    default: Any
    kind: type  # bool, int, float or str.
    is_optional: bool
    is_tuple: bool
    rules: Rules


def setting(default: Any, help: str, **rules: Any) -> Any:
    """Declares a dataclass field. The keywords are those of `Rules`."""
    return dataclasses.field(default=default, metadata={"rules": Rules(help, **rules)})


@functools.cache
def fields_of(cls: type) -> dict[str, Field]:
    hints = typing.get_type_hints(cls)
    fields = {}
    for declared in dataclasses.fields(cls):
        hint = hints[declared.name]
        is_optional = isinstance(hint, types.UnionType)
        hint = typing.get_args(hint)[0] if is_optional else hint
        is_tuple = typing.get_origin(hint) is tuple
        kind = typing.get_args(hint)[0] if is_tuple else hint
        rules = declared.metadata["rules"]
        fields[declared.name] = Field(declared.name, declared.default, kind, is_optional, is_tuple, rules)
    return fields


def from_params(cls: type[T], params: Mapping[str, Any] | None) -> T:
    """Builds settings from a `model_fn`'s params. Missing keys get defaults; unknown keys are refused."""
    known = fields_of(typing.cast(type, cls))
    ours = {
        key: value
        for key, value in (params or {}).items()
        if key in known or key not in _ADDED_BY_TPU_ESTIMATOR
    }
    return cls(**checked(cls, ours))


def checked(cls: type, given: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the given values under their fields' own names, converted to their types."""
    fields = {name: field for field in fields_of(cls).values() for name in (field.name, *field.rules.aliases)}
    values: dict[str, Any] = {}
    for key, raw in given.items():
        if key not in fields:
            raise UsageError(f"There is no setting {reprlib.repr(key)}.{did_you_mean(str(key), fields)}")
        field = fields[key]
        value = _convert(field, raw)
        if values.setdefault(field.name, value) != value:
            raise UsageError(f"{field.name} is given twice, under two names. Give it once.")
    return values


def _convert(field: Field, raw: Any) -> Any:
    if raw is None and field.is_optional:
        return None
    if not field.is_tuple:
        return _convert_one(field, raw)
    items = raw if isinstance(raw, Iterable) and not isinstance(raw, str | Mapping) else [raw]
    return tuple(_convert_one(field, item) for item in items)


def _convert_one(field: Field, raw: Any) -> Any:
    def refuse(wanted: str) -> typing.NoReturn:
        raise UsageError(
            f"{field.name} is {raw if isinstance(raw, float) else reprlib.repr(raw)}; it must be {wanted}."
        )

    try:
        value = _as_kind(field.kind, raw)
    except (ArithmeticError, KeyError, TypeError, ValueError):
        refuse(_KIND_NAMES[field.kind])
    rules = field.rules
    if rules.choices:
        matches = [choice for choice in rules.choices if choice.lower() == value.strip().lower()]
        return matches[0] if matches else refuse(f"one of {', '.join(rules.choices)}")
    if rules.minimum is not None and value < rules.minimum:
        refuse(f"at least {rules.minimum}")
    if rules.above is not None and value <= rules.above:
        refuse(f"above {rules.above}")
    if rules.maximum is not None and value > rules.maximum:
        refuse(f"at most {rules.maximum}")
    return os.path.expanduser(value) if rules.is_path else value


def _as_kind(kind: type, raw: Any) -> Any:
    if kind is bool:
        return _BOOLEANS[str(raw).strip().lower()]
    if isinstance(raw, bool) or not isinstance(raw, str | numbers.Real | os.PathLike):
        raise TypeError
    if kind is str and isinstance(raw, float):  # YAML has made 1.1 of 1.10.
        raise TypeError
    if kind is str:
        return os.fspath(raw) if isinstance(raw, os.PathLike) else str(raw)
    number = float(typing.cast(float, raw))
    if not math.isfinite(number) or (kind is int and not number.is_integer()):
        raise ValueError
    return kind(raw if isinstance(raw, numbers.Real) else number)
