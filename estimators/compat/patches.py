"""The register of patches: every change to a module, class or object that is not ours is made here.

`applied()` says what has been patched in this process, and why. Importing this imports no TensorFlow.
"""

import contextlib
import ctypes
import dataclasses
import importlib
import importlib.util
import inspect
import re
import sys
import threading
from collections.abc import Iterator
from types import ModuleType
from typing import Any, Literal

# Who applies a patch: `install()`, `tf1-run`, `shard()` and the TPU check, or `tune()`.
Group = Literal["required", "runner", "replicas", "speed"]

ABSENT: Any = object()

_API_ROOT = re.compile(r"tensorflow(\._api\.v2(?=\.))?(\.compat\.v[12])*")
# In CPython's PyTypeObject, tp_flags follows the object's header and 19 fields of a pointer's size.
_TYPE_FLAGS_OFFSET = object.__basicsize__ + 19 * ctypes.sizeof(ctypes.c_void_p)
_IMMUTABLE_TYPE = 1 << 8
_REMOVED = "Old code uses names that have since been moved or removed."


@dataclasses.dataclass(frozen=True)
class Patch:
    """One entry of the register."""

    target: str  # The dotted name. An instance goes by the name of its class.
    group: Group
    reason: str
    # ABSENT if there was none. An instance's is not kept, because that would keep the instance alive.
    original: Any = dataclasses.field(compare=False, repr=False)


_lock = threading.RLock()
_register: dict[Patch, None] = {}  # An ordered set.
_patched_for_good: dict[tuple[int, str, str], Any] = {}  # Holds each owner, so that its id stays unique.


def applied() -> list[Patch]:
    """Returns the patches made so far in this process, oldest first."""
    with _lock:
        return list(_register)


def replace(
    owner: Any, name: str, value: Any, *, group: Group, reason: str, create: bool = False, again: bool = False
) -> None:
    """Sets an attribute for good. On a module or a class, a second call with the same reason does nothing.

    Patches with different reasons stack, and a later wrapper is the outer one. Pass `again` for a value that
    wraps nothing and that its owner keeps resetting.

    Raises:
        AttributeError: There is nothing to replace, and `create` is false.
    """
    key = (id(owner), name, reason)
    with _lock:
        if key in _patched_for_good and not again:
            return
        original = _current(owner, name, may_be_absent=create)
        _record(owner, name, original, group, reason)
        setattr(owner, name, value)
        if _is_process_wide(owner):
            _patched_for_good[key] = owner


@contextlib.contextmanager
def replaced(owner: Any, name: str, value: Any, *, group: Group, reason: str) -> Iterator[None]:
    """Sets an existing attribute for a block. Blocks may nest. Other threads see the change too."""
    original = _current(owner, name, may_be_absent=False)
    was_own = name in getattr(owner, "__dict__", ())  # A tf.Graph hides its dict.
    setattr(owner, name, value)
    _record(owner, name, original, group, reason)
    try:
        yield
    finally:
        if not was_own:
            delattr(owner, name)  # This uncovers an inherited one.
        if was_own or not hasattr(owner, name):
            setattr(owner, name, original)


def supply(owner: Any, name: str, value: Any, *, group: Group = "required", reason: str = _REMOVED) -> None:
    """Gives `owner` the attribute, unless it still has its own."""
    if not hasattr(owner, name):
        replace(owner, name, value, group=group, reason=reason, create=True)


def add_to_builtin(cls: type, name: str, method: Any, *, group: Group, reason: str) -> None:
    """Gives a method to a class that is written in C, and so refuses `setattr`.

    The class is made mutable for a moment, so that Python itself also updates the slot of a special method.
    """
    flags = ctypes.c_ulong.from_address(id(cls) + _TYPE_FLAGS_OFFSET)
    with _lock:
        if flags.value != cls.__flags__:
            raise RuntimeError(f"{cls.__name__} cannot be patched: this Python has another class layout.")
        _record(cls, name, vars(cls).get(name, ABSENT), group, reason)
        immutable = flags.value & _IMMUTABLE_TYPE
        flags.value ^= immutable
        try:
            setattr(cls, name, method)
        finally:
            flags.value |= immutable


def provide(name: str, module: ModuleType, *, group: Group = "required", reason: str = _REMOVED) -> None:
    """Makes `module` importable as `name`, unless there still is a module of that name."""
    if is_missing(name):
        parent, _, leaf = name.rpartition(".")
        sys.modules[name] = module
        replace(importlib.import_module(parent), leaf, module, group=group, reason=reason, create=True)


def is_missing(name: str) -> bool:
    """Returns whether no module of this name can be imported."""
    return name not in sys.modules and importlib.util.find_spec(name) is None


def api_roots() -> dict[str, Any]:
    """Returns `tensorflow` and each of its `compat.v1` and `compat.v2` modules, by name.

    TensorFlow runs these files once for attribute access and again for `import` statements, so one
    public name is several module objects. A patch has to reach them all.
    """
    for name in ("tensorflow.compat.v1", "tensorflow.compat.v2"):
        importlib.import_module(name)
    return {name: module for name, module in list(sys.modules.items()) if _API_ROOT.fullmatch(name)}


def _current(owner: Any, name: str, may_be_absent: bool) -> Any:
    """Returns an attribute as it is stored: a static method stays one, and a lazy module is not loaded."""
    stored = inspect.getattr_static(owner, name, ABSENT)
    return getattr(owner, name) if stored is ABSENT and not may_be_absent else stored


def _is_process_wide(owner: Any) -> bool:
    return isinstance(owner, ModuleType | type)


def _record(owner: Any, name: str, original: Any, group: Group, reason: str) -> None:
    if isinstance(owner, ModuleType):
        path = owner.__name__
    else:
        cls = owner if isinstance(owner, type) else type(owner)
        path = f"{cls.__module__}.{cls.__qualname__}"
    with _lock:
        _register.setdefault(
            Patch(f"{path}.{name}", group, reason, original if _is_process_wide(owner) else ABSENT)
        )
