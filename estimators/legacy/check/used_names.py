"""Finding, in source text, the names that a program uses from TensorFlow and the libraries around it."""

import ast
import collections
from collections.abc import Callable, Iterable, Iterator, MutableMapping
from typing import NamedTuple, TypeGuard

from estimators.legacy.check.guards import Guards

_ROOTS = ("PIL", "keras", "numpy", "scipy", "tensorflow", "tensorflow_hub")
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class Use(NamedTuple):
    line: int
    name: str  # In full, as in `tensorflow.contrib.slim.conv2d`.
    guarded_part: str = ""  # The start of `name` whose absence the program copes with.


class _Alias(NamedTuple):
    name: str
    guarded_part: str = ""
    is_starred: bool = False  # No import statement names it, so its uses are all there is to report.


_Aliases = MutableMapping[str, _Alias | None]  # Local name -> what it stands for, if anything that we follow.


def find(tree: ast.AST, starred_names: Callable[[str], Iterable[str]] = lambda module: ()) -> list[Use]:
    """Follows imports and plain assignments. Names that are built at run time are out of reach.

    `starred_names` says what `from module import *` binds.
    """
    starred: _Aliases = {
        name: _Alias(f"{node.module}.{name}", is_starred=True)
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom) and node.names[0].name == "*" and not node.level
        if node.module and node.module.partition(".")[0] in _ROOTS
        for name in starred_names(node.module)
    }
    return sorted(set(_uses(tree, starred, Guards(tree))))


def _uses(scope: ast.AST, outer: _Aliases, guards: Guards) -> Iterator[Use]:
    nodes = list(_nodes_of(scope))
    own: _Aliases = {}
    aliases = collections.ChainMap(own, outer)

    def bind(name: str, meaning: _Alias | None) -> None:
        """`None` hides an outer alias. It does not undo one of this scope, as in `except: slim = None`."""
        if meaning or name not in own:
            own[name] = meaning

    def bound_by(statement: ast.AST, alias: _Alias) -> _Alias:
        return _Alias(alias.name, alias.name if statement in guards.with_fallback else alias.guarded_part)

    assigned: dict[ast.AST, _Alias | None] = {}
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for local, meaning, imported in _imports(node):
                is_watched = imported.split(".")[0] in _ROOTS
                bind(local, bound_by(node, _Alias(meaning)) if is_watched else None)
                if is_watched:
                    yield Use(node.lineno, imported, imported if node in guards.guarded else "")
        elif isinstance(node, ast.Assign):
            value = _dotted(node.value, aliases)
            assigned.update(dict.fromkeys(node.targets, value and bound_by(node, value)))
        elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            bind(node.id, assigned.get(node))
        elif isinstance(node, ast.arg):
            bind(node.arg, None)
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            bind(node.name, None)

    inner = {node.value for node in nodes if _is_read_attribute(node)}
    for node in nodes:
        if isinstance(node, (*_SCOPES, *_COMPREHENSIONS)):
            # A method does not see its class's names.
            yield from _uses(node, outer if isinstance(scope, ast.ClassDef) else aliases, guards)
        elif isinstance(node, ast.Attribute | ast.Name) and node not in inner:
            used = _dotted(node, aliases) if isinstance(node.ctx, ast.Load) else None
            if used and (used.is_starred or isinstance(node, ast.Attribute)):
                yield Use(node.lineno, used.name, used.name if node in guards.guarded else used.guarded_part)


def _is_read_attribute(node: ast.AST) -> TypeGuard[ast.Attribute]:
    return isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load)


def _nodes_of(scope: ast.AST) -> Iterator[ast.AST]:
    """Yields a scope's nodes in source order, without going into the scopes inside it."""
    pending = list(ast.iter_child_nodes(scope))[::-1]
    while pending:
        node = pending.pop()
        yield node
        if not isinstance(node, (*_SCOPES, *_COMPREHENSIONS)):
            pending += list(ast.iter_child_nodes(node))[::-1]


def _imports(node: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, str, str]]:
    """Yields (the name that is bound, what it stands for, what is imported)."""
    for alias in node.names:
        if isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            imported = module if alias.name == "*" else f"{module}.{alias.name}"
            yield alias.asname or alias.name, imported, imported
        else:
            top = alias.name.split(".")[0]
            yield alias.asname or top, alias.name if alias.asname else top, alias.name


def _dotted(node: ast.AST, aliases: _Aliases) -> _Alias | None:
    attributes = []
    while isinstance(node, ast.Attribute):
        attributes.append(node.attr)
        node = node.value
    root = aliases.get(node.id) if isinstance(node, ast.Name) else None
    return root._replace(name=".".join([root.name, *reversed(attributes)])) if root else None
