"""The functions of `Lambda` layers, which Keras saves as the bytecode of the Python that ran it."""

import base64
import marshal
import sys
import types
from typing import Any

from estimators.compat.keras_legacy.saved_functions import old_marshal
from estimators.compat.keras_legacy.saved_functions.old_bytecode import WAY_OUT, OldFunction

__all__ = ["OldFunction", "func_dump", "func_load"]

# Follows the code, where `marshal` ignores it. Another Python's bytecode could crash the process.
_MARK = b"\0saved by Python "
_THIS_PYTHON = "{}.{}".format(*sys.version_info).encode()


def func_dump(func: Any) -> tuple[str, Any, Any]:
    """Returns a function's code as text, its defaults, and the values of its closure."""
    func = getattr(func, "old_function", func)
    is_old = isinstance(func, OldFunction)
    data = func.saved if is_old else marshal.dumps(func.__code__) + _MARK + _THIS_PYTHON
    closure = tuple(cell.cell_contents for cell in func.__closure__) if func.__closure__ else None
    return base64.encodebytes(data).decode(), func.__defaults__, closure


def func_load(code: Any, defaults: Any = None, closure: Any = None, globs: Any = None) -> Any:
    if isinstance(code, list | tuple):
        code, defaults, closure = code
    data = (
        base64.decodebytes(code.encode())
        if code.isascii() and "\0" not in code
        else code.encode("raw_unicode_escape")
    )
    cells = tuple(
        each if isinstance(each, types.CellType) else types.CellType(each) for each in closure or ()
    )
    defaults = tuple(defaults) if defaults else None
    # Under this name, an import in the function means what it means in the user's program.
    scope = {**(globs or {}), "__name__": "__main__"}
    if old_code := old_marshal.read(data):
        return OldFunction(old_code, scope, defaults, cells, data)
    _, mark, version = data.rpartition(_MARK)
    try:
        loaded = None if mark and version != _THIS_PYTHON else marshal.loads(data)
    except (EOFError, SystemError, TypeError, ValueError):
        loaded = None
    if not isinstance(loaded, types.CodeType):
        raise ValueError(f"A Lambda layer was saved by a Python other than 3.6, 3.7 or this one. {WAY_OUT}")
    return types.FunctionType(loaded, scope, loaded.co_name, defaults, cells)
