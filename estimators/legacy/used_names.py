"""Finding, in source text, the TensorFlow and NumPy names that a program uses."""

import ast
import collections
from collections.abc import Iterator, MutableMapping
from typing import NamedTuple, TypeGuard

_ROOTS = ("tensorflow", "numpy")
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)

Aliases = MutableMapping[str, str | None]  # Local name -> the dotted name that it stands for, if any.


class Use(NamedTuple):
    line: int
    name: str  # In full, as in `tensorflow.contrib.slim.conv2d`.


def find(tree: ast.AST) -> list[Use]:
    """Follows `import ... as` and plain assignments. Names that are built at run time are out of reach."""
    return sorted(set(_uses(tree, {})))


def _uses(scope: ast.AST, outer: Aliases) -> Iterator[Use]:
    nodes = list(_nodes_of(scope))
    own: Aliases = {}
    aliases = collections.ChainMap(own, outer)

    def bind(name: str, meaning: str | None) -> None:
        """`None` hides an outer alias. It does not undo one of this scope, as in `except: slim = None`."""
        if meaning or name not in own:
            own[name] = meaning

    assigned: dict[ast.AST, str | None] = {}
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for local, meaning, imported in _imports(node):
                is_watched = imported.split(".")[0] in _ROOTS
                bind(local, meaning if is_watched else None)
                if is_watched:
                    yield Use(node.lineno, imported)
        elif isinstance(node, ast.Assign):
            assigned.update(dict.fromkeys(node.targets, _dotted(node.value, aliases)))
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
            yield from _uses(node, outer if isinstance(scope, ast.ClassDef) else aliases)
        elif _is_read_attribute(node) and node not in inner and (name := _dotted(node, aliases)):
            yield Use(node.lineno, name)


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


def _dotted(node: ast.AST, aliases: Aliases) -> str | None:
    attributes = []
    while isinstance(node, ast.Attribute):
        attributes.append(node.attr)
        node = node.value
    root = aliases.get(node.id) if isinstance(node, ast.Name) else None
    return ".".join([root, *reversed(attributes)]) if root else None
