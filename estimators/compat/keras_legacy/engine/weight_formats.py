"""Converting weights that Keras 1, Theano or the cuDNN layers stored."""

from typing import Any

import numpy as np

from estimators.compat.keras_legacy import backend as K

_CONVOLUTIONS = ("Conv1D", "Conv2D", "Conv3D", "Conv2DTranspose", "ConvLSTM2D")
# Keras 1 stored (kernel, recurrent kernel, bias) for each gate. These are the gates' places, in today's
# order.
_KERAS_1_GATES = {"GRU": (0, 1, 2), "LSTM": (0, 2, 1, 3), "ConvLSTM2D": (0, 2, 1, 3)}


def convert_kernel(kernel: Any) -> Any:
    """Mirrors a kernel: Theano convolves, where TensorFlow correlates."""
    if not 3 <= np.ndim(kernel) <= 5:
        raise ValueError(
            f"A convolution's kernel has 3 to 5 dimensions, but this has the shape {np.shape(kernel)}."
        )
    return np.flip(kernel, tuple(range(np.ndim(kernel) - 2))).copy()


def preprocess_weights_for_loading(
    layer: Any,
    weights: list[Any],
    original_keras_version: str | None = None,
    original_backend: str | None = None,
    reshape: bool = False,
) -> list[Any]:
    kind, origin = type(layer).__name__, (original_keras_version, original_backend)
    if not weights:
        return weights
    if kind == "TimeDistributed":
        return preprocess_weights_for_loading(layer.layer, weights, *origin)
    if kind == "Bidirectional":
        halves = weights[: len(weights) // 2], weights[len(weights) // 2 :]
        return [
            value
            for half in halves
            for value in preprocess_weights_for_loading(layer.forward_layer, half, *origin)
        ]
    if kind in ("Model", "Sequential"):
        return _convert_nested(layer, weights, origin)
    weights = _from_keras_1(layer, kind, list(weights)) if original_keras_version == "1" else list(weights)
    if kind in _CONVOLUTIONS:
        if original_backend == "theano":
            kernels = 2 if kind == "ConvLSTM2D" else 1
            weights[:kernels] = map(convert_kernel, weights[:kernels])
        wanted = K.int_shape(layer.weights[0])
        if reshape and weights[0].size == np.prod(wanted):
            weights[0] = weights[0].reshape(wanted)
        elif (
            weights[0].shape != wanted
            and weights[0].ndim == 4
            and weights[0].transpose(3, 2, 0, 1).shape == wanted
        ):
            weights[0] = weights[0].transpose(3, 2, 0, 1)
    return _between_cudnn_and_plain(layer, kind, weights)


def _convert_nested(model: Any, weights: list[Any], origin: tuple[Any, Any]) -> list[Any]:
    """A nested model is stored as one layer: all its trainable weights, then the others."""
    if len(weights) != len(model.weights):
        return weights
    values = dict(zip(model.weights, weights, strict=True))
    for layer in model.layers:
        converted = preprocess_weights_for_loading(
            layer, [values[weight] for weight in layer.weights], *origin
        )
        values.update(zip(layer.weights, converted, strict=True))
    return [values[weight] for weight in model.weights]


def _from_keras_1(layer: Any, kind: str, weights: list[Any]) -> list[Any]:
    gates = _KERAS_1_GATES.get(kind, ())
    channels_first = getattr(layer, "data_format", None) == "channels_first"
    if len(weights) == 3 * len(gates):
        if kind == "ConvLSTM2D" and channels_first:
            weights = [value.transpose(2, 3, 1, 0) if value.ndim == 4 else value for value in weights]
        return [np.concatenate([weights[3 * gate + part] for gate in gates], axis=-1) for part in range(3)]
    kernel = weights[0]
    if kind == "Conv1D" and kernel.ndim == 4:
        is_ordered = kernel.shape[:2] == (layer.kernel_size[0], 1) and kernel.shape[3] == layer.filters
        kernel = (kernel if is_ordered else kernel.transpose(2, 3, 1, 0))[:, 0]
    elif kind == "Conv2DTranspose":
        kernel = kernel.transpose((2, 3, 0, 1) if channels_first else (0, 1, 3, 2))
    elif kind in ("Conv2D", "Conv3D") and channels_first:
        kernel = kernel.transpose(*range(2, kernel.ndim), 1, 0)
    return [kernel, *weights[1:]]


def _between_cudnn_and_plain(layer: Any, kind: str, weights: list[Any]) -> list[Any]:
    """cuDNN reads each gate's matrix row by row as its transpose, and has two biases for each gate."""
    gates = {"LSTM": 4, "GRU": 3}.get(kind.removeprefix("CuDNN"))
    if gates is None or len(weights) != 3:
        return weights
    *kernels, bias = weights
    width, wants_cudnn = kernels[1].shape[1], kind.startswith("CuDNN")
    if (bias.shape == (2 * width,)) == wants_cudnn:
        return weights
    if gates == 3 and not (bias.ndim == 2 if wants_cudnn else layer.reset_after):
        raise ValueError(
            f"The layer {layer.name} cannot take these weights: a CuDNNGRU equals a GRU with "
            "reset_after=True."
        )
    if wants_cudnn:
        bias = bias.ravel() if gates == 3 else np.tile(bias / 2, 2)
    else:
        bias = bias.reshape(2, width) if gates == 3 else bias[:width] + bias[width:]

    def convert(matrix: Any) -> Any:
        return matrix.T.reshape(matrix.shape) if wants_cudnn else matrix.reshape(matrix.shape[::-1]).T

    return [*(np.hstack([convert(part) for part in np.hsplit(kernel, gates)]) for kernel in kernels), bias]
