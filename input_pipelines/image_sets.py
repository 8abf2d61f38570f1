"""Data sets for generative models: float32 CHW squares in [-1, 1], from named records or a folder."""

import tensorflow.compat.v1 as tf

from estimators import files
from estimators.errors import UsageError, did_you_mean
from estimators.progressive import DataSet
from input_pipelines.lag import image_folder, named_records
from input_pipelines.lag.image_source import ImageSource
from input_pipelines.tfrecord.records import Dataset
from params.fields import checked
from params.lag import ImageSetParams

__all__ = ["get_dataset"]


def get_dataset(dataset: str, **settings: object) -> DataSet:
    """Opens a folder of images, or the records of that name. The keywords are `ImageSetParams`' fields."""
    return open_set(ImageSetParams(**checked(ImageSetParams, {"dataset": dataset, **settings})))


def open_set(settings: ImageSetParams, for_training: bool = True) -> DataSet:
    """Checks the first images of each split. Without `for_training`, training records need not be there."""
    source = _source(settings, for_training)

    def train_after(seen: int) -> Dataset:
        return _prepared(source.train_after(seen), source, source.flip)

    with tf.Graph().as_default(), tf.device("/cpu:0"):
        test = _prepared(source.test(), source, flip=False)
        train = train_after(0) if for_training else test.take(0)
        shape = source.side, source.side, source.colors
        return DataSet(source.name, train, test, *shape, source.nclass, train_after if for_training else None)


def _source(settings: ImageSetParams, for_training: bool) -> ImageSource:
    if named_records.is_name(settings.dataset):
        return named_records.source(settings, for_training)
    if files.is_directory(settings.dataset):
        return image_folder.source(settings, for_training)
    raise UsageError(
        f"dataset is {settings.dataset!r}, which is neither a folder nor the name of a data set."
        + (
            did_you_mean(settings.dataset, named_records.NAMES, cutoff=0.75)
            or f" The names: {named_records.SUMMARY}."
        )
    )


def _prepared(examples: Dataset, source: ImageSource, flip: bool) -> Dataset:
    def prepare(example: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        image = tf.ensure_shape(example["x"], [source.side, source.side, source.colors])
        image = tf.image.random_flip_left_right(image) if flip else image
        return {**example, "x": tf.transpose(image, [2, 0, 1]) * (2 / 255) - 1}

    return examples.map(prepare)  # One at a time, so that a seed fixes the flips.
