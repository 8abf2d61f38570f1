"""Finding the code that a program has written to cope with a missing name."""

import ast
import re
from collections.abc import Iterable

_LOOKUP_ERRORS = {"AttributeError", "ImportError", "ModuleNotFoundError"}
_ANY_ERROR = {"BaseException", "Exception"}
_VERSION = re.compile(r"__version__|VERSION|(?i:_?(tf|tensorflow|keras)_?version.*)")
_IMPORTS = (ast.Import, ast.ImportFrom)


class Guards:
    """The guarded nodes of a file.

    Attributes:
        guarded: Nodes at which a missing name is caught, or that run only if a test has found it.
        with_fallback: Statements of a `try` whose names its handler binds to something else.
    """

    def __init__(self, tree: ast.AST) -> None:
        self.guarded: set[ast.AST] = set()
        self.with_fallback: set[ast.AST] = set()
        for node in ast.walk(tree):
            if isinstance(node, ast.Try):
                self._add_try(node)
            elif isinstance(node, ast.If | ast.IfExp | ast.BoolOp) and _tests_for_a_name(node):
                self.guarded.update(ast.walk(node))

    def _add_try(self, node: ast.Try) -> None:
        # A handler of every error around a training loop is no fallback. Around a definition, it is one.
        only_defines = all(isinstance(step, (*_IMPORTS, ast.Assign, ast.Return)) for step in node.body)
        for handler in node.handlers:
            caught = _words(handler.type) if handler.type else _ANY_ERROR
            gives_up = isinstance(handler.body[-1], ast.Raise)
            if gives_up or not (caught & _LOOKUP_ERRORS or (caught & _ANY_ERROR and only_defines)):
                continue
            only_imports = not caught & (_ANY_ERROR | {"AttributeError"})
            inside = _walk(node.body)
            self.guarded.update(part for part in inside if not only_imports or isinstance(part, _IMPORTS))
            self.guarded.update(ast.walk(handler))
            rebound = _bound_names(handler.body)
            self.with_fallback.update(ast.walk(handler))
            self.with_fallback.update(step for step in node.body if _bound_names([step]) <= rebound)


def _tests_for_a_name(node: ast.If | ast.IfExp | ast.BoolOp) -> bool:
    test = node.values[0] if isinstance(node, ast.BoolOp) else node.test
    words = _words(test)
    return "hasattr" in words or any(_VERSION.fullmatch(word) for word in words)


def _walk(statements: Iterable[ast.AST]) -> list[ast.AST]:
    return [node for statement in statements for node in ast.walk(statement)]


def _words(expression: ast.AST) -> set[str]:
    return {getattr(node, "id", None) or getattr(node, "attr", "") for node in ast.walk(expression)}


def _bound_names(statements: Iterable[ast.AST]) -> set[str]:
    names = set()
    for node in _walk(statements):
        if isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            names.add(node.name)
    return names
