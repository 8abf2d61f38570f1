"""Keras 1's arguments, which Keras 2.2.4 still accepted, and its `keras.legacy.interfaces`."""

import functools
import inspect
import warnings
from collections.abc import Callable, Collection, Sequence
from typing import Any

# An old name stands for those of its new names that the function has.
_RENAMED = {
    "W_constraint": "kernel_constraint embeddings_constraint",
    "W_regularizer": "kernel_regularizer embeddings_regularizer",
    "U_regularizer": "recurrent_regularizer",
    "b_constraint": "bias_constraint",
    "b_regularizer": "bias_regularizer",
    "beta_init": "beta_initializer",
    "bias": "use_bias",
    "border_mode": "padding",
    "consume_less": "implementation",
    "dim_ordering": "data_format",
    "dropout_U": "recurrent_dropout",
    "dropout_W": "dropout",
    "filter_length": "kernel_size",
    "forget_bias_init": "unit_forget_bias",
    "gamma_init": "gamma_initializer",
    "init": "kernel_initializer embeddings_initializer alpha_initializer depthwise_initializer "
    "pointwise_initializer",
    "inner_activation": "recurrent_activation",
    "inner_init": "recurrent_initializer",
    "input_dtype": "dtype",
    "length": "size",
    "max_q_size": "max_queue_size",
    "nb_epoch": "epochs",
    "nb_filter": "filters",
    "nb_val_samples": "validation_steps",
    "nb_worker": "workers",
    "output_dim": "units",
    "p": "rate",
    "pickle_safe": "use_multiprocessing",
    "pool_length": "pool_size",
    "samples_per_epoch": "steps_per_epoch",
    "sigma": "stddev",
    "stride": "strides",
    "subsample": "strides",
    "subsample_length": "strides",
    "val_samples": "steps",
}
_VALUES: dict[str, dict[Any, Any]] = {
    "consume_less": {"cpu": 0, "mem": 1, "gpu": 2},
    "dim_ordering": {"tf": "channels_last", "th": "channels_first", "default": None},
}
_KERNEL_SIZES = {2: ("nb_row", "nb_col"), 3: ("kernel_dim1", "kernel_dim2", "kernel_dim3")}


def rename(kwargs: dict[str, Any], accepted: Collection[str]) -> None:
    """Gives the keyword arguments their Keras 2 names."""
    for old in [name for name in kwargs if name in _RENAMED and name not in accepted]:
        if new_names := [name for name in _RENAMED[old].split() if name in accepted]:
            value = kwargs.pop(old)
            if old == "forget_bias_init":  # Any other value was ignored, which leaves the default.
                value = True
            for new in new_names:
                if new in kwargs:
                    raise TypeError(f"Pass either `{new}` or its Keras 1 name `{old}`, not both.")
                kwargs[new] = _VALUES[old].get(value, value) if old in _VALUES else value


def join_kernel_size(args: Sequence[Any], kwargs: dict[str, Any], rank: int) -> Sequence[Any]:
    """Reads `Conv2D(n, 3, 3)` as a 3 x 3 kernel, and not as a kernel and a stride."""
    named = [kwargs.pop(name) for name in _KERNEL_SIZES[rank] if name in kwargs]
    sizes = [*args[1 : 1 + rank], *named]
    if len(sizes) != rank or not all(isinstance(size, int) for size in sizes):
        if named:
            raise TypeError(f"A kernel of {rank} dimensions needs all of {_KERNEL_SIZES[rank]}.")
        return args
    if not named and kwargs.keys() & {"padding", "strides", "data_format"}:
        raise ValueError(
            f"The positional arguments {tuple(args)} are Keras 1's way to give a kernel size, but the "
            "keyword "
            "arguments are Keras 2's. Pass kernel_size= and strides= by name."
        )
    # A Deconvolution2D had the output's shape next, which is now computed.
    if any(not isinstance(each, list | tuple) for each in args[1 + rank :]):
        raise TypeError(
            f"The positional arguments {tuple(args)} are ambiguous. Pass those after the kernel size by name."
        )
    kwargs["kernel_size"] = tuple(sizes)
    return args[:1]


