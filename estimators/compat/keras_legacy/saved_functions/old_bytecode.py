"""An interpreter for the bytecode of Python 3.6 and 3.7, without `with`, `try` and generators.

It runs only while a graph is built, so its speed does not matter.
"""

import builtins
import inspect
import operator
import types
from collections.abc import Callable
from typing import Any

from estimators.compat.keras_legacy.saved_functions.old_marshal import Code

WAY_OUT = "Build the model with its source code, and read the same file with load_weights."

_UNARY: dict[int, Any] = {
    10: operator.pos,
    11: operator.neg,
    12: operator.not_,
    15: operator.invert,
    68: iter,
}
_BINARY = {
    **{16: "matmul", 19: "pow", 20: "mul", 22: "mod", 23: "add", 24: "sub", 25: "getitem", 26: "floordiv"},
    **{27: "truediv", 62: "lshift", 63: "rshift", 64: "and_", 65: "xor", 66: "or_"},
    **{
        17: "imatmul",
        28: "ifloordiv",
        29: "itruediv",
        55: "iadd",
        56: "isub",
        57: "imul",
        59: "imod",
        67: "ipow",
    },
}
_COMPARISONS = (
    *(operator.lt, operator.le, operator.eq, operator.ne, operator.gt, operator.ge),
    *(lambda x, y: x in y, lambda x, y: x not in y, operator.is_, operator.is_not),
)
_COLLECTIONS: dict[int, Callable[[list[Any]], Any]] = {
    **{102: tuple, 103: list, 104: set, 133: lambda parts: slice(*parts)},
    149: lambda parts: [item for part in parts for item in part],
    **dict.fromkeys((152, 158), lambda parts: tuple(item for part in parts for item in part)),
    **dict.fromkeys((150, 151), lambda parts: {key: part[key] for part in parts for key in part}),
}
_SHUFFLES = {1: (1, ()), 2: (2, (1, 0)), 3: (3, (2, 0, 1)), 4: (1, (0, 0)), 5: (2, (0, 1, 0, 1)), 9: (0, ())}
_RETURN, _EXTENDED_ARG = 83, 144
_METHODS = {
    **{
        60: "store_item",
        80: "break_loop",
        87: "end_loop",
        92: "unpack",
        93: "next_item",
        100: "load_constant",
    },
    **{105: "build_dict", 106: "load_attribute", 107: "compare", 108: "import_name", 109: "import_from"},
    **{110: "skip", 111: "short_and", 112: "short_or", 113: "jump", 114: "jump_unless", 115: "jump_if"},
    **{116: "load_global", 120: "start_loop", 124: "load_local", 125: "store_local", 130: "raise_error"},
    **{131: "call", 132: "make_function", 135: "load_cell", 136: "read_cell", 137: "write_cell"},
    **{141: "call_with_names", 142: "call_unpacking", 145: "append", 156: "build_named_dict"},
    **{160: "load_attribute", 161: "call"},  # A bound method serves for 3.7's pair of function and object.
}
_KNOWN = {*_UNARY, *_BINARY, *_COLLECTIONS, *_SHUFFLES, *_METHODS, _RETURN, _EXTENDED_ARG}


class OldFunction:
    """Can be called like the function that was saved."""

    def __init__(
        self, code: Code, scope: dict[str, Any], defaults: Any, cells: Any, saved: bytes = b""
    ) -> None:
        if not _KNOWN.issuperset(code.instructions[::2]):
            raise ValueError(
                f"The saved function {code.name} of a Lambda layer uses a statement that cannot be run from "
                f"old bytecode, such as `with`, `try` or a generator. {WAY_OUT}"
            )
        self.code, self.scope, self.saved = code, scope, saved
        self.__name__, self.__defaults__, self.__closure__ = code.name, defaults, cells
        self.__signature__ = _signature(code, defaults or ())

    def as_plain_function(self) -> Callable[..., Any]:
        """Returns a function, for code that inspects its arguments or saves it again."""

        def function(*args: Any, **kwargs: Any) -> Any:
            return self(*args, **kwargs)

        vars(function).update(__signature__=self.__signature__, old_function=self, autograph_info__=None)
        return function

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        bound = self.__signature__.bind(*args, **kwargs)
        bound.apply_defaults()
        names = {_identifier(name): name for name in self.code.local_names}
        return _Frame(self, {names[name]: value for name, value in bound.arguments.items()}).run()


def _identifier(name: str) -> str:
    return name.replace(".", "implicit")  # A comprehension's argument is named ".0".


def _signature(code: Code, defaults: tuple[Any, ...]) -> inspect.Signature:
    kind, names = inspect.Parameter, map(_identifier, code.local_names)
    padded = [*[kind.empty] * (code.argument_count - len(defaults)), *defaults]
    parameters = [kind(next(names), kind.POSITIONAL_OR_KEYWORD, default=default) for default in padded]
    parameters += [kind(next(names), kind.KEYWORD_ONLY) for _ in range(code.keyword_only_count)]
    for flag, variable in (
        (inspect.CO_VARARGS, kind.VAR_POSITIONAL),
        (inspect.CO_VARKEYWORDS, kind.VAR_KEYWORD),
    ):
        parameters += [kind(next(names), variable)] if code.flags & flag else []
    return inspect.Signature(sorted(parameters, key=lambda parameter: parameter.kind))


