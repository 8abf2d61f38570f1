"""Checking the arrays that a model is given, and weighting its losses."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from estimators.compat.keras_legacy import backend as K


def standardize_single_array(x: Any) -> Any:
    if x is None or K.is_tensor(x):
        return x
    array = np.asarray(x) if hasattr(x, "iloc") or not hasattr(x, "ndim") else x
    return np.expand_dims(array, 1) if array.ndim == 1 else array


def standardize_input_data(
    data: Any,
    names: Sequence[str],
    shapes: Any = None,
    check_batch_axis: bool = True,
    exception_prefix: str = "",
) -> list[Any]:
    """Returns one array for each name, from an array, a list or a dict, and checks their shapes."""
    checking = f"Error when checking {exception_prefix}"
    if data is None or not names:
        if data is not None and hasattr(data, "__len__") and len(data):
            raise ValueError(f"{checking}: the model expects no data here, but some was given.")
        return [None] * len(names)
    if isinstance(data, dict):
        if missing := [name for name in names if name not in data]:
            raise ValueError(f'No data provided for "{missing[0]}". Need data for each key in: {list(names)}')
        data = [data[name] for name in names]
    elif (
        not isinstance(data, list | tuple)
        or (len(names) == 1 and not hasattr(data[0], "shape") and not _is_one_list(data))
        or (len(names) == 1 and np.isscalar(data[0]))
    ):
        data = [data]
    if len(data) != len(names):
        raise ValueError(
            f"{checking}: the model expects {len(names)} arrays, for {list(names)}, but got {len(data)}."
        )
    arrays = [standardize_single_array(each) for each in data]
    for name, array, shape in zip(names, arrays, shapes or (), strict=False):
        if shape is None or array is None or K.is_tensor(array):
            continue
        if array.ndim != len(shape):
            raise ValueError(
                f"{checking}: expected {name} to have {len(shape)} dimensions, but got array with shape "
                f"{array.shape}"
            )
        found, wanted = (tuple(each[0 if check_batch_axis else 1 :]) for each in (array.shape, shape))
        if any(size and size != given for size, given in zip(wanted, found, strict=True)):
            raise ValueError(
                f"{checking}: expected {name} to have shape {wanted} but got array with shape {found}"
            )
    return arrays


def _is_one_list(data: Sequence[Any]) -> bool:
    """`[[1, 2, 3]]` is the list of a model's inputs, and its one input has three samples."""
    return len(data) == 1 and isinstance(data[0], list)


def standardize_sample_or_class_weights(
    x_weight: Any, output_names: Sequence[str], weight_type: str
) -> list[Any]:
    """Returns the `sample_weight` or the `class_weight` of each output."""
    if x_weight is None or len(x_weight) == 0:
        return [None] * len(output_names)
    if isinstance(x_weight, list) and len(x_weight) == len(output_names):
        return x_weight
    if isinstance(x_weight, dict) and (len(output_names) != 1 or output_names[0] in x_weight):
        return [x_weight.get(name) for name in output_names]
    if len(output_names) != 1:
        raise ValueError(
            f"{weight_type} must be a list or a dict with an entry for each of {list(output_names)}."
        )
    return [x_weight]


def standardize_weights(
    y: Any, sample_weight: Any = None, class_weight: Any = None, sample_weight_mode: Any = None
) -> Any:
    """Returns the weight of each sample; or in the mode "temporal", of each of its steps."""
    shape = K.int_shape(y) if K.is_tensor(y) else tuple(y.shape)
    rank = 2 if sample_weight_mode == "temporal" else 1
    if rank == 2 and len(shape) < 3:
        raise ValueError(
            'sample_weight_mode="temporal" needs targets of [samples, steps, ...], but their shape is '
            f"{shape}."
        )
    if class_weight is not None and (sample_weight is not None or not isinstance(class_weight, dict)):
        reason = "it is not a dict" if sample_weight is None else "sample_weight is given too"
        warnings.warn(f"class_weight is ignored, as in Keras 2.2.4, because {reason}.", stacklevel=2)
    if sample_weight is not None:
        if np.shape(sample_weight) != shape[:rank]:
            raise ValueError(
                f"sample_weight has the shape {np.shape(sample_weight)}, but the targets need "
                f"{shape[:rank]}. "
                'For a weight for each time step, compile with sample_weight_mode="temporal".'
            )
        return np.asarray(sample_weight)
    if not isinstance(class_weight, dict):
        if None in shape[:rank]:
            raise ValueError(
                f"A tensor that is given as a target needs a fixed batch size, but its shape is {shape}."
            )
        return np.ones(shape[:rank], K.floatx())
    if len(shape) > 2:
        raise ValueError("`class_weight` not supported for 3+ dimensional targets. Use sample_weight.")
    classes = (np.argmax(y, axis=1) if shape[1] > 1 else np.ravel(y)).tolist()
    if missing := set(classes) - class_weight.keys():
        raise ValueError(
            f"`class_weight` must contain all classes in the data, but it lacks {sorted(missing)}."
        )
    return np.array([class_weight[each] for each in classes])


def check_array_length_consistency(inputs: Any, targets: Any, weights: Any = None) -> None:
    arrays = [array for group in (inputs, targets, weights) for array in group or () if array is not None]
    if len({array.shape[0] for array in arrays if not K.is_tensor(array)}) > 1:
        shapes = ", ".join(str(array.shape) for array in arrays)
        raise ValueError(
            "Inputs, targets and weights should have the same number of samples, but have the shapes "
            f"{shapes}."
        )


def weighted_masked_objective(fn: Callable[..., Any] | None) -> Any:
    """Turns a loss or a metric into its mean over what is neither masked nor has the weight 0."""
    if fn is None:
        return None

    def weighted(y_true: Any, y_pred: Any, weights: Any, mask: Any = None) -> Any:
        scores = fn(y_true, y_pred)
        if mask is not None:
            kept = K.cast(mask, K.floatx())
            scores = scores * kept / K.mean(kept)
        if weights is not None:
            scores = K.mean(scores, list(range(K.ndim(weights), K.ndim(scores))))
            scores = scores * weights / K.mean(K.not_equal(weights, 0))
        return K.mean(scores)

    return weighted


def make_batches(size: int, batch_size: int) -> list[tuple[int, int]]:
    return [(start, min(start + batch_size, size)) for start in range(0, size, batch_size)]


def batch_shuffle(index_array: Any, batch_size: int) -> Any:
    """Shuffles whole batches, since HDF5 reads only rising indices. A last, short batch stays last."""
    end = len(index_array) - len(index_array) % batch_size
    return np.append(np.random.permutation(index_array[:end].reshape(-1, batch_size)), index_array[end:])


def iter_sequence_infinite(seq: Any) -> Iterator[Any]:
    while True:
        yield from seq
