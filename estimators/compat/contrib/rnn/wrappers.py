"""Cells that add something around another cell."""

import math
from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow.python.framework import op_def_registry
from tensorflow.python.ops.rnn_cell_impl import assert_like_rnncell

from estimators.compat.contrib.rnn.base import Activation, RNNCell, SizedCell
from estimators.compat.contrib.sequence_math import additive_scores, depth_of, linear, weighted_sum


class _Wrapper(RNNCell):
    """Has the state and the output size of the cell inside."""

    def __init__(self, cell: Any, reuse: Any = None) -> None:
        super().__init__(_reuse=reuse)
        assert_like_rnncell("cell", cell)
        self._cell = cell

    @property
    def state_size(self) -> Any:
        return self._cell.state_size

    @property
    def output_size(self) -> Any:
        return self._cell.output_size

    def zero_state(self, batch_size: Any, dtype: Any) -> Any:
        with tf.name_scope(f"{type(self).__name__}ZeroState"):
            return self._cell.zero_state(batch_size, dtype)


class EmbeddingWrapper(_Wrapper):
    """Takes ids, and gives the cell their embeddings."""

    def __init__(
        self,
        cell: Any,
        embedding_classes: int,
        embedding_size: int,
        initializer: Any = None,
        reuse: Any = None,
    ) -> None:
        super().__init__(cell, reuse)
        if min(embedding_classes, embedding_size) < 1:
            raise ValueError(
                f"embedding_classes ({embedding_classes}) and embedding_size ({embedding_size}) "
                "must be positive."
            )
        self._shape, self._initializer = [embedding_classes, embedding_size], initializer

    def call(self, inputs: tf.Tensor, state: Any) -> tuple[Any, Any]:
        unit_variance = tf.random_uniform_initializer(-math.sqrt(3), math.sqrt(3))
        initializer = self._initializer or tf.get_variable_scope().initializer or unit_variance
        with tf.device("/cpu:0"):
            table = tf.get_variable("embedding", self._shape, tf.nest.flatten(state)[0].dtype, initializer)
            embedded = tf.nn.embedding_lookup(table, tf.reshape(inputs, [-1]))
        return self._cell(embedded, state)


def _project(values: Any, size: int, activation: Activation | None) -> tf.Tensor:
    projected = linear(values, size, bias=True)
    return activation(projected) if activation else projected


class InputProjectionWrapper(_Wrapper):
    """Puts a dense layer before the cell."""

    def __init__(
        self,
        cell: Any,
        num_proj: int,
        activation: Activation | None = None,
        input_size: int | None = None,  # TensorFlow 1.15 ignored it.
        reuse: Any = None,
    ) -> None:
        super().__init__(cell, reuse)
        self._num_proj, self._activation = num_proj, activation

    def call(self, inputs: Any, state: Any) -> tuple[Any, Any]:
        return self._cell(_project(inputs, self._num_proj, self._activation), state)


class OutputProjectionWrapper(_Wrapper):
    """Puts a dense layer after the cell."""

    def __init__(
        self, cell: Any, output_size: int, activation: Activation | None = None, reuse: Any = None
    ) -> None:
        super().__init__(cell, reuse)
        if output_size < 1:
            raise ValueError(f"output_size is {output_size}, but must be positive.")
        self._output_size, self._activation = output_size, activation

    @property
    def output_size(self) -> int:
        return self._output_size

    def call(self, inputs: Any, state: Any) -> tuple[tf.Tensor, Any]:
        output, state = self._cell(inputs, state)
        return _project(output, self._output_size, self._activation), state


class HighwayWrapper(_Wrapper):
    """Mixes the cell's input into its output through a gate. Its variables are in the caller's scope."""

    def __init__(
        self, cell: Any, couple_carry_transform_gates: bool = True, carry_bias_init: float = 1.0
    ) -> None:
        super().__init__(cell)
        self._coupled, self._carry_bias_init = couple_carry_transform_gates, carry_bias_init

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> tuple[Any, Any]:
        outputs, state = self._cell(inputs, state, scope=scope)
        return tf.nest.map_structure(self._mix, inputs, outputs), state

    def _mix(self, inputs: tf.Tensor, outputs: tf.Tensor) -> tf.Tensor:
        inputs.shape.assert_is_compatible_with(outputs.shape)
        depth = depth_of(inputs.shape)

        def gate(name: str, first_bias: float) -> tf.Tensor:
            kernel = tf.get_variable(f"{name}_w", [depth, depth])
            bias = tf.get_variable(f"{name}_b", [depth], initializer=tf.constant_initializer(first_bias))
            return tf.sigmoid(tf.nn.xw_plus_b(inputs, kernel, bias))

        carry = gate("carry", self._carry_bias_init)
        transform = 1 - carry if self._coupled else gate("transform", -self._carry_bias_init)
        return inputs * carry + outputs * transform


class CompiledWrapper(_Wrapper):
    """Marks the cell's ops for compilation by XLA."""

    def __init__(self, cell: Any, compile_stateful: bool = False) -> None:
        super().__init__(cell)
        self._compile_stateful = compile_stateful

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> tuple[Any, Any]:
        def is_compiled(node: tf.NodeDef) -> bool:
            return self._compile_stateful or not op_def_registry.get(node.op).is_stateful

        with tf.xla.experimental.jit_scope(compile_ops=is_compiled):
            return self._cell(inputs, state, scope=scope)


class AttentionCellWrapper(SizedCell):
    """Lets a cell attend to its own last `attn_length` outputs.

    The state is the cell's state, the last attention, and those outputs side by side.
    """

    def __init__(
        self,
        cell: Any,
        attn_length: int,
        attn_size: int | None = None,
        attn_vec_size: int | None = None,
        input_size: int | None = None,
        state_is_tuple: bool = True,
        reuse: Any = None,
    ) -> None:
        assert_like_rnncell("cell", cell)
        if tf.nest.is_nested(cell.state_size) and not state_is_tuple:
            raise ValueError(f"The cell's state is the tuple {cell.state_size}, so pass state_is_tuple=True.")
        if attn_length < 1:
            raise ValueError(f"attn_length is {attn_length}, but must be positive.")
        size = attn_size or cell.output_size
        sizes = (cell.state_size, size, size * attn_length)
        super().__init__(sizes if state_is_tuple else sum(sizes), size, reuse)
        self._cell, self._sizes, self._state_is_tuple = cell, sizes, state_is_tuple
        self._attn_length, self._attn_vec_size, self._input_size = (
            attn_length,
            attn_vec_size or size,
            input_size,
        )

    def call(self, inputs: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        size = self.output_size
        cell_state, attention, history = state if self._state_is_tuple else tf.split(state, self._sizes, 1)
        cell_inputs = linear([inputs, attention], self._input_size or depth_of(inputs.shape), bias=True)
        cell_output, cell_state = self._cell(cell_inputs, cell_state)
        with tf.variable_scope("attention"):
            kernel = tf.get_variable("attn_w", [1, 1, size, self._attn_vec_size])
            vector = tf.get_variable("attn_v", [self._attn_vec_size])
            memory = tf.reshape(history, [-1, self._attn_length, size])
            query = linear(cell_state, self._attn_vec_size, bias=True)
            scores = additive_scores(query, tf.matmul(memory, kernel[0]), vector)
            attention = weighted_sum(tf.nn.softmax(scores), memory)
        with tf.variable_scope("attn_output_projection"):
            output = linear([cell_output, attention], size, bias=True)
        state = (cell_state, attention, tf.concat([history[:, size:], output], 1))
        return output, state if self._state_is_tuple else tf.concat(state, 1)
