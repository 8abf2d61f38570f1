"""`keras.utils.conv_utils`: the arguments and the output sizes of convolutions."""

from collections.abc import Sequence
from typing import Any

from estimators.compat.keras_legacy.generic_utils import transpose_shape


def normalize_tuple(value: Any, n: int, name: str) -> tuple[int, ...]:
    values = value if hasattr(value, "__len__") else [value] * n
    if len(values) != n or not all(hasattr(each, "__int__") for each in values):
        raise ValueError(
            f"The `{name}` argument must be an integer or a tuple of {n} integers, not {value!r}."
        )
    return tuple(int(each) for each in values)


def normalize_padding(value: str) -> str:
    if value.lower() not in ("valid", "same", "causal"):
        raise ValueError(f"padding must be 'valid', 'same' or, in a Conv1D, 'causal'; not {value!r}.")
    return value.lower()


def _padding_added(span: int, padding: str) -> int:
    return {"valid": 0, "same": span - 1, "causal": span - 1, "full": 2 * (span - 1)}[padding]


def conv_output_length(
    input_length: Any, filter_size: int, padding: str, stride: int, dilation: int = 1
) -> Any:
    span = (filter_size - 1) * dilation + 1
    return (
        None if input_length is None else (input_length + _padding_added(span, padding) - span) // stride + 1
    )


def conv_input_length(output_length: Any, filter_size: int, padding: str, stride: int) -> Any:
    return deconv_length(output_length, stride, filter_size, padding, 0)


def deconv_length(
    dim_size: Any,
    stride_size: int,
    kernel_size: int,
    padding: str,
    output_padding: int | None = None,
    dilation: int = 1,
) -> Any:
    if dim_size is None:
        return None
    span = (kernel_size - 1) * dilation + 1
    if output_padding is None:
        return (
            dim_size * stride_size
            + {"valid": max(span - stride_size, 0), "same": 0, "full": 2 - stride_size - span}[padding]
        )
    cut = {"valid": 0, "same": span // 2, "full": span - 1}[padding]
    return (dim_size - 1) * stride_size + span - 2 * cut + output_padding


def split_shape(shape: Sequence[Any], data_format: str) -> tuple[Any, list[Any], Any]:
    """Returns the batch size, the spatial sizes and the number of channels."""
    if data_format == "channels_first":
        return shape[0], list(shape[2:]), shape[1]
    return shape[0], list(shape[1:-1]), shape[-1]


def join_shape(batch: Any, sizes: Sequence[Any], channels: Any, data_format: str) -> tuple[Any, ...]:
    return transpose_shape((batch, *sizes, channels), data_format, range(1, len(sizes) + 1))
