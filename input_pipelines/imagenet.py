"""Inception's inputs: ImageNet-format shards for training and evaluation, encoded images for serving."""

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import tensorflow.compat.v1 as tf

from estimators.distributed import tpu_hosts
from estimators.distributed.transpose import tensor_transform_fn
from estimators.errors import UsageError
from input_pipelines.images import decoding
from input_pipelines.inception import preprocessing, vgg_preprocessing
from input_pipelines.tfrecord import imagenet_records, records, shards
from input_pipelines.tfrecord.records import Dataset
from params.fields import from_params
from params.inception import IMAGENET_EVAL_IMAGES, InceptionParams

__all__ = ["InputPipeline", "image_serving_input_fn", "preprocess_raw_bytes", "tensor_transform_fn"]

_PREPROCESSING = {"inception": preprocessing, "vgg": vgg_preprocessing}
_PADDING_LABEL = -1


class InputPipeline:
    """Makes the `input_fn` for `inception_model_fn`. Other settings come from the estimator's params."""

    def __init__(self, is_training: bool, data_dir: str | None = None, use_bfloat16: bool = False) -> None:
        self.is_training = is_training
        self.data_dir = data_dir
        self.use_bfloat16 = use_bfloat16

    @functools.cached_property
    def shards(self) -> list[shards.Shard]:
        if not self.data_dir:
            raise UsageError("data_dir is not given. Give the folder of the shards, or set use_data to fake.")
        return shards.find(self.data_dir, "train" if self.is_training else "validation")

    def check(self, params: Mapping[str, Any]) -> None:
        """Raises a UsageError if the first records cannot be used."""
        settings = self._settings(params)
        if settings.use_data == "real":
            records.check_start(self.shards, self._parser(settings), settings.skip_bad_records)

    def input_fn(self, params: Mapping[str, Any]) -> Dataset | tuple[tf.Tensor, tf.Tensor]:
        """Returns batches of (images, labels), `params['batch_size']` in each.

        Training input never ends. Evaluation input holds each example once. Off a TPU its last batch may be
        short; on one, where shapes are static, padding with the label -1 follows without end.
        """
        settings = self._settings(params)
        dtype = tf.bfloat16 if self.use_bfloat16 or settings.precision == "bfloat16" else tf.float32
        image_shape = [settings.height, settings.width, 3]
        examples = self._real(settings) if settings.use_data == "real" else self._fake(settings, image_shape)
        if not self.is_training:
            if settings.eval_total_size:
                examples = examples.take(settings.eval_total_size)
            if settings.use_tpu:
                padding = Dataset.from_tensors((tf.zeros(image_shape), _PADDING_LABEL)).repeat()
                examples = tpu_hosts.padded_share(examples, padding, params)

        def for_device(images: tf.Tensor, labels: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            return tensor_transform_fn(tf.cast(images, dtype), settings.pipeline_order), labels

        is_static = self.is_training or bool(settings.use_tpu)
        batches = examples.batch(params["batch_size"], drop_remainder=is_static).map(for_device).prefetch(2)
        if settings.tune and not settings.use_tpu:
            options = tf.data.Options()
            # Most of the steps are tiny, and handing them to other threads costs more than they do.
            options.experimental_optimization.map_parallelization = False
            batches = batches.with_options(options)
        if settings.use_tpu and self.is_training and not settings.per_host_input_for_training:
            # With a pipeline for each core, TPUEstimator takes only tensors.
            iterator = tf.data.make_initializable_iterator(batches)
            tf.add_to_collection(tf.GraphKeys.TABLE_INITIALIZERS, iterator.initializer)
            return iterator.get_next()
        return batches

    def _settings(self, params: Mapping[str, Any]) -> InceptionParams:
        settings = from_params(InceptionParams, params)
        self.data_dir = self.data_dir or settings.data_dir
        return settings

    def _parser(self, settings: InceptionParams, crops: bool = False) -> records.Parser:
        use_boxes = self.is_training and settings.use_annotated_bbox and settings.preprocessing == "inception"
        window = functools.partial(preprocessing.training_window, settings=settings) if crops else None
        return lambda record: imagenet_records.parse(record, range(settings.num_classes), use_boxes, window)

    @tf.autograph.experimental.do_not_convert
    def _real(self, settings: InceptionParams) -> Dataset:
        method = _PREPROCESSING[settings.preprocessing]
        crops_early = settings.tune and self.is_training and method is preprocessing

        def prepare(image: tf.Tensor, label: tf.Tensor, boxes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            if crops_early:
                return preprocessing.distorted(image, settings), label
            if self.is_training:
                return method.for_training(image, boxes, settings), label
            return method.for_evaluation(image, settings), label

        on_tpu = bool(settings.use_tpu)
        parse = self._parser(settings, crops_early)
        parsed = records.examples(self.shards, parse, settings, is_training=self.is_training, on_tpu=on_tpu)
        return parsed.map(lambda example: prepare(*example), records.parallelism(settings, on_tpu))

    def _fake(self, settings: InceptionParams, image_shape: list[int]) -> Dataset:
        def noise(_: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            return tf.random.uniform(image_shape, -1, 1), tf.random.uniform(
                [], 0, settings.num_classes, tf.int32
            )

        count = None if self.is_training else settings.eval_total_size or IMAGENET_EVAL_IMAGES
        return Dataset.from_tensors(0).repeat(count).map(noise)


def preprocess_raw_bytes(
    image_bytes: tf.Tensor,
    is_training: bool = False,
    bbox: tf.Tensor | None = None,
    params: Mapping[str, Any] | None = None,
) -> tf.Tensor:
    """Turns one encoded image into the network's input [height, width, 3].

    `bbox` is [1, boxes, 4]: ymin, xmin, ymax, xmax, normalised. Only training crops use it.
    """
    settings = from_params(InceptionParams, params)
    image = decoding.decode_request(image_bytes)
    method = _PREPROCESSING[settings.preprocessing]
    if is_training:
        return method.for_training(image, tf.zeros([0, 4]) if bbox is None else bbox[0], settings)
    return method.for_evaluation(image, settings)


def image_serving_input_fn(params: Mapping[str, Any] | None = None) -> Any:
    """Receives `image_bytes`, a batch of encoded images. Bind `params` with `functools.partial`.

    The signatures `preprocessed:*` take the network's own `input`, for runtimes that cannot decode images.
    """
    image_bytes = tf.placeholder(tf.string, [None], name="image_bytes")
    decoded = _preprocessed(image_bytes, params)
    images = tf.placeholder_with_default(decoded, decoded.shape, name="input")
    return tf.estimator.export.ServingInputReceiver(
        {"feature": _transposed(images, params)},
        {"image_bytes": image_bytes},
        {"preprocessed": {"input": images}},
    )


def encoded_images_input_fn(images: Callable[[], Iterable[bytes]]) -> Callable[[Mapping[str, Any]], Dataset]:
    """Returns an `input_fn` for prediction that prepares images exactly as an export does."""

    def input_fn(params: Mapping[str, Any]) -> Dataset:
        encoded = Dataset.from_generator(images, output_signature=tf.TensorSpec([], tf.string))
        batches = encoded.batch(params["batch_size"])
        return batches.map(lambda batch: _transposed(_preprocessed(batch, params), params))

    return input_fn


def _preprocessed(image_bytes: tf.Tensor, params: Mapping[str, Any] | None) -> tf.Tensor:
    settings = from_params(InceptionParams, params)
    return tf.map_fn(
        lambda encoded: preprocess_raw_bytes(encoded, params=params),
        image_bytes,
        fn_output_signature=tf.TensorSpec([settings.height, settings.width, 3]),
    )


def _transposed(images: tf.Tensor, params: Mapping[str, Any] | None) -> tf.Tensor:
    return tensor_transform_fn(images, from_params(InceptionParams, params).pipeline_order)