class _Frame:
    """One call. Each public method is an instruction, and takes that instruction's argument."""

    def __init__(self, function: OldFunction, variables: dict[str, Any]) -> None:
        self._code, self._scope, self._variables = function.code, function.scope, variables
        self._cells = [types.CellType(variables.get(name)) for name in self._code.cell_names]
        self._cells += function.__closure__ or ()
        self._stack: list[Any] = []
        self._loops: list[tuple[int, int]] = []  # Where each ends, and how high the stack is there.
        self._next = 0

    def run(self) -> Any:
        high_bits = 0
        while True:
            operation, low_bits = self._code.instructions[self._next : self._next + 2]
            argument, high_bits = high_bits | low_bits, 0
            self._next += 2
            if operation == _RETURN:
                return self._stack.pop()
            if operation == _EXTENDED_ARG:
                high_bits = argument << 8
            elif operation in _UNARY:
                self._push(_UNARY[operation](*self._take(1)))
            elif operation in _BINARY:
                self._push(getattr(operator, _BINARY[operation])(*self._take(2)))
            elif operation in _COLLECTIONS:
                self._push(_COLLECTIONS[operation](self._take(argument)))
            elif operation in _SHUFFLES:
                count, order = _SHUFFLES[operation]
                self._push(*map(self._take(count).__getitem__, order))
            else:
                getattr(self, _METHODS[operation])(argument)

    def _push(self, *values: Any) -> None:
        self._stack += values

    def _take(self, count: int) -> list[Any]:
        return [self._stack.pop() for _ in range(count)][::-1]

    def load_constant(self, index: int) -> None:
        self._push(self._code.constants[index])

    def load_local(self, index: int) -> None:
        self._push(self._variables[self._code.local_names[index]])

    def store_local(self, index: int) -> None:
        self._variables[self._code.local_names[index]] = self._stack.pop()

    def load_global(self, index: int) -> None:
        name = self._code.names[index]
        if name not in self._scope and not hasattr(builtins, name):
            raise NameError(
                f"name {name!r} is not defined. A saved Lambda layer uses it: pass it in custom_objects."
            )
        self._push(self._scope[name] if name in self._scope else getattr(builtins, name))

    def load_cell(self, index: int) -> None:
        self._push(self._cells[index])

    def read_cell(self, index: int) -> None:
        self._push(self._cells[index].cell_contents)

    def write_cell(self, index: int) -> None:
        self._cells[index].cell_contents = self._stack.pop()

    def load_attribute(self, index: int) -> None:
        self._push(getattr(self._stack.pop(), self._code.names[index]))

    def store_item(self, _: int) -> None:
        value, container, key = self._take(3)
        container[key] = value

    def compare(self, kind: int) -> None:
        self._push(_COMPARISONS[kind](*self._take(2)))

    def unpack(self, count: int) -> None:
        self._push(*[value for value, _ in zip(self._stack.pop(), range(count), strict=True)][::-1])

    def append(self, depth: int) -> None:
        value = self._stack.pop()
        self._stack[-depth].append(value)

    def build_dict(self, count: int) -> None:
        items = self._take(2 * count)
        self._push(dict(zip(items[::2], items[1::2], strict=True)))

    def build_named_dict(self, count: int) -> None:
        *values, keys = self._take(count + 1)
        self._push(dict(zip(keys, values, strict=True)))

    def import_name(self, index: int) -> None:
        level, members = self._take(2)
        self._push(builtins.__import__(self._code.names[index], self._scope, None, members, level))

    def import_from(self, index: int) -> None:
        self._push(getattr(self._stack[-1], self._code.names[index]))

    def call(self, count: int, names: tuple[str, ...] = ()) -> None:
        keywords = dict(zip(names, self._take(len(names)), strict=True))
        function, *arguments = self._take(count - len(names) + 1)
        self._push(function(*arguments, **keywords))

    def call_with_names(self, count: int) -> None:
        self.call(count, self._stack.pop())

    def call_unpacking(self, has_keywords: int) -> None:
        keywords = self._stack.pop() if has_keywords else {}
        function, arguments = self._take(2)
        self._push(function(*arguments, **keywords))

    def make_function(self, parts: int) -> None:
        code, _ = self._take(2)
        cells, _, _, defaults = (self._stack.pop() if parts & bit else None for bit in (8, 4, 2, 1))
        self._push(OldFunction(code, self._scope, defaults, cells))

    def raise_error(self, count: int) -> None:
        raise self._take(count)[0]

    def jump(self, target: int) -> None:
        self._next = target

    def skip(self, distance: int) -> None:
        self._next += distance

    def jump_if(self, target: int) -> None:
        self._next = target if self._stack.pop() else self._next

    def jump_unless(self, target: int) -> None:
        self._next = self._next if self._stack.pop() else target

    def short_and(self, target: int) -> None:
        self._short_circuit(not self._stack[-1], target)

    def short_or(self, target: int) -> None:
        self._short_circuit(bool(self._stack[-1]), target)

    def _short_circuit(self, is_decided: bool, target: int) -> None:
        if is_decided:
            self._next = target
        else:
            self._stack.pop()

    def start_loop(self, length: int) -> None:
        self._loops.append((self._next + length, len(self._stack)))

    def end_loop(self, _: int) -> None:
        self._loops.pop()

    def break_loop(self, _: int) -> None:
        self._next, height = self._loops.pop()
        del self._stack[height:]

    def next_item(self, distance: int) -> None:
        try:
            self._push(next(self._stack[-1]))
        except StopIteration:
            self._stack.pop()
            self._next += distance
