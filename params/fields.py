"""Settings as frozen dataclasses: declaring a field, and building one from a plain mapping."""

import dataclasses
import functools
import math
import numbers
import os
import reprlib
import types
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from estimators.errors import UsageError, did_you_mean

T = TypeVar("T")

_ADDED_BY_TPU_ESTIMATOR = ("batch_size", "context", "use_tpu")
_RESUME_RULES = (None, "fixed", "always", "in_training", "in_eval")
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
class Bounds:
    """The range of a number. `above` excludes its value; the other two include theirs."""

    minimum: float = -math.inf
    maximum: float = math.inf
    above: float = -math.inf

    def complaint(self, value: float) -> str | None:
        """Returns what `value` would have to be, or None if it is in range."""
        if value < self.minimum:
            return f"at least {self.minimum:,.15g}"
        if value <= self.above:
            return f"above {self.above:,.15g}"
        return f"at most {self.maximum:,.15g}" if value > self.maximum else None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Rules(Bounds):
    """What `setting` records about a field.

    Attributes:
        help: Its entry in `--help`. It has to make sense without its neighbours.
        choices: The values that a string may have, in any case of letters.
        aliases: Other names for the flag and the key.
        is_path: Whether `~` is expanded.
        is_flag: False for a key that only a `model_fn`'s params or a file may have.
        modes: The modes in which it takes effect; empty for all. In any other it is refused.
        only_warns: Outside `modes`, log a warning in place of the refusal.
        needed_in: The modes that cannot run without it.
        unless: Given all the settings, tells whether those modes can do without it after all.
        resume: When the checkpoint's value is the default: `always`, `in_training` or `in_eval`.
            `fixed` is `always`, and refuses another value.
        affects_metrics: Whether a change makes an evaluated checkpoint count as new.
        sharded_in: For a batch size, the modes in which a TPU's cores split it.
        variant: In a program with several networks, the only one that reads it.
    """

    help: str
    choices: Sequence[str] = ()
    aliases: Sequence[str] = ()
    is_path: bool = False
    is_flag: bool = True
    modes: Sequence[str] = ()
    only_warns: bool = False
    needed_in: Sequence[str] = ()
    unless: Callable[[Any], object] = lambda settings: False
    resume: str | None = None
    affects_metrics: bool = False
    sharded_in: Sequence[str] = ()
    variant: str | None = None

    def __post_init__(self) -> None:
        if self.resume not in _RESUME_RULES:
            raise ValueError(f"resume is {self.resume!r}; it must be one of {_RESUME_RULES}.")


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
    return dataclasses.field(default=default, metadata={"rules": Rules(help=help, **rules)})


def like(cls: type, name: str, *, kw_only: bool = False, **changes: Any) -> Any:
    """Declares a field as `cls` declares `name`, but for `changes` to its `default` or its `Rules`.

    A field that joins a released class is `kw_only`, so that the others keep their positions.
    """
    field = fields_of(cls)[name]
    default = changes.pop("default", field.default)
    rules = dataclasses.replace(field.rules, **changes)
    return dataclasses.field(default=default, kw_only=kw_only, metadata={"rules": rules})


def fields_of(cls: type) -> dict[str, Field]:
    """Returns the fields of a dataclass of `setting`s, by name."""
    return _cached_fields_of(cls)


@functools.cache
def _cached_fields_of(cls: type) -> dict[str, Field]:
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


def field_named(cls: type, name: str) -> Field | None:
    """Returns the field that has this name or alias."""
    fields = fields_of(cls).values()
    return next((field for field in fields if name in (field.name, *field.rules.aliases)), None)


def from_params(cls: type[T], params: Mapping[str, Any] | None) -> T:
    """Builds settings from a `model_fn`'s params. Missing keys get defaults; unknown keys are refused."""
    known = fields_of(cls)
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


def converted(kind: type, raw: Any, name: str) -> Any:
    """Returns `raw` as a bool, int, float or str, as a flag's value is converted. `name` is for the error."""
    try:
        return _as_kind(kind, raw)
    except (ArithmeticError, KeyError, TypeError, ValueError):
        raise _refusal(name, raw, _KIND_NAMES[kind]) from None


def _convert_one(field: Field, raw: Any) -> Any:
    value, rules = converted(field.kind, raw, field.name), field.rules
    if rules.choices:
        matches = [choice for choice in rules.choices if choice.lower() == value.strip().lower()]
        if not matches:
            raise _refusal(field.name, raw, f"one of {', '.join(rules.choices)}")
        return matches[0]
    if field.kind in (int, float) and (wanted := rules.complaint(value)):
        raise _refusal(field.name, raw, wanted)
    return os.path.expanduser(value) if rules.is_path else value


def _refusal(name: str, raw: Any, wanted: str) -> UsageError:
    return UsageError(
        f"{name} is {raw if isinstance(raw, float) else reprlib.repr(raw)}; it must be {wanted}."
    )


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
