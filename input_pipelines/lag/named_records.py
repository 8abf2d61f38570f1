"""The TFRecord files that the original LAG's `create_datasets.py` writes, by the names that it gave them."""

import dataclasses
import functools
import os
from collections.abc import Sequence

import tensorflow.compat.v1 as tf

from estimators import files
from estimators.errors import UsageError, first_few
from input_pipelines.images import decoding, file_patterns
from input_pipelines.lag.image_source import ImageSource
from input_pipelines.tfrecord import records, resumed_records, shards
from input_pipelines.tfrecord.records import Dataset
from params.common import ReaderParams
from params.lag import ImageSetParams

DIRECTORY_VARIABLE = "ML_DATA"
SUMMARY = (
    "cifar10, mnist, svhn, and celeba, imagenet, all or lsun_<category> with 32, 64, 128 or 256 at the end"
)

_SIDES = (32, 64, 128, 256)
_LSUN = (
    "bedroom",
    "bridge",
    "church_outdoor",
    "classroom",
    "conference_room",
    "dining_room",
    "kitchen",
    "living_room",
    "restaurant",
    "tower",
)
_SHUFFLED_RECORDS = 1024


@dataclasses.dataclass(frozen=True)
class _Format:
    name: str  # Of the run's folder.
    train: Sequence[str]  # File names or patterns.
    test: Sequence[str]
    side: int
    nclass: int
    colors: int = 3
    flip: bool = True
    is_resized: bool = True
    margins: tuple[int, int] = (0, 0)  # Rows and columns that are cut from each side first.
    attributes: int = 0
    keys: tuple[str, str] = ("image", "label")
    first_label: int = 0


def _files(stem: str, *splits: str) -> list[str]:
    return [f"{stem}-{split}.tfrecord" for split in splits]


def _all_formats() -> dict[str, list[_Format]]:
    """Returns name -> the formats that it alternates between."""
    small = functools.partial(_Format, nclass=10, is_resized=False)
    single = [
        small("cifar10", _files("cifar10", "train"), _files("cifar10", "test"), 32),
        small("mnist", _files("mnist", "train"), _files("mnist", "test"), 28, colors=1, flip=False),
        small("svhn", _files("svhn", "train", "extra"), _files("svhn", "test"), 32, flip=False),
    ]
    formats = {}
    for side in _SIDES:
        splits = _files("celeba", "train"), _files("celeba", "test")
        celeba = _Format(f"celeba{side}", *splits, side, nclass=10177, margins=(30, 10), attributes=40)
        lsun = [
            _Format(
                f"{kind}{side}",
                _files(f"lsun_{kind}", "train"),
                _files(f"lsun_{kind}", "val"),
                side,
                nclass=0,
            )
            for kind in _LSUN
        ]
        splits = ["imagenet-2012-tfrecord/train-*-of-01024"], ["imagenet-2012-tfrecord/validation-*-of-00128"]
        keys = "image/encoded", "image/class/label"
        single += [
            celeba,
            *lsun,
            _Format(f"imagenet{side}", *splits, side, nclass=1000, keys=keys, first_label=1),
        ]
        formats[f"all{side}"] = [celeba, *lsun]
        formats.update({f"lsun_{member.name}": [member] for member in lsun})
    return {**formats, **{member.name: [member] for member in single}}


_FORMATS = _all_formats()
NAMES = tuple(_FORMATS)


def is_name(dataset: str) -> bool:
    return dataset in _FORMATS


def directory(settings: ImageSetParams) -> str:
    found = settings.data_dir or os.path.expanduser(os.environ.get(DIRECTORY_VARIABLE, ""))
    if not found:
        raise UsageError(
            f"dataset is {settings.dataset}, but neither --data_dir nor ${DIRECTORY_VARIABLE} says where its "
            "records are. Give one of them, or give a folder of images as --dataset."
        )
    return found


