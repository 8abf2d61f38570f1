"""The original L2TL program's reader for ImageNet-format shards."""

import functools
import os
import random
from collections.abc import Mapping
from typing import Any

from input_pipelines.l2tl import preprocessing, streams
from input_pipelines.tfrecord import shards
from input_pipelines.tfrecord.records import Dataset
from params.l2tl import NO_DATA, num_classes_map

__all__ = ["ImageNetInput", "num_classes_map"]

_ANY_NUMBER_OF_CLASSES = 1 << 30


class ImageNetInput:
    """Makes an `input_fn` of (images, labels from 0), preprocessed for the ResNet.

    Args:
        is_training: Shuffle, repeat and augment. Otherwise one pass, in order, with a centre crop.
        use_bfloat16: The images' dtype; otherwise float32.
        transpose_input: Batches are [height, width, channels, batch], flattened.
        data_dir: Where the shards are. '' or 'null' gives blank images with the label 0, without end.
        image_size: The side of the images.
        num_parallel_calls: Images to prepare at once.
        cache: Keep the records in memory, then shuffle and repeat them.
        task_id: 0 for the source, 1 or 2 for the target. Without a `dataset.json` to say so, the source's
            labels are taken to count from 1, and the target's from 0.
        num_classes: If positive, a label beyond these makes a bad record.
        dataset_name: If `data_dir` has a folder of this name, the shards are in there.
        dataset_split: What the shards' names begin with. By default, train or validation.
        shuffle_shards: Take the files in a random order even when not training.
    """

    def __init__(
        self,
        is_training: bool,
        use_bfloat16: bool,
        transpose_input: bool,
        data_dir: str | None,
        image_size: int = 224,
        num_parallel_calls: int = 8,
        cache: bool = False,
        task_id: int = 0,
        num_classes: int = -1,
        dataset_name: str = "",
        dataset_split: str | None = None,
        shuffle_shards: bool = False,
    ) -> None:
        self.is_training = is_training
        self.use_bfloat16 = use_bfloat16
        self.transpose_input = transpose_input
        self.data_dir = os.path.expanduser(data_dir) if data_dir and data_dir != NO_DATA else None
        self.image_size = image_size
        self.num_parallel_calls = num_parallel_calls
        self.cache = cache
        self.task_id = task_id
        self.num_classes = num_classes
        self.dataset_name = dataset_name
        self.dataset_split = dataset_split
        self.shuffle_shards = shuffle_shards

    def input_fn(self, params: Mapping[str, Any]) -> Dataset:
        """Returns batches of `params['batch_size']`. A short last one is dropped."""
        if self.data_dir:
            examples = self._examples(self.data_dir, on_tpu=bool(params.get("use_tpu")))
        else:
            examples = streams.blank([self.image_size, self.image_size, 3])
        return streams.batches(examples, params["batch_size"], self.use_bfloat16, self.transpose_input)

    def _examples(self, data_dir: str, on_tpu: bool) -> Dataset:
        folder = streams.folder_of(data_dir, self.dataset_name or "")
        found = shards.find(folder, self.dataset_split or ("train" if self.is_training else "validation"))
        if self.shuffle_shards:
            random.shuffle(found)
        first = streams.first_label_in(folder, is_source=self.task_id == 0)
        labels = range(first, first + (self.num_classes if self.num_classes > 0 else _ANY_NUMBER_OF_CLASSES))
        reader = streams.reader_params(self.num_parallel_calls)
        split = streams.Split(found, labels, reader, on_tpu=on_tpu)
        preprocess = functools.partial(
            preprocessing.resnet_for_training if self.is_training else preprocessing.resnet_for_evaluation,
            size=self.image_size,
        )
        return (
            split.endless(preprocess, self.cache)
            if self.is_training or self.cache
            else split.once(preprocess)
        )
