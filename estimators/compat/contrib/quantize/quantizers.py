"""The fake-quantization ops, and the variables that track their ranges."""

import dataclasses
import functools

import tensorflow.compat.v1 as tf

from estimators.compat.contrib.quantize import graph_edits

_RANGE_DECAY = 0.999
_INITIAL_LIMIT = 6.0


@dataclasses.dataclass
class Quantizers:
    """Inserts quantizers with these settings, and remembers which tensors they have given."""

    is_training: bool
    weight_bits: int
    activation_bits: int
    symmetric: bool = False
    delay: int | None = None
    scope: str | None = None
    sum_name: str | None = None  # What the names of ranges call a sum. By default, its op's type.
    outputs: set[tf.Operation] = dataclasses.field(default_factory=set)

    @functools.cached_property
    def step(self) -> tf.Tensor:
        """The number of runs so far, this one included. It is a counter of its own, not the global step."""
        name = "fake_quantization_step"
        with tf.variable_scope(tf.get_variable_scope(), reuse=tf.AUTO_REUSE, auxiliary_name_scope=False):
            counter = _variable(name, 0, tf.int64, tf.VariableAggregation.ONLY_FIRST_REPLICA)
        # A graph may be rewritten once for each of several scopes, and must still count a run once.
        increments = tf.get_collection_ref(("counted", name, tf.get_default_graph().get_name_scope()))
        if not increments:
            increments.append(tf.identity(tf.assign_add(counter, 1)))
        return increments[0]

    def covers(self, *ops: tf.Operation) -> bool:
        return not self.scope or all(op.name.startswith(f"{self.scope.rstrip('/')}/") for op in ops)

    def add_to_kernel(self, kernel: tf.Tensor, name: str) -> None:
        """Its range is the kernel's own at each step. It has one level fewer, so that int8 avoids -128."""
        if self.covers(*kernel.consumers()):
            self._insert(kernel, name, -_INITIAL_LIMIT, self.symmetric, is_kernel=True)

    def add_to_activation(
        self, op: tf.Operation, name: str, starts_at_zero: bool = False, may_be_symmetric: bool = True
    ) -> None:
        """Its range is a moving average over the steps."""
        if self.covers(op):
            start = 0.0 if starts_at_zero else -_INITIAL_LIMIT
            self._insert(op.outputs[0], name, start, self.symmetric and may_be_symmetric, is_kernel=False)

    def _insert(self, tensor: tf.Tensor, name: str, start: float, symmetric: bool, is_kernel: bool) -> None:
        if _is_quantized_later(tensor):
            return
        consumers, bits = tensor.consumers(), self.weight_bits if is_kernel else self.activation_bits
        is_active = self.step >= self.delay if self.delay and self.delay > 0 else None
        # A TPU's loop, or a replica, puts a prefix on the names of ops that the variables must not have.
        name = name.removeprefix(f"{tf.get_default_graph().get_name_scope()}/")
        with tf.variable_scope(None, default_name=name) as scope:
            scope.set_partitioner(None)
            limits = [_variable("min", start), _variable("max", _INITIAL_LIMIT)]
            if self.is_training:
                # Two's complement has one more negative level, unless the range is narrow.
                seen = _extremes(tensor, (1 if is_kernel else 1 - 2 ** (1 - bits)) if symmetric else None)
                limits = list(map(tf.assign if is_kernel else _averaged, limits, seen))
            rounded = tf.fake_quant_with_min_max_vars(tensor, *limits, num_bits=bits, narrow_range=is_kernel)
            if is_active is not None:
                rounded = tf.where_v2(is_active, rounded, tensor, name="delayed_quant")
        graph_edits.reroute(tensor, rounded, consumers)
        self.outputs.add(rounded.op)


def _variable(
    name: str, start: float, dtype: tf.DType = tf.float32, aggregation: object = tf.VariableAggregation.MEAN
) -> tf.Variable:
    initializer = tf.constant_initializer(start)
    return tf.get_variable(name, [], dtype, initializer, trainable=False, aggregation=aggregation)


def _extremes(tensor: tf.Tensor, high_over_low: float | None) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns a range that holds the values and zero, with its two sides in the given ratio if any."""
    low, high = tf.reduce_min(tensor), tf.reduce_max(tensor)
    if high_over_low is None:
        return tf.minimum(low, 0.0), tf.maximum(high, 0.0)
    return tf.minimum(low, -high / high_over_low), tf.maximum(high, -low * high_over_low)


def _averaged(limit: tf.Variable, value: tf.Tensor) -> tf.Tensor:
    """Updates a zero-debiased moving average. Its state's names repeat the scope, as TF1's did."""
    with tf.variable_scope(f"{tf.get_variable_scope().name}/{limit.op.name.rpartition('/')[2]}"):
        biased, count = _variable("biased", 0.0), _variable("local_step", 0.0)
        total = tf.assign_sub(biased, (biased - value) * (1 - _RANGE_DECAY))
        return tf.assign(limit, total / (1 - tf.pow(_RANGE_DECAY, tf.assign_add(count, 1.0))))


def _is_quantized_later(tensor: tf.Tensor) -> bool:
    return any(
        op.type.startswith("FakeQuantWithMinMax")
        or (op.type in ("Identity", "Reshape") and _is_quantized_later(op.outputs[0]))
        for op in tensor.consumers()
    )
