"""Importing `_pb2.py` files that a `protoc` older than 3.19 wrote.

Such a file constructs each descriptor by hand, which protobuf 4 refuses. It also holds the whole `.proto`
file, serialized, so the messages are built from that, as a new `protoc` would have it. The file's imports,
and the gRPC stubs that may follow the messages, run as they are.
"""

import ast
import importlib.abc
import importlib.machinery
import sys
from types import ModuleType
from typing import Any


def apply() -> None:
    sys.meta_path.insert(0, _Finder())


def is_old(source: bytes) -> bool:
    """Says whether this is generated code that current protobuf refuses."""
    return b"serialized_pb=" in source and b"FileDescriptor(" in source and b"AddSerializedFile" not in source


class _Finder(importlib.abc.MetaPathFinder):
    def find_spec(
        self, name: str, path: Any = None, target: Any = None
    ) -> importlib.machinery.ModuleSpec | None:
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name.endswith("_pb2") else None
        if spec is None or not isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            return None
        if not is_old(spec.loader.get_data(spec.loader.path)):
            return None
        spec.loader = _Loader(name, spec.loader.path)
        return spec


class _Loader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        from google.protobuf import descriptor_pool
        from google.protobuf.internal import builder

        names = vars(module)
        for statement in ast.parse(self.get_data(self.path), self.path).body:
            if serialized := _serialized_file(statement):
                data = eval(compile(ast.Expression(serialized), self.path, "eval"), names)
                # Before 2.6, protoc wrote the bytes as Python 2's `str`.
                file = descriptor_pool.Default().AddSerializedFile(
                    data.encode("latin-1") if isinstance(data, str) else data
                )
                names["DESCRIPTOR"] = file
                builder.BuildMessageAndEnumDescriptors(file, names)
                builder.BuildTopDescriptorsAndMessages(file, module.__name__, names)
            elif "DESCRIPTOR" not in names or _is_not_about_descriptors(statement, names):
                exec(compile(ast.Module([statement], []), self.path, "exec", dont_inherit=True), names)


def _serialized_file(statement: ast.stmt) -> ast.expr | None:
    if isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Call):
        return next((given.value for given in statement.value.keywords if given.arg == "serialized_pb"), None)
    return None


def _is_not_about_descriptors(statement: ast.stmt, built: dict[str, Any]) -> bool:
    if isinstance(statement, ast.ClassDef):
        return statement.name not in built
    return not isinstance(statement, ast.Assign | ast.Expr)
