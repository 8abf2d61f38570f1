"""`keras.utils.generic_utils`: custom objects, finding objects by name, and small helpers."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from types import ModuleType
from typing import Any

_custom_objects: dict[str, Any] = {}


def get_custom_objects() -> dict[str, Any]:
    return _custom_objects


class CustomObjectScope:
    """Makes the objects of some dicts known by name while a `with` block runs."""

    def __init__(self, *args: Mapping[str, Any]) -> None:
        self.custom_objects = args

    def __enter__(self) -> "CustomObjectScope":
        self.backup = dict(_custom_objects)
        for objects in self.custom_objects:
            _custom_objects.update(objects)
        return self

    def __exit__(self, *error: object) -> None:
        _custom_objects.clear()
        _custom_objects.update(self.backup)


custom_object_scope = CustomObjectScope


def serialize_keras_object(instance: Any) -> Any:
    if instance is None:
        return None
    if hasattr(instance, "get_config"):
        return {"class_name": type(instance).__name__, "config": instance.get_config()}
    if hasattr(instance, "__name__"):
        return instance.__name__
    raise ValueError(f"Cannot save {instance!r}: it has neither a get_config method nor a __name__.")


def deserialize_keras_object(
    identifier: Any,
    module_objects: Mapping[str, Any] | None = None,
    custom_objects: Mapping[str, Any] | None = None,
    printable_module_name: str = "object",
) -> Any:
    """Returns the object of a name, or a new instance for `{"class_name": ..., "config": ...}`."""
    is_config = isinstance(identifier, dict) and {"class_name", "config"} <= identifier.keys()
    if not is_config and not isinstance(identifier, str):
        raise ValueError(f"Could not interpret {identifier!r} as a saved {printable_module_name}.")
    name = identifier["class_name"] if is_config else identifier
    custom = {**_custom_objects, **(custom_objects or {})}
    found = custom.get(name) or (module_objects or {}).get(name)
    if found is None:
        raise ValueError(
            f"Unknown {printable_module_name}: {name}. If it is your own, pass it in custom_objects."
        )
    if not is_config:
        return found
    with CustomObjectScope(custom):
        if not hasattr(found, "from_config"):
            return found(**identifier["config"])
        wants_custom = has_arg(found.from_config, "custom_objects")
        return found.from_config(identifier["config"], **({"custom_objects": custom} if wants_custom else {}))


def has_arg(fn: Callable[..., Any], name: str, accept_all: bool = False) -> bool:
    """Whether `fn` takes the keyword argument; with `accept_all`, its `**kwargs` counts too."""
    parameters = inspect.signature(fn).parameters
    if name in parameters:
        return parameters[name].kind in (
            inspect.Parameter.POSITIONAL_OR_KEYWORD,
            inspect.Parameter.KEYWORD_ONLY,
        )
    return accept_all and any(each.kind is each.VAR_KEYWORD for each in parameters.values())


def to_list(x: Any, allow_tuple: bool = False) -> list[Any]:
    if isinstance(x, list):
        return x
    return list(x) if allow_tuple and isinstance(x, tuple) else [x]


def to_snake_case(name: str) -> str:
    words = re.sub(r"([a-z])([A-Z])", r"\1_\2", re.sub(r"(.)([A-Z][a-z0-9]+)", r"\1_\2", name)).lower()
    return f"private{words}" if words.startswith("_") else words  # A scope cannot start with an underscore.


def unpack_singleton(x: Sequence[Any]) -> Any:
    return x[0] if len(x) == 1 else x


def object_list_uid(object_list: Any) -> str:
    return ", ".join(str(id(each)) for each in to_list(object_list))


def is_all_none(iterable_or_element: Any) -> bool:
    return all(each is None for each in to_list(iterable_or_element, allow_tuple=True))


def slice_arrays(arrays: Any, start: Any = None, stop: int | None = None) -> Any:
    """Takes a range of rows, or the rows that `start` lists, from an array or from each of a list."""
    if isinstance(arrays, list):
        return [None if array is None else slice_arrays(array, start, stop) for array in arrays]
    if arrays is None:
        return [None]
    return arrays[list(start)] if hasattr(start, "__len__") else arrays[start:stop]


def transpose_shape(shape: Any, target_format: str, spatial_axes: Sequence[int]) -> Any:
    """Reorders a list or tuple that is given channels last."""
    if target_format not in ("channels_first", "channels_last"):
        raise ValueError(f"data_format must be 'channels_first' or 'channels_last', not {target_format!r}.")
    if target_format == "channels_last":
        return shape
    return type(shape)([*shape[: spatial_axes[0]], shape[-1], *(shape[axis] for axis in spatial_axes)])


def defined_in(module: ModuleType) -> dict[str, Any]:
    """Returns a module's `__all__`, or else the public functions and classes that it defines."""
    if hasattr(module, "__all__"):
        return {name: getattr(module, name) for name in module.__all__}
    return {
        name: value
        for name, value in vars(module).items()
        if not name.startswith("_")
        and callable(value)
        and getattr(value, "__module__", None) == module.__name__
    }


def lookups(
    namespace: Mapping[str, Any], kind: str, instantiate: bool, default: Any = None
) -> tuple[Any, Any, Any]:
    """Returns a module's `serialize`, `deserialize` and `get`.

    With `instantiate`, a name stands for a class.
    """

    def serialize(instance: Any) -> Any:
        return serialize_keras_object(instance)

    def deserialize(config: Any, custom_objects: Mapping[str, Any] | None = None) -> Any:
        return deserialize_keras_object(config, namespace, custom_objects, kind)

    def get(identifier: Any) -> Any:
        if identifier is None:
            return default
        if isinstance(identifier, str) and instantiate:
            return deserialize({"class_name": identifier, "config": {}})
        return identifier if callable(identifier) else deserialize(identifier)

    for function in (serialize, deserialize, get):
        function.__module__, function.__qualname__ = namespace["__name__"], function.__name__
    return serialize, deserialize, get


class Configured:
    """An object whose constructor's arguments, kept as attributes of the same names, are its config."""

    def get_config(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _arguments_of(type(self))}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Any:
        # tf.keras writes a dtype for each initializer, which the weight's own type replaces.
        return cls(**{name: value for name, value in config.items() if name != "dtype"})


def _arguments_of(cls: type) -> list[str]:
    ours = next(each for each in cls.__mro__ if each.__module__.startswith(__package__))
    return list(inspect.signature(ours).parameters)
