"""`AttentionWrapper`: a cell that attends to a memory at each step, and feeds the result to its next step."""

import collections
from collections.abc import Callable, Iterable
from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow.python.ops.rnn_cell_impl import _zero_state_tensors, assert_like_rnncell

from estimators.compat.contrib.seq2seq.attention import AttentionMechanism
from estimators.compat.contrib.sequence_math import depth_of, size_of, weighted_sum
from estimators.compat.contrib.shape_checks import with_same_shape

_BATCH_MISMATCH = (
    "The batch size of the attention's memory differs from that of the decoder. For beam search, repeat the "
    "memory, its lengths and the initial state with tile_batch, and pass batch_size * beam_width "
    "to zero_state."
)


class AttentionWrapperState(
    collections.namedtuple(
        "AttentionWrapperState", "cell_state attention time alignments alignment_history attention_state"
    )
):
    """The wrapper's state. With several mechanisms, each of the last three fields is a tuple."""

    def clone(self, **kwargs: Any) -> "AttentionWrapperState":
        """Returns a copy with some fields replaced by tensors of the same shapes."""

        def checked(old: Any, new: Any) -> Any:
            are_tensors = isinstance(old, tf.Tensor) and isinstance(new, tf.Tensor)
            return with_same_shape(old, new) if are_tensors and new is not old else new

        return tf.nest.map_structure(checked, self, self._replace(**kwargs))


def attend(
    attention_mechanism: Any, cell_output: tf.Tensor, attention_state: Any, attention_layer: Any
) -> tuple[tf.Tensor, tf.Tensor, Any]:
    """Returns one mechanism's attention, alignments and next state."""
    alignments, next_state = attention_mechanism(cell_output, state=attention_state)
    attention = weighted_sum(alignments, attention_mechanism.values)
    if attention_layer is not None:
        attention = attention_layer(tf.concat([cell_output, attention], 1))
    return attention, alignments, next_state


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, list | tuple) else (value,)


