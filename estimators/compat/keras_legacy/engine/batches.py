"""Sources of batches for the loops: arrays, tensors, generators and sequences."""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from estimators.compat.keras_legacy import backend as K
from estimators.compat.keras_legacy.api import data_utils
from estimators.compat.keras_legacy.engine import training_utils
from estimators.compat.keras_legacy.generic_utils import slice_arrays


@dataclasses.dataclass
class Batches:
    """One pass over data. Each item is a batch's size and the batch. Exactly one of the counts is set."""

    one_pass: Callable[[], Iterator[tuple[int, Any]]]
    samples: int | None = None
    steps: int | None = None
    batch_size: int | None = None


def of_arrays(arrays: list[Any], batch_size: int | None, steps: int | None, shuffle: Any = False) -> Batches:
    """Cuts arrays into batches; or with `steps`, gives the arrays or tensors whole at each step."""
    if steps is not None:
        if batch_size is not None:
            raise ValueError("If a number of steps is set, the `batch_size` must be None.")
        return Batches(lambda: itertools.repeat((1, arrays), steps), steps=steps)
    if not arrays or any(array is None or K.is_tensor(array) for array in arrays):
        raise ValueError(
            "A model that reads from tensors needs a number of steps: steps_per_epoch, or steps."
        )
    count, size = arrays[0].shape[0], batch_size or 32
    order = np.arange(count)

    def one_pass() -> Iterator[tuple[int, Any]]:
        if shuffle == "batch":
            order[:] = training_utils.batch_shuffle(order, size)
        elif shuffle:
            np.random.shuffle(order)
        for start, stop in training_utils.make_batches(count, size):
            rows = (
                slice_arrays(arrays, order[start:stop].tolist())
                if shuffle
                else slice_arrays(arrays, start, stop)
            )
            yield stop - start, rows

    return Batches(one_pass, samples=count, batch_size=size)


def is_generator(data: Any) -> bool:
    return isinstance(data, data_utils.Sequence) or hasattr(data, "__next__") or hasattr(data, "next")


@contextlib.contextmanager
def of_generator(
    generator: Any,
    steps: Any,
    max_queue_size: int,
    workers: int,
    use_multiprocessing: bool,
    shuffle: bool = False,
) -> Iterator[Batches]:
    """Reads a generator or a `Sequence` ahead, in threads or processes.

    A batch is `(x, y, sample_weight)`.
    """
    is_sequence = isinstance(generator, data_utils.Sequence)
    if steps is None and not is_sequence:
        raise ValueError(
            "A generator needs a number of steps. Only a keras.utils.Sequence knows its own length."
        )
    count = len(generator) if steps is None else int(np.ceil(steps))
    with contextlib.ExitStack() as stack:
        if workers > 0:
            if is_sequence:
                enqueuer = data_utils.OrderedEnqueuer(generator, use_multiprocessing, shuffle)
            else:
                enqueuer = data_utils.GeneratorEnqueuer(generator, use_multiprocessing)
            enqueuer.start(workers, max_queue_size)
            stack.callback(enqueuer.stop)
            source = enqueuer.get()
        else:
            source = training_utils.iter_sequence_infinite(generator) if is_sequence else generator

        def one_pass() -> Iterator[tuple[int, Any]]:
            for step in range(count):
                try:
                    item = next(source)
                except StopIteration:
                    raise ValueError(
                        f"The generator ended after {step} of {count} steps. It must loop for ever."
                    ) from None
                yield _size_of(item), item

        yield Batches(one_pass, steps=count)


def _size_of(item: Any) -> int:
    """Returns the length of the first array. A model that reads from tensors is given none."""
    while isinstance(item, list | tuple | dict) and item:
        item = next(iter(item.values() if isinstance(item, dict) else item))
    return item.shape[0] if getattr(item, "shape", ()) else 1


def unpack(data: Any) -> tuple[Any, Any, Any]:
    if not hasattr(data, "__len__") or len(data) not in (2, 3):
        raise ValueError(f"Expected a tuple (x, y) or (x, y, sample_weight), but found: {str(data)[:200]}")
    return data[0], data[1], data[2] if len(data) == 3 else None
