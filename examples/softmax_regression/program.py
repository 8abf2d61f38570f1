"""Joins the model to its inputs."""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow.compat.v1 as tf

import estimators
from bin.common.program import Program
from estimators.distributed import cluster
from examples.softmax_regression.model_fn import model_fn
from examples.softmax_regression.params import SoftmaxParams
from input_pipelines.tfrecord import imagenet_records, records, shards


class SoftmaxRegression(Program[SoftmaxParams]):
    def from_data(self, settings: SoftmaxParams) -> dict[str, Any]:
        info = shards.read_info(settings.data_dir)
        return {"num_classes": info.num_labels} if info else {}

    def make_estimator(self) -> Any:
        return tf.estimator.Estimator(model_fn, config=self.run_config(), params=vars(self.settings))

    def training(self) -> estimators.Training:
        settings = self.settings
        input_fn = self._input_fn("train", cluster.share_of_batch(settings.batch_size))
        return estimators.Training(input_fn, settings.train_steps, batch_size=settings.batch_size)

    def evaluations(self) -> list[estimators.Evaluation]:
        return [estimators.Evaluation(self._input_fn("validation", self.settings.batch_size))]

    def _input_fn(self, split: str, batch_size: int) -> Callable[[], tf.data.Dataset]:
        settings, is_training = self.settings, split == "train"
        files = shards.find(settings.data_dir, split)
        parse = functools.partial(imagenet_records.parse, labels=range(settings.num_classes), use_boxes=False)
        records.check_start(files, parse, settings.skip_bad_records)

        def shrunk(example: Any) -> tuple[tf.Tensor, tf.Tensor]:
            image, label, _ = example
            size = [settings.image_size, settings.image_size]
            return tf.image.resize_area(image[None], size)[0] / 255 - 0.5, label

        def input_fn() -> tf.data.Dataset:
            examples = records.examples(files, parse, settings, is_training=is_training)
            return examples.map(shrunk).batch(batch_size, drop_remainder=is_training)

        return input_fn
