"""`keras.preprocessing.image`: Keras-Preprocessing's, with the backend's data format and type as defaults."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from keras_preprocessing import image

from estimators.compat.keras_legacy import backend as K
from estimators.compat.keras_legacy.api.data_utils import Sequence


def _with_backend_defaults(function: Callable[..., Any]) -> Any:
    signature = inspect.signature(function)

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        bound = signature.bind(*args, **kwargs)
        for name, value in (("data_format", K.image_data_format()), ("dtype", K.floatx())):
            if name in signature.parameters and bound.arguments.get(name) is None:
                bound.arguments[name] = value
        return function(*bound.args, **bound.kwargs)

    call.__module__ = __name__
    return call


array_to_img, img_to_array, save_img = map(
    _with_backend_defaults, (image.array_to_img, image.img_to_array, image.save_img)
)


class Iterator(image.Iterator, Sequence):
    pass


class DirectoryIterator(image.DirectoryIterator, Iterator):
    __init__ = _with_backend_defaults(image.DirectoryIterator.__init__)


class NumpyArrayIterator(image.NumpyArrayIterator, Iterator):
    __init__ = _with_backend_defaults(image.NumpyArrayIterator.__init__)


class ImageDataGenerator(image.ImageDataGenerator):
    __init__ = _with_backend_defaults(image.ImageDataGenerator.__init__)
