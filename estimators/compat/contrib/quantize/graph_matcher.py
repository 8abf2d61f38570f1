"""`tensorflow.contrib.quantize.python.graph_matcher`: finds patterns of ops in a graph.

The Object Detection API's exporter imports it.
"""

import abc
import itertools
from collections.abc import Iterable, Iterator, Sequence

import tensorflow.compat.v1 as tf


class MatchResult:
    """The op and the tensor that each part of a pattern matched. A part is a pattern, or its name."""

    def __init__(self) -> None:
        self._found: dict[Pattern | str, tuple[tf.Operation, tf.Tensor | None]] = {}

    def add(self, pattern: "Pattern", op: tf.Operation, tensor: tf.Tensor | None) -> None:
        self._found[pattern] = op, tensor
        if pattern.name is not None:
            self._found[pattern.name] = op, tensor

    def merge_from(self, other_match_result: "MatchResult") -> None:
        self._found |= other_match_result._found

    def get_op(self, pattern_or_name: "Pattern | str") -> tf.Operation | None:
        return self._found.get(pattern_or_name, (None, None))[0]

    def get_tensor(self, pattern_or_name: "Pattern | str") -> tf.Tensor | None:
        return self._found.get(pattern_or_name, (None, None))[1]


class Pattern(abc.ABC):
    name: str | None = None

    @abc.abstractmethod
    def match(self, op: tf.Operation, tensor: tf.Tensor | None) -> MatchResult | None:
        """Tries the pattern on an op, whose output `tensor` led there."""


class OpTypePattern(Pattern):
    """An op of a type such as `Mul`, `Add|AddV2` or `*`, whose inputs match `inputs` if any are given."""

    def __init__(
        self,
        op_type: str,
        name: str | None = None,
        inputs: Sequence[Pattern | str] | None = None,
        ordered_inputs: bool = True,
    ) -> None:
        self.name, self._types, self._is_ordered = name, op_type.split("|"), ordered_inputs
        self._inputs = [OpTypePattern(part) if isinstance(part, str) else part for part in inputs or ()]

    def match(self, op: tf.Operation, tensor: tf.Tensor | None) -> MatchResult | None:
        if {"*", op.type}.isdisjoint(self._types) or len(self._inputs) not in (0, len(op.inputs)):
            return None
        for order in [self._inputs] if self._is_ordered else itertools.permutations(self._inputs):
            parts = [part.match(given.op, given) for part, given in zip(order, op.inputs, strict=False)]
            if all(parts):
                result = MatchResult()
                result.add(self, op, tensor)
                for part in filter(None, parts):
                    result.merge_from(part)
                return result
        return None


class OneofPattern(Pattern):
    """The first of several patterns that matches."""

    def __init__(self, sub_patterns: Sequence[Pattern]) -> None:
        self._choices = sub_patterns

    def match(self, op: tf.Operation, tensor: tf.Tensor | None) -> MatchResult | None:
        return next(filter(None, (choice.match(op, tensor) for choice in self._choices)), None)


class GraphMatcher:
    def __init__(self, pattern: Pattern) -> None:
        self._pattern = pattern

    def match_op(self, op: tf.Operation) -> MatchResult | None:
        return self._pattern.match(op, None)

    def match_ops(self, ops: Iterable[tf.Operation]) -> Iterator[MatchResult]:
        return filter(None, map(self.match_op, ops))

    def match_graph(self, graph: tf.Graph) -> Iterator[MatchResult]:
        return self.match_ops(graph.get_operations())