class AttentionWrapper(tf.nn.rnn_cell.RNNCell):
    """Wraps a cell with one attention mechanism, or with a list of them whose results are concatenated."""

    def __init__(
        self,
        cell: Any,
        attention_mechanism: Any,
        attention_layer_size: Any = None,
        alignment_history: bool = False,
        cell_input_fn: Callable[[Any, tf.Tensor], Any] | None = None,
        output_attention: bool = True,
        initial_cell_state: Any = None,
        name: str | None = None,
        attention_layer: Any = None,
        attention_fn: Callable[..., Any] | None = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(name=name, dtype=dtype)
        assert_like_rnncell("cell", cell)
        self._cell = cell
        self._is_multi = isinstance(attention_mechanism, list | tuple)
        self._attention_mechanisms = _as_tuple(attention_mechanism)
        for mechanism in self._attention_mechanisms:
            if not isinstance(mechanism, AttentionMechanism):
                raise TypeError(
                    f"attention_mechanism must be an AttentionMechanism, but it is {mechanism!r}."
                )
        self._attention_layers = self._layers_for(attention_layer_size, attention_layer)
        self._attention_layer_size = self._attention_depth(attention_layer_size)
        self._cell_input_fn = cell_input_fn or (lambda inputs, attention: tf.concat([inputs, attention], -1))
        self._attention_fn = attention_fn or attend
        self._output_attention, self._alignment_history = output_attention, alignment_history
        self._initial_cell_state = None
        if initial_cell_state is not None:
            with tf.name_scope(name, "AttentionWrapperInit"):
                batch_size = size_of(tf.nest.flatten(initial_cell_state)[-1], 0)
                self._initial_cell_state = self._checked(initial_cell_state, batch_size)

    def _layers_for(self, sizes: Any, layers: Any) -> tuple[Any, ...] | None:
        if sizes is not None and layers is not None:
            raise ValueError("Pass either attention_layer_size or attention_layer, not both.")
        if sizes is None and layers is None:
            return None
        given = _as_tuple(layers if sizes is None else sizes)
        if len(given) != len(self._attention_mechanisms):
            raise ValueError(
                f"There are {len(self._attention_mechanisms)} attention mechanisms, but {len(given)} "
                "attention layers. Give one for each."
            )
        if sizes is None:
            return given
        return tuple(
            tf.layers.Dense(size, use_bias=False, name="attention_layer", dtype=mechanism.dtype)
            for size, mechanism in zip(given, self._attention_mechanisms, strict=True)
        )

    def _attention_depth(self, sizes: Any) -> int:
        if sizes is not None:
            return sum(_as_tuple(sizes))
        depths = [depth_of(mechanism.values.shape) for mechanism in self._attention_mechanisms]
        if self._attention_layers is None:
            return sum(depths)
        return sum(
            depth_of(layer.compute_output_shape([None, self._cell.output_size + depth]))
            for layer, depth in zip(self._attention_layers, depths, strict=True)
        )

    def _batch_size_checks(self, batch_size: Any, error_message: str) -> list[tf.Operation]:
        return [
            tf.assert_equal(batch_size, mechanism.batch_size, message=error_message)
            for mechanism in self._attention_mechanisms
        ]

    def _checked(self, tensors: Any, batch_size: Any) -> Any:
        with tf.control_dependencies(self._batch_size_checks(batch_size, _BATCH_MISMATCH)):
            return tf.nest.map_structure(tf.identity, tensors)

    def _item_or_tuple(self, seq: Iterable[Any]) -> Any:
        """Returns one value for each mechanism as the state holds it."""
        return tuple(seq) if self._is_multi else next(iter(seq))

    @property
    def output_size(self) -> Any:
        return self._attention_layer_size if self._output_attention else self._cell.output_size

    @property
    def state_size(self) -> AttentionWrapperState:
        sizes = [mechanism.alignments_size for mechanism in self._attention_mechanisms]
        return AttentionWrapperState(
            cell_state=self._cell.state_size,
            attention=self._attention_layer_size,
            time=tf.TensorShape([]),
            alignments=self._item_or_tuple(sizes),
            alignment_history=self._item_or_tuple(size if self._alignment_history else () for size in sizes),
            attention_state=self._item_or_tuple(each.state_size for each in self._attention_mechanisms),
        )

    def zero_state(self, batch_size: Any, dtype: Any) -> AttentionWrapperState:
        def history(first: tf.Tensor) -> Any:
            if not self._alignment_history:
                return ()
            return tf.TensorArray(dtype, size=0, dynamic_size=True, element_shape=first.shape)

        with tf.name_scope(f"{type(self).__name__}ZeroState"):
            cell_state = self._initial_cell_state
            if cell_state is None:
                cell_state = self._cell.get_initial_state(batch_size=batch_size, dtype=dtype)
            mechanisms = self._attention_mechanisms
            alignments = [each.initial_alignments(batch_size, dtype) for each in mechanisms]
            return AttentionWrapperState(
                cell_state=self._checked(cell_state, batch_size),
                attention=_zero_state_tensors(self._attention_layer_size, batch_size, dtype),
                time=tf.zeros([], tf.int32),
                alignments=self._item_or_tuple(alignments),
                alignment_history=self._item_or_tuple(map(history, alignments)),
                attention_state=self._item_or_tuple(
                    each.initial_state(batch_size, dtype) for each in mechanisms
                ),
            )

    def call(self, inputs: Any, state: AttentionWrapperState) -> tuple[tf.Tensor, AttentionWrapperState]:
        if not isinstance(state, AttentionWrapperState):
            raise TypeError(
                f"The state must be an AttentionWrapperState, but it is a {type(state).__name__}. To start "
                "from an encoder's state, use zero_state(batch_size, dtype).clone(cell_state=encoder_state)."
            )
        cell_output, cell_state = self._cell(self._cell_input_fn(inputs, state.attention), state.cell_state)
        cell_output = self._checked(cell_output, size_of(cell_output, 0))
        old_states, histories = (
            field if self._is_multi else [field] for field in (state.attention_state, state.alignment_history)
        )
        layers = self._attention_layers or [None] * len(old_states)
        results = [
            self._attention_fn(mechanism, cell_output, old_state, layer)
            for mechanism, old_state, layer in zip(
                self._attention_mechanisms, old_states, layers, strict=True
            )
        ]
        attentions, alignments, attention_states = zip(*results, strict=True)
        if self._alignment_history:
            histories = [past.write(state.time, now) for past, now in zip(histories, alignments, strict=True)]
        attention = tf.concat(attentions, 1)
        next_state = AttentionWrapperState(
            cell_state=cell_state,
            attention=attention,
            time=state.time + 1,
            alignments=self._item_or_tuple(alignments),
            alignment_history=self._item_or_tuple(histories),
            attention_state=self._item_or_tuple(attention_states),
        )
        return attention if self._output_attention else cell_output, next_state
