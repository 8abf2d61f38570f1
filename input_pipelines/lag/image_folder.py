"""Any folder of images, without labels, cut to squares of one size."""

import functools
import itertools
import os
import re
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow.compat.v1 as tf
from PIL import Image, ImageOps

from estimators import files
from estimators.console import log
from estimators.errors import UsageError
from estimators.hooks import bad_records
from input_pipelines.images import folders, image_files, splits
from input_pipelines.lag.image_source import ImageSource
from input_pipelines.tfrecord.records import Dataset
from params.lag import ImageSetParams

_TEST_FOLDERS = splits.SPELLINGS[splits.TEST] + splits.VALIDATION_FOLDERS
_CHECKED_IMAGES = 32


def source(settings: ImageSetParams, for_training: bool) -> ImageSource:
    train, test = _split(settings.dataset, for_training)
    colors = 1 if settings.grey else 3
    load = functools.partial(_load, side=settings.image_size, colors=colors)
    for paths in (train, test) if for_training else (test,):
        _check_start(paths, load, settings.skip_bad_records)
    log.info("%s has %d training and %d test images.", settings.dataset, len(train), len(test))

    def examples(paths: Sequence[str], indices: Dataset) -> Dataset:
        def read(index: tf.Tensor) -> tuple[tf.Tensor, dict[str, tf.Tensor]]:
            problem, image = tf.numpy_function(lambda at: load(paths[at]), [index], [tf.string, tf.float32])
            return tf.ensure_shape(problem, []), {"x": image, "label": tf.constant(0, tf.int64)}

        return bad_records.without_bad_records(indices.map(read, os.cpu_count()), settings.skip_bad_records)

    return ImageSource(
        name=_run_name(settings),
        side=settings.image_size,
        colors=colors,
        nclass=0,
        flip=settings.flip,
        # The whole list is shuffled, so there is no place in it to resume from.
        train_after=lambda seen: examples(train, Dataset.range(len(train)).shuffle(len(train)).repeat()),
        test=lambda: examples(test, Dataset.range(len(test))),
    )


def is_other_data(earlier: str, folder: str) -> bool:
    """Whether `earlier` still holds images, and `folder` is no copy of it, going by the first few."""
    if earlier == folder or not files.gfile.isdir(earlier):
        return False

    def is_copied(path: str) -> bool:
        twin = folder + path.removeprefix(earlier)
        try:
            return files.read_bytes(twin) == files.read_bytes(path)
        except tf.errors.OpError:
            return False

    paths = filter(folders.is_image_name, folders.walk(earlier))
    sample = list(itertools.islice(paths, _CHECKED_IMAGES))
    return bool(sample) and not any(map(is_copied, sample))


def _run_name(settings: ImageSetParams) -> str:
    folder = os.path.basename(os.path.abspath(settings.dataset))
    safe = re.sub(r"[*?\[\]]", "_", folder)  # In a checkpoint's path, these would be wildcards.
    return f"{safe}_{settings.image_size}{'_grey' if settings.grey else ''}"


def _split(folder: str, for_training: bool) -> tuple[list[str], list[str]]:
    """Returns the training and the test images, each in the order of their paths."""
    paths = _images_in(folder)
    tops = {
        path: splits.portable_name(path, folder).lower().rpartition("/")[0].partition("/")[0]
        for path in paths
    }
    test_top = next((top for top in _TEST_FOLDERS if top in tops.values()), None)
    test = [path for path in paths if tops[path] == test_top]
    train = [path for path in paths if tops[path] in splits.TRAIN_FOLDERS]
    train = train or [path for path in paths if tops[path] not in _TEST_FOLDERS]
    if unused := len(paths) - len(train) - len(test):
        log.warning(
            "Ignoring %d image(s) in %s that are outside its training and test folders.", unused, folder
        )
    if not test:
        train, test = splits.hold_out_unlabelled(train, folder)
    if for_training and not train:
        raise UsageError(f"{folder} has no image left to train on besides {len(test)} for testing. Add more.")
    return train, test


def _images_in(folder: str) -> list[str]:
    if paths := list(filter(folders.is_image_name, folders.walk(folder))):
        return paths
    has_records = any("tfrecord" in name for name in files.names_in(folder))
    hint = "Give records by name, with this folder as --data_dir." if has_records else "Check the path."
    raise UsageError(f"dataset is {folder}, which holds no images. {hint}")


def _check_start(
    paths: Sequence[str], load: Callable[[str], tuple[bytes, np.ndarray]], skip_bad: bool
) -> None:
    problems = [load(path)[0].decode() for path in paths[:_CHECKED_IMAGES]]
    is_hopeless = all(problems) and all(load(path)[0] for path in paths[_CHECKED_IMAGES:])
    if is_hopeless or (any(problems) and not skip_bad):
        raise bad_records.bad_record_error(next(filter(None, problems)), can_skip=not is_hopeless)


def _load(path: str, side: int, colors: int) -> tuple[bytes, np.ndarray]:
    """Returns (problem, the middle square as float32 HWC). The problem is empty, or names the file."""
    try:
        image = image_files.read_image(path, "RGB" if colors == 3 else "L")
    except image_files.BadImageError as error:
        return str(error).encode(errors="replace"), np.zeros([side, side, colors], np.float32)
    square = ImageOps.fit(image, (side, side), Image.Resampling.BOX)
    return b"", np.asarray(square, np.float32).reshape(side, side, colors)
