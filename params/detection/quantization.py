"""The `graph_rewriter` block as typed values. See `typed` for how these classes are filled."""

from dataclasses import dataclass
from typing import Literal

from params.detection.typed import CountOrZero


@dataclass(frozen=True)
class Quantization:
    delay: CountOrZero
    weight_bits: Literal[8]
    activation_bits: Literal[8]


@dataclass(frozen=True)
class GraphRewriter:
    quantization: Quantization
