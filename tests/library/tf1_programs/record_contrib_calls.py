"""Runs contrib_values, and lists in called.txt which of the names that we wrote were really called."""

import functools
import importlib
import pathlib
import runpy
import sys

import tensorflow as tf  # noqa: F401

from estimators.compat.contrib import table

called = set()


def recording(function, name):
    @functools.wraps(function)
    def record(*args, **kwargs):
        called.add(name)
        return function(*args, **kwargs)

    return record


def watch(cls, name):
    """A class counts as called when it, or a subclass, has had an instance."""
    create = cls.__new__

    def new(kind, *args, **kwargs):
        called.update(watched[base] for base in kind.__mro__ if base in watched)
        return create(kind) if create is object.__new__ else create(kind, *args, **kwargs)

    watched[cls] = name
    cls.__new__ = staticmethod(new)


watched = {}
for key, sources in table.PUBLIC.items():
    for source in (source for source in sources if source.path.startswith(table.WRITTEN_HERE)):
        module = importlib.import_module(source.path)
        for name in source.members.values():
            value = getattr(module, name)
            if isinstance(value, type):
                watch(value, f"{key}.{name}")
            elif callable(value):
                setattr(module, name, recording(value, f"{key}.{name}"))
            else:
                called.add(f"{key}.{name}")

runpy.run_path(str(pathlib.Path(__file__).with_name("contrib_values")), run_name="__main__")
pathlib.Path(sys.argv[1], "called.txt").write_text("\n".join(sorted(called)))
