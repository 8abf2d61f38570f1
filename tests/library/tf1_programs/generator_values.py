"""Prints what generators do with a StopIteration. It also runs on Python 3.6, for the expected values."""

import contextlib
import json


def read_shard(shards):
    if not shards:
        raise StopIteration
    return shards.pop()


def from_a_helper(shards):
    """Its docstring."""
    while True:
        yield read_shard(shards)


class Pairs:
    def __iter__(self):
        source = iter(range(5))
        while True:
            yield next(source), next(source)


def with_a_value(events):
    def inner():
        try:
            yield 1
            raise StopIteration(7)
        finally:
            events.append("closed")

    events.append((yield from inner()))


def not_a_generator():
    def inner():
        yield

    raise StopIteration


@contextlib.contextmanager
def scope():
    yield


@contextlib.contextmanager
def scope_that_raises_again():
    try:
        yield
    except Exception as error:
        raise error


def leave(manager):
    with manager():
        next(iter(()))


def broken():
    yield 1
    raise RuntimeError("of its own")


def error_of(function, *arguments):
    try:
        function(*arguments)
    except Exception as error:
        return type(error).__name__


def values():
    events = []
    source = iter(range(3))
    return {
        "helper": [list(from_a_helper([1, 2])), from_a_helper.__doc__],
        "next": list(Pairs()),
        "value": [list(with_a_value(events)), events],
        "expression": list(next(source) for _ in range(9)),  # noqa: C400
        "function": error_of(not_a_generator),
        "with": [error_of(leave, scope), error_of(leave, scope_that_raises_again)],
        "other errors": [error_of(list, broken()), error_of(list, (next(g) for g in [broken()] * 2))],
    }


if __name__ == "__main__":
    print(json.dumps(values()))
