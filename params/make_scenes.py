"""The settings of `bin.make_scenes`."""

import dataclasses

from params.fields import setting
from params.make_records import DETECTION_FORMATS


@dataclasses.dataclass(frozen=True)
class MakeScenesParams:
    output_dir: str = setting("", "The folder in which to create train/ and validation/.", is_path=True)
    train_scenes: int = setting(2000, "The number of training images.", minimum=1, maximum=1_000_000)
    validation_scenes: int = setting(200, "The number of validation images.", minimum=1, maximum=1_000_000)
    image_size: int = setting(96, "The width and height of each image, in pixels.", minimum=32, maximum=2048)
    max_items: int = setting(3, "The largest number of objects in an image.", minimum=1, maximum=10)
    classes: tuple[str, ...] = setting((), "Use only these classes, numbered in this order: Trouser,Bag.")
    annotation_format: str = setting("coco", "The format of the annotation files.", choices=DETECTION_FORMATS)
    input_dir: str = setting(
        "", "MNIST-style IDX files to take the objects from, instead of the bundled sample.", is_path=True
    )
    random_seed: int = setting(0, "The same seed gives the same images.", minimum=0)
    include_masks: bool = setting(
        False, "Write each object's mask too: as run lengths in COCO's format, and otherwise as PNG files."
    )
