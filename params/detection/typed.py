"""Turning a protobuf message into the frozen dataclass of the same name.

The dataclass lists the fields that take effect, and its `NO_EFFECT` those that are accepted and change
nothing. Any other field is refused unless it has its default value. The annotations say the rest:

    A | B           one of these messages; other members of the oneof are refused
    A | None        None if the config leaves it out
    Literal[...]    the enum names or strings that we support
    Count, Fraction    a number within bounds
    where: str      the message's own place in the config, for later errors
"""

import dataclasses
import math
import types
import typing
from typing import Annotated, Any, Literal, NoReturn, TypeVar

from estimators.errors import UsageError, did_you_mean
from params.fields import Bounds

T = TypeVar("T")


Count = Annotated[int, Bounds(minimum=1)]
CountOrZero = Annotated[int, Bounds(minimum=0)]
Positive = Annotated[float, Bounds(above=0)]
NonNegative = Annotated[float, Bounds(minimum=0)]
Fraction = Annotated[float, Bounds(minimum=0, maximum=1)]
PositiveFraction = Annotated[float, Bounds(above=0, maximum=1)]


def require(condition: object, problem: str) -> None:
    """For a dataclass's `__post_init__`. The message's place is put in front of `problem`."""
    if not condition:
        raise UsageError(problem)


def convert(cls: type[T], message: Any, where: str) -> T:
    """Returns `message`, found at the dotted path `where`, as a `cls`. It may be a oneof that holds one."""
    return _message(cls, message, where)


def _message(hint: Any, message: Any, where: str) -> Any:
    classes = _classes(hint)
    if message.DESCRIPTOR.name in classes:
        return _dataclass(classes[message.DESCRIPTOR.name], message, where)
    return _choice(hint, message, message.DESCRIPTOR.oneofs[0], where)


def _choice(hint: Any, message: Any, oneof: Any, where: str) -> Any:
    classes = _classes(hint)
    supported = [f.name for f in oneof.fields if f.message_type and f.message_type.name in classes]
    chosen = message.WhichOneof(oneof.name)
    if chosen is None and _is_optional(hint):
        return None
    if chosen is None:
        raise UsageError(f"{where} is missing or empty. It needs {' or '.join(supported)}.")
    if chosen not in supported:
        raise UsageError(f"{where}.{chosen} is not supported. Supported there: {', '.join(supported)}.")
    return _message(hint, getattr(message, chosen), f"{where}.{chosen}")


def _dataclass(cls: Any, message: Any, where: str) -> Any:
    hints = typing.get_type_hints(cls, include_extras=True)
    descriptor = message.DESCRIPTOR
    values = {}
    for name in (field.name for field in dataclasses.fields(cls)):
        if name == "where":
            values[name] = where
        elif name in descriptor.fields_by_name:
            values[name] = _field(hints[name], message, descriptor.fields_by_name[name], f"{where}.{name}")
        else:
            values[name] = _choice(hints[name], message, descriptor.oneofs_by_name[name], where)
    accepted = {*values, *getattr(cls, "NO_EFFECT", ())}
    for field, value in message.ListFields():
        if accepted.isdisjoint((field.name, field.containing_oneof and field.containing_oneof.name)):
            _refuse_unless_default(field, value, where)
    try:
        return cls(**values)
    except UsageError as error:
        raise UsageError(f"{where}: {error}") from None


def _refuse_unless_default(field: Any, value: Any, where: str) -> None:
    if not isinstance(value, int | float | str):
        raise UsageError(f"{where}.{field.name} is not supported. Remove it.")
    if value != field.default_value:
        given, default = (shown(_named(field, item)) for item in (value, field.default_value))
        raise UsageError(f"{where}.{field.name} is {given}, but only {default} is supported. Remove it.")


def _field(hint: Any, message: Any, field: Any, where: str) -> Any:
    value = getattr(message, field.name)
    if typing.get_origin(hint) is tuple:
        item_hint = typing.get_args(hint)[0]
        return tuple(_value(item_hint, field, item, f"{where}[{i}]") for i, item in enumerate(value))
    if _is_optional(hint) and not message.HasField(field.name):
        return None
    return _value(hint, field, value, where)


def _value(hint: Any, field: Any, value: Any, where: str) -> Any:
    if field.message_type:
        return _message(hint, value, where)

    def refuse(advice: str) -> NoReturn:
        raise UsageError(f"{where} is {shown(value)}{advice}")

    value, hint = _named(field, value), _members(hint)[0]
    if isinstance(value, float) and not math.isfinite(value):
        refuse("; it must be a finite number.")
    if typing.get_origin(hint) is Literal and value not in typing.get_args(hint):
        choices = [str(choice) for choice in typing.get_args(hint) if choice != ""]
        hint_text = did_you_mean(str(value), choices, cutoff=0.92)
        refuse(f", which is not supported. Supported: {', '.join(choices)}.{hint_text}")
    if typing.get_origin(hint) is Annotated and (complaint := hint.__metadata__[0].complaint(value)):
        refuse(f"; it must be {complaint}.")
    return value


def _named(field: Any, value: Any) -> Any:
    return field.enum_type.values_by_number[value].name if field.enum_type else value


def shown(value: object) -> str:
    """Returns a value as a config spells it."""
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.7g}" if isinstance(value, float) else repr(value)


def flattened(message: Any, where: str) -> dict[str, Any]:
    """Returns dotted path -> value for the fields of every block that is there, defaults included."""
    flat: dict[str, Any] = {}
    given = {field.name for field, _ in message.ListFields()}
    for field in (f for f in message.DESCRIPTOR.fields if f.name in given or not f.message_type):
        value = getattr(message, field.name)
        is_single = isinstance(value, int | float | str) or hasattr(value, "ListFields")
        for i, item in enumerate([value] if is_single else value):
            path = f"{where}.{field.name}" + ("" if is_single else f"[{i}]")
            if field.message_type:
                flat.update(flattened(item, path) or {path: {}})
            else:
                flat[path] = float(shown(item)) if isinstance(item, float) else _named(field, item)
    return flat


def _members(hint: Any) -> tuple[Any, ...]:
    return typing.get_args(hint) if typing.get_origin(hint) in (types.UnionType, typing.Union) else (hint,)


def _is_optional(hint: Any) -> bool:
    return types.NoneType in _members(hint)


def _classes(hint: Any) -> dict[str, Any]:
    return {member.__name__: member for member in _members(hint)}
