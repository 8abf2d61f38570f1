"""What named records and a folder of images each give `image_sets`."""

import dataclasses
from collections.abc import Callable

from input_pipelines.tfrecord.records import Dataset


@dataclasses.dataclass(frozen=True)
class ImageSource:
    """The elements are dicts with a `label`, and an `x` that is float32 HWC, from 0 to 255."""

    name: str
    side: int
    colors: int
    nclass: int
    flip: bool
    train_after: Callable[[int], Dataset]  # Shuffled and endless, for a run that has seen so many images.
    test: Callable[[], Dataset]