def join_input_shape(kwargs: dict[str, Any]) -> None:
    """Reads the `input_length` and `input_dim` of a layer for sequences."""
    if "input_dim" in kwargs:
        kwargs["input_shape"] = kwargs.pop("input_length", None), kwargs.pop("input_dim")


def _accepting(prepare: Callable[[Sequence[Any], dict[str, Any]], Sequence[Any]] | None = None) -> Any:
    """Makes a decorator for methods. `prepare` converts what a mere change of names cannot."""

    def decorate(method: Callable[..., Any]) -> Callable[..., Any]:
        accepted = inspect.signature(method).parameters

        @functools.wraps(method)
        def converted(self: Any, *args: Any, **kwargs: Any) -> Any:
            positional = prepare(args, kwargs) if prepare else args
            rename(kwargs, accepted)
            return method(self, *positional, **kwargs)

        return converted

    decorate.__module__ = __name__
    return decorate


def _samples_to_steps(args: Sequence[Any], kwargs: dict[str, Any]) -> Sequence[Any]:
    if "samples_per_epoch" in kwargs:
        generator = args[0] if args else kwargs["generator"]
        if hasattr(generator, "batch_size"):
            kwargs["samples_per_epoch"] //= generator.batch_size
        else:
            warnings.warn(
                "The generator has no batch_size, so samples_per_epoch counts batches, as in Keras 2.2.4.",
                stacklevel=3,
            )
    return args


def _loss_first(args: Sequence[Any], kwargs: dict[str, Any]) -> Sequence[Any]:
    """Keras 2.0 had `get_updates(params, constraints, loss)`."""
    kwargs.pop("constraints", None)
    if args and isinstance(args[0], list | tuple):
        kwargs.update(zip(("params", "loss"), args[::2], strict=False))
        return ()
    return args


def _name_first(args: Sequence[Any], kwargs: dict[str, Any]) -> Sequence[Any]:
    """Keras 2.0 had `add_weight(shape, name=...)`."""
    if args and isinstance(args[0], list | tuple):
        kwargs["shape"] = args[0]
        return args[1:]
    return args


def generate_legacy_interface(
    allowed_positional_args: Any = None,
    conversions: Sequence[tuple[str, str]] | None = None,
    preprocessor: Callable[..., Any] | None = None,
    value_conversions: dict[str, dict[Any, Any]] | None = None,
    object_type: str = "class",
) -> Any:
    """Makes a decorator from a program's own table of old names."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def converted(*args: Any, **kwargs: Any) -> Any:
            if preprocessor:
                args, kwargs, _ = preprocessor(args, kwargs)
            for name, values in (value_conversions or {}).items():
                if name in kwargs:
                    kwargs[name] = values.get(kwargs[name], kwargs[name])
            new_names = dict(conversions or ())
            return function(*args, **{new_names.get(name, name): value for name, value in kwargs.items()})

        return converted

    return decorate


legacy_support = _accepting()
legacy_add_weight_support = _accepting(_name_first)
legacy_generator_methods_support = _accepting(_samples_to_steps)
legacy_get_updates_support = _accepting(_loss_first)
legacy_conv2d_support = _accepting(functools.partial(join_kernel_size, rank=2))
legacy_conv3d_support = _accepting(functools.partial(join_kernel_size, rank=3))
legacy_convlstm2d_support = legacy_deconv2d_support = legacy_separable_conv2d_support = legacy_conv2d_support
_RENAMING_ONLY = """
    batchnorm conv1d cropping2d cropping3d dense dropout embedding gaussiandropout gaussiannoise
    global_pooling input lambda model_constructor pooling1d pooling2d pooling3d prelu recurrent
    spatialdropout1d spatialdropoutNd upsampling1d upsampling2d upsampling3d zeropadding2d zeropadding3d
"""
globals().update({f"legacy_{layer}_support": legacy_support for layer in _RENAMING_ONLY.split()})
