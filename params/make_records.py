"""The settings of `bin.make_records`."""

import dataclasses

from estimators.errors import UsageError
from params.fields import setting

DETECTION_FORMATS = ("coco", "voc", "csv", "yolo")

_ONLY_FOR_DETECTION = (
    "annotations",
    "validation_annotations",
    "label_map_path",
    "exif_boxes",
    "include_masks",
)
_ONLY_FOR_CLASSIFICATION = (
    "first_label",
    "classes",
    "train_per_class",
    "validation_per_class",
    "l2l_valid_fraction",
    "l2l_valid_per_class",
)


@dataclasses.dataclass(frozen=True)
class MakeRecordsParams:
    input_dir: str = setting(
        "", "The folder of the images, and of their labels or annotations.", is_path=True
    )
    output_dir: str = setting(
        "", "The folder for the shards, and for dataset.json or label_map.pbtxt.", is_path=True
    )
    input_format: str = setting(
        "auto",
        "The format of input_dir. By default it is detected from the files.",
        choices=("auto", "class_folders", "idx", "svhn", *DETECTION_FORMATS),
    )
    validation_fraction: float = setting(
        0.1,
        "The fraction of each class to hold out, if the input has no validation split.",
        minimum=0,
        maximum=0.9,
    )
    images_per_shard: int = setting(1024, "The largest number of images in one TFRecord file.", minimum=1)
    random_seed: int = setting(0, "Seeds the split and the order of the records.", minimum=0)
    skip_bad_records: bool = setting(
        False, "Leave out images that are unreadable or wrongly annotated, and report how many there were."
    )

    first_label: int = setting(
        1, "The first class's number. ImageNet's records count from 1.", minimum=0, maximum=1
    )
    classes: tuple[str, ...] = setting((), "Keep only these classes, numbered in this order: cat,dog.")
    train_per_class: int = setting(0, "Keep at most this many training images of a class. 0: all.", minimum=0)
    validation_per_class: int = setting(
        0, "Keep at most this many validation images of a class. 0: all.", minimum=0
    )
    l2l_valid_fraction: float = setting(
        0.0,
        "For L2TL: also write the training images as l2l_train and l2l_valid, with this fraction of each "
        "class in l2l_valid.",
        minimum=0,
        maximum=0.9,
    )
    l2l_valid_per_class: int = setting(
        0,
        "For L2TL: write all the training images as l2l_train, and as l2l_valid up to this many of each "
        "class, from the validation images that validation_per_class leaves over.",
        minimum=0,
    )

    annotations: str = setting(
        "",
        "The COCO or CSV file, or the folder of VOC or YOLO files, to train on. "
        "By default the annotations are found in input_dir.",
        is_path=True,
    )
    validation_annotations: str = setting(
        "", "The annotations to validate on, if --annotations is given.", is_path=True
    )
    label_map_path: str = setting("", "Number the boxes' classes by this label map.", is_path=True)
    exif_boxes: str = setting(
        "auto",
        "For a photo with an EXIF orientation: whether its boxes were drawn on it upright or as stored. "
        "auto goes by the annotated width and height.",
        choices=("auto", "upright", "stored"),
    )
    include_masks: bool = setting(
        False, "Store each object's mask too, for Mask R-CNN: from polygons, run lengths or PNG files."
    )

    def __post_init__(self) -> None:
        if self.l2l_valid_fraction and self.l2l_valid_per_class:
            raise UsageError(
                "l2l_valid_fraction and l2l_valid_per_class both cut l2l_valid. Give one of them."
            )
        for name, needed in (
            ("l2l_valid_per_class", "validation_per_class"),
            ("validation_annotations", "annotations"),
        ):
            if getattr(self, name) and not getattr(self, needed):
                raise UsageError(f"--{name} needs --{needed} too. See --help.")

    def check_applies_to(self, input_format: str) -> None:
        """Refuses a setting that would have no effect on this kind of input."""
        for name in _ONLY_FOR_CLASSIFICATION if input_format in DETECTION_FORMATS else _ONLY_FOR_DETECTION:
            if getattr(self, name) != getattr(MakeRecordsParams, name):
                raise UsageError(
                    f"--{name} does not apply to {self.input_dir}, whose input_format is {input_format}. "
                    "Leave it out, or give another --input_format."
                )