def source(settings: ImageSetParams, for_training: bool) -> ImageSource:
    members = _FORMATS[settings.dataset]
    reader = ReaderParams(
        skip_bad_records=settings.skip_bad_records, followup_shuffle_buffer_size=_SHUFFLED_RECORDS
    )
    data_dir = directory(settings)
    train = [_checked_shards(data_dir, member.train, member, reader) for member in members if for_training]
    test = [_checked_shards(data_dir, member.test, member, reader) for member in members]
    parsers = [functools.partial(_parse, form=member) for member in members]

    def merged(streams: list[Dataset]) -> Dataset:
        kept = [_fitted(stream, member) for stream, member in zip(streams, members, strict=True)]
        return kept[0] if len(kept) == 1 else _alternating(kept)

    def train_after(seen: int) -> Dataset:
        each = seen // len(members)
        return merged(
            [resumed_records.examples(*pair, reader, each) for pair in zip(train, parsers, strict=True)]
        )

    def ordered_test() -> Dataset:
        pairs = zip(test, parsers, strict=True)
        return merged([records.examples(*pair, reader, is_training=False) for pair in pairs])

    first = members[0]
    name, nclass = (first.name, first.nclass) if len(members) == 1 else (settings.dataset, len(members))
    return ImageSource(name, first.side, first.colors, nclass, first.flip, train_after, ordered_test)


def _checked_shards(
    data_dir: str, patterns: Sequence[str], form: _Format, reader: ReaderParams
) -> list[shards.Shard]:
    found = []
    for pattern in patterns:
        if not (matches := file_patterns.matches(data_dir, pattern, ignore_case=False)):
            wanted = files.gfile.join(data_dir, pattern)
            raise UsageError(
                f"{form.name} needs {wanted}, which is not there (the folder holds "
                f"{first_few(files.names_in(os.path.dirname(wanted))) or 'nothing'}). "
                f"Check --data_dir or ${DIRECTORY_VARIABLE}."
            )
        found += shards.describe_all(matches)

    def parse_strictly(serialized: tf.Tensor) -> tuple[tf.Tensor, dict[str, tf.Tensor]]:
        problem, example = _parse(serialized, form)
        other_colors = (~_has_colors(example, form), f"has an image without exactly {form.colors} channel(s)")
        return decoding.first_problem((tf.not_equal(problem, ""), problem), other_colors), example

    try:
        records.check_start(found, parse_strictly, skip_bad_records=False)
    except UsageError:
        # Other channels are no fault, unless every image has them: then training would wait for ever.
        records.check_start(found, functools.partial(_parse, form=form), reader.skip_bad_records)
        records.check_start(found, parse_strictly, skip_bad_records=True)
    return found


def _parse(serialized: tf.Tensor, form: _Format) -> tuple[tf.Tensor, dict[str, tf.Tensor]]:
    image_key, label_key = form.keys
    wanted = {
        image_key: tf.io.FixedLenFeature([], tf.string, ""),
        label_key: tf.io.FixedLenFeature([], tf.int64),
    }
    if form.attributes:
        wanted["attrs"] = tf.io.FixedLenFeature([form.attributes], tf.float32)
    features = tf.io.parse_single_example(serialized, wanted)
    undecoded, image = decoding.decode(features.pop(image_key), channels=None)

    size, (rows, columns) = tf.shape(image)[:2], form.margins
    misfit = tf.reduce_any(
        size <= [2 * rows, 2 * columns] if form.is_resized else tf.not_equal(size, form.side)
    )
    stored_size = tf.strings.reduce_join(tf.strings.as_string(size), separator=" x ")
    problem = decoding.first_problem(
        (tf.not_equal(undecoded, ""), undecoded),
        (
            misfit,
            tf.strings.join(["has an image of ", stored_size, f" pixels, which does not suit {form.name}"]),
        ),
    )

    label = features.pop(label_key) - form.first_label
    return problem, {**features, "x": image, "label": label}


def _has_colors(example: dict[str, tf.Tensor], form: _Format) -> tf.Tensor:
    return tf.equal(tf.shape(example["x"])[2], form.colors)


def _fitted(examples: Dataset, form: _Format) -> Dataset:
    def fit(example: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        image, (rows, columns) = example["x"], form.margins
        if form.is_resized:
            middle = image[None, rows : -rows or None, columns : -columns or None]
            image = tf.raw_ops.ResizeArea(images=middle, size=[form.side, form.side])[0]
        return {**example, "x": tf.cast(image, tf.float32)}

    # The original drops the grey images of a colour set. Doing so keeps its numbering of the test images.
    return examples.filter(lambda example: _has_colors(example, form)).map(fit, os.cpu_count())


def _alternating(streams: list[Dataset]) -> Dataset:
    """One image from each in turn, the last first, until one ends. The label tells which it came from."""

    def one_round(*examples: dict[str, tf.Tensor]) -> Dataset:
        images = tf.stack([example["x"] for example in reversed(examples)])
        return Dataset.from_tensor_slices(
            {"x": images, "label": tf.range(len(examples), dtype=tf.int64)[::-1]}
        )

    return Dataset.zip(tuple(streams)).flat_map(one_round)
