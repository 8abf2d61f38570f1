"""Gives TensorFlow's core back the TF1 behaviour that changed without an error to say so. For the runner.

Each function says what TensorFlow does now, and why a TF1 program would notice.
"""

import functools
import importlib
import inspect
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.python import pywrap_tensorflow
from tensorflow.python.data.ops import map_op
from tensorflow.python.framework import ops, random_seed
from tensorflow.python.ops import random_ops, resource_variable_ops, rnn_cell, rnn_cell_impl

from estimators.compat import patches

_replace = functools.partial(patches.replace, group="runner")

_LAYER_MODULES = ("base", "convolutional", "core", "layers", "pooling")
_NOT_QUITE_INTEGERS = (bool, float, np.floating)


def apply() -> None:
    _make_tensor_the_exact_type()
    _make_resource_variables_tf1_variables()
    _accept_whole_numbers_as_dimensions()
    _use_one_set_of_layers()
    _seed_by_op_count()
    _accept_int32_parallelism()
    for root in _v1_roots():
        patches.supply(root, "pywrap_tensorflow", pywrap_tensorflow, group="runner")
        patches.supply(root, "examples", importlib.import_module("tensorflow.examples"), group="runner")


def _v1_roots() -> Iterator[Any]:
    return (root for name, root in patches.api_roots().items() if name.endswith(".v1"))


_ANY_TENSOR = tf.Tensor


class _MatchesAnyTensor(type):
    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, _ANY_TENSOR) if cls is Tensor else super().__instancecheck__(instance)

    def __subclasscheck__(cls, subclass: type) -> bool:
        return issubclass(subclass, _ANY_TENSOR) if cls is Tensor else super().__subclasscheck__(subclass)


class Tensor(ops.SymbolicTensor, metaclass=_MatchesAnyTensor):
    """The class of a graph's tensors. As on TensorFlow 1.15, eager tensors are instances of it too."""


def _make_tensor_the_exact_type() -> None:
    """`tf.Tensor` is now only a base class, so `type(x) is tf.Tensor` would silently be false."""
    why = "Programs test `type(x) is tf.Tensor`, which held for a graph's tensors."
    allocate = super(ops.SymbolicTensor, ops.SymbolicTensor).__new__

    def new(cls: type, op: Any, value_index: int, dtype: Any, unique_id: int | None = None) -> Tensor:
        return allocate(
            Tensor, op, value_index, tf.as_dtype(dtype), ops.uid() if unique_id is None else unique_id
        )

    _replace(ops.SymbolicTensor, "__new__", staticmethod(new), reason=why)
    for owner in (ops, *_v1_roots()):
        _replace(owner, "Tensor", Tensor, reason=why)


def _make_resource_variables_tf1_variables() -> None:
    """Resource variables, as in Keras layers and on TPUs, no longer derive from TF1's `tf.Variable`."""
    tf.Variable.register(resource_variable_ops.BaseResourceVariable)


def _accept_whole_numbers_as_dimensions() -> None:
    """A dimension of `2.0`, as from a division, is now refused, and one of `True` fails in protobuf."""
    original = tf.Dimension.__init__

    @functools.wraps(original)
    def init(self: Any, value: Any) -> None:
        if isinstance(value, _NOT_QUITE_INTEGERS) and float(value).is_integer():
            value = int(value)
        original(self, value)

    _replace(tf.Dimension, "__init__", init, reason="A shape could have dimensions such as `2.0` and `True`.")


def _use_one_set_of_layers() -> None:
    """`tensorflow.python` has a stale second copy of the cells and layers, which fails `isinstance`."""
    why = "The cells and layers under `tensorflow.python` were the same classes as the public ones."
    cells = sys.modules[tf.nn.rnn_cell.RNNCell.__module__]
    pairs: list[Any] = [(module, (tf.nn.rnn_cell, cells)) for module in (rnn_cell_impl, rnn_cell)]
    for name in _LAYER_MODULES:
        pairs.append((importlib.import_module(f"tensorflow.python.layers.{name}"), (tf.layers,)))
    for module, sources in pairs:
        for name, stale in list(vars(module).items()):
            is_stale = getattr(stale, "__module__", "").startswith("tensorflow.python.keras")
            if is_stale and (inspect.isclass(stale) or inspect.isfunction(stale)):
                found = (getattr(source, stale.__name__, None) for source in sources)
                if current := next(filter(None, found), None):
                    _replace(module, name, current, reason=why)


def _seed_by_op_count() -> None:
    """With only a graph seed, an op's own seed now counts the random ops. It counted all ops."""
    why = "With only a graph seed, a random op's own seed was the number of ops made before it."
    get_seed, uniform = random_seed.get_seed, random_ops.random_uniform

    @functools.wraps(get_seed)
    def seed_by_count(op_seed: int | None) -> Any:
        graph = tf.get_default_graph()
        is_derived = op_seed is None and not tf.executing_eagerly() and graph.seed is not None
        return get_seed(graph.version if is_derived else op_seed)

    @functools.wraps(uniform)
    def uniform_with_bounds(
        shape: Any, minval: Any = 0, maxval: Any = None, dtype: Any = tf.float32, *args: Any, **kwargs: Any
    ) -> tf.Tensor:
        # Bounds of 0 and 1 now take a short cut with five ops fewer, unless they are floats.
        if tf.as_dtype(dtype).is_floating and type(minval) is int:
            minval = float(minval)
        return uniform(shape, minval, maxval, dtype, *args, **kwargs)

    _replace(random_seed, "get_seed", seed_by_count, reason=why)
    _replace(random_ops, "random_uniform", uniform_with_bounds, reason=why)
    for root in _v1_roots():
        _replace(root, "random_uniform", uniform_with_bounds, reason=why)
        _replace(root.random, "uniform", uniform_with_bounds, reason=why)


def _accept_int32_parallelism() -> None:
    """A tensor for `num_parallel_calls` of `Dataset.map` had to be int32, and now has to be int64."""
    why = "`Dataset.map` took an int32 tensor as `num_parallel_calls`."
    original = map_op._ParallelMapDataset.__init__

    @functools.wraps(original)
    def init(
        self: Any, input_dataset: Any, map_func: Any, num_parallel_calls: Any, *args: Any, **kwargs: Any
    ) -> None:
        if tf.is_tensor(num_parallel_calls) and num_parallel_calls.dtype.base_dtype == tf.int32:
            num_parallel_calls = tf.cast(num_parallel_calls, tf.int64)
        original(self, input_dataset, map_func, num_parallel_calls, *args, **kwargs)

    _replace(map_op._ParallelMapDataset, "__init__", init, reason=why)
