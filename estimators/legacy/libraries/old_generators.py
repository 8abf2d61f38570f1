"""Lets a `StopIteration` end a generator, as it did up to Python 3.6. From 3.7 on it is a `RuntimeError`.

The interpreter has no switch for this, so the generators in the user's own files get a handler when they
are compiled. Line numbers stay. That code stays out of `__pycache__`, where plain Python would find it.
"""

import ast
import builtins
import dis
import importlib.machinery
import re
import sys
import warnings
from collections.abc import Iterator
from types import CodeType, TracebackType
from typing import Any

from estimators.compat import patches
from estimators.legacy import audience

_WHY = "Up to Python 3.6, a StopIteration inside a generator ended it. TF1 programs end their data that way."
_MAY_HAVE_ONE = re.compile(rb"\byield\b|next_*\s*\(")
_AT_A_YIELD = {dis.opmap[name] for name in ("YIELD_VALUE", "RESUME") if name in dis.opmap}
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)


def apply() -> None:
    loader = importlib.machinery.SourceFileLoader
    original = loader.get_code

    def get_code(self: importlib.machinery.SourceFileLoader, fullname: str) -> CodeType | None:
        if audience.may_rewrite(fullname, self.path):
            source = self.get_data(self.path)
            if _MAY_HAVE_ONE.search(source) and (code := _with_handlers(source, self.path)):
                return code
        return original(self, fullname)

    patches.replace(loader, "get_code", get_code, group="runner", reason=_WHY)
    # The rewritten code finds these among the builtins, since `estimators` may be a module of the user's.
    for helper in (_tf1_run_stop_value, _tf1_run_until_stopped):
        patches.supply(builtins, helper.__name__, helper, group="runner", reason=_WHY)


def compile_script(source: bytes, path: str) -> CodeType:
    """Compiles the program's main file."""
    code = compile(source, path, "exec", dont_inherit=True)  # This gives Python's own errors and warnings.
    return _with_handlers(source, path) or code


def _with_handlers(source: bytes, path: str) -> CodeType | None:
    """Returns None for a file that needs none, or that does not compile."""
    rewriter = _Rewriter()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # With no cache, they would come in every run.
            tree = ast.parse(source, path)
            rewriter.rewrite(tree)
            return compile(tree, path, "exec", dont_inherit=True) if rewriter.changed else None
    except (SyntaxError, ValueError, RecursionError):
        return None


class _Rewriter(ast.NodeTransformer):
    changed = False

    def rewrite(self, tree: ast.Module) -> None:
        ast.fix_missing_locations(self.visit(tree))

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        self.generic_visit(node)
        # Numba compiles the bytecode, and refuses such a handler.
        is_jitted = any("jit" in ast.unparse(decorator) for decorator in node.decorator_list)
        if not is_jitted and any(map(_yields, node.body)):
            first = int(ast.get_docstring(node) is not None)
            ending = ast.Return(_call(_tf1_run_stop_value.__name__))
            handler = ast.ExceptHandler(ast.Name("StopIteration", ast.Load()), None, [ending])
            node.body[first:] = [
                ast.copy_location(ast.Try(node.body[first:], [handler], [], []), node.body[first])
            ]
            self.changed = True
        return node

    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> ast.AST:
        self.generic_visit(node)
        parts = list(ast.walk(node))
        is_async = any(isinstance(part, ast.Await) or getattr(part, "is_async", False) for part in parts)
        if is_async or not any(map(_calls_next, parts)):
            return node
        self.changed = True
        return ast.copy_location(_call(_tf1_run_until_stopped.__name__, node), node)


def _yields(node: ast.AST) -> bool:
    if isinstance(node, _SCOPES):
        return False
    return isinstance(node, ast.Yield | ast.YieldFrom) or any(map(_yields, ast.iter_child_nodes(node)))


def _calls_next(node: ast.AST) -> bool:
    called = node.func if isinstance(node, ast.Call) else None
    return getattr(called, "id", getattr(called, "attr", None)) in ("next", "__next__")


def _call(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])


def _tf1_run_stop_value() -> Any:
    """Returns the value of the `StopIteration` that the calling generator is handling.

    One that was thrown into the generator is raised again. `contextmanager` does that with the error of a
    `with` block, and would swallow it if the generator returned.
    """
    error: Any = sys.exc_info()[1]
    frame = sys._getframe(1)
    entry: TracebackType | None = error.__traceback__
    while entry is not None:
        if entry.tb_frame is frame and frame.f_code.co_code[entry.tb_lasti] in _AT_A_YIELD:
            raise error
        entry = entry.tb_next
    return error.value


def _tf1_run_until_stopped(expression: Iterator[Any]) -> Iterator[Any]:
    try:
        yield from expression
    except RuntimeError as error:
        if not (isinstance(error.__cause__, StopIteration) and "raised StopIteration" in str(error)):
            raise
