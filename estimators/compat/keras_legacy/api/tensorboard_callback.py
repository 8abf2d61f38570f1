"""`keras.callbacks.TensorBoard`."""

import dataclasses
import os
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from estimators.compat.keras_legacy import backend as K
from estimators.compat.keras_legacy.api.callbacks import Callback
from estimators.compat.keras_legacy.engine import training_utils
from estimators.compat.keras_legacy.generic_utils import slice_arrays, to_list


@dataclasses.dataclass(eq=False)
class TensorBoard(Callback):
    log_dir: Any = "./logs"
    histogram_freq: int = 0
    batch_size: int = 32
    write_graph: bool = True
    write_grads: bool = False
    write_images: bool = False
    embeddings_freq: int = 0
    embeddings_layer_names: Any = None
    embeddings_metadata: Any = None
    embeddings_data: Any = None
    update_freq: Any = "epoch"

    def __post_init__(self) -> None:
        self.update_freq = 1 if self.update_freq == "batch" else self.update_freq
        self.merged: Any = None
        self.samples_seen = self.samples_seen_at_last_write = 0

    def set_model(self, model: Any) -> None:
        self.model, self.sess = model, K.get_session()
        if self.histogram_freq and self.merged is None:
            for layer in model.layers:
                self._summarize(layer)
        self.merged = tf.summary.merge_all()
        self.writer = tf.summary.FileWriter(
            os.fspath(self.log_dir), self.sess.graph if self.write_graph else None
        )

    def _summarize(self, layer: Any) -> None:
        for weight in layer.weights:
            name = weight.name.replace(":", "_")
            tf.summary.histogram(name, weight)
            if self.write_grads and (gradient := K.gradients(self.model.total_loss, [weight])[0]) is not None:
                tf.summary.histogram(f"{name}_grad", getattr(gradient, "values", gradient))
            if self.write_images and (images := _as_images(weight)) is not None:
                tf.summary.image(name, images[..., None])
        outputs = to_list(getattr(layer, "output", []))
        for index, output in enumerate(outputs):
            tf.summary.histogram(f"{layer.name}_out" + f"_{index}" * (len(outputs) > 1), output)

    def _run_in_batches(self, fetches: Any, tensors: list[Any], arrays: list[Any]) -> list[Any]:
        ranges = training_utils.make_batches(arrays[0].shape[0], self.batch_size)
        return [
            self.sess.run(fetches, dict(zip(tensors, slice_arrays(arrays, *rows), strict=True)))
            for rows in ranges
        ]

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self.histogram_freq and epoch % self.histogram_freq == 0:
            if not self.validation_data:
                raise ValueError(
                    "TensorBoard's histograms need validation_data as arrays, not as a generator."
                )
            tensors = self.model._feed_inputs + self.model._feed_targets + self.model._feed_sample_weights
            for summary in self._run_in_batches(self.merged, tensors, self.validation_data[: len(tensors)]):
                self.writer.add_summary(summary, epoch)
        if self.embeddings_freq and epoch % self.embeddings_freq == 0:
            self._write_embeddings(epoch)
        self._write_logs(logs or {}, epoch if self.update_freq == "epoch" else self.samples_seen)

    def _write_embeddings(self, epoch: int) -> None:
        from tensorboard.plugins import projector

        if self.embeddings_data is None:
            raise ValueError("TensorBoard needs embeddings_data to show embeddings.")
        names = self.embeddings_layer_names or [
            each.name for each in self.model.layers if hasattr(each, "embeddings")
        ]
        arrays = training_utils.standardize_input_data(self.embeddings_data, self.model.input_names)
        rows = self._run_in_batches(
            {name: self.model.get_layer(name).output for name in names}, self.model.inputs, arrays
        )
        metadata, config = self.embeddings_metadata or {}, projector.ProjectorConfig()
        with tf.Graph().as_default(), tf.Session() as session:
            for name in names:
                values = np.concatenate([row[name] for row in rows])
                variable = tf.Variable(values.reshape(len(values), -1), name=f"{name}_embedding")
                path = metadata if isinstance(metadata, str) else metadata.get(name)
                config.embeddings.add(tensor_name=variable.name, metadata_path=path)
            session.run(tf.global_variables_initializer())
            tf.train.Saver().save(
                session, os.path.join(self.log_dir, "keras_embedding.ckpt"), epoch, write_meta_graph=False
            )
        projector.visualize_embeddings(os.fspath(self.log_dir), config)

    def _write_logs(self, logs: Any, index: int) -> None:
        for name, value in logs.items():
            if name not in ("batch", "size"):
                entry = tf.Summary.Value(tag=name, simple_value=np.asarray(value).item())
                self.writer.add_summary(tf.Summary(value=[entry]), index)
        self.writer.flush()

    def on_batch_end(self, batch: int, logs: Any = None) -> None:
        if self.update_freq != "epoch":
            self.samples_seen += logs["size"]
            if self.samples_seen - self.samples_seen_at_last_write >= self.update_freq:
                self._write_logs(logs, self.samples_seen)
                self.samples_seen_at_last_write = self.samples_seen

    def on_train_end(self, logs: Any = None) -> None:
        self.writer.close()


def _as_images(weight: Any) -> Any:
    """Returns [count, height, width], or None for a weight that has no such form."""
    values = tf.squeeze(weight)
    shape = K.int_shape(values)
    if len(shape) == 3:
        return tf.transpose(values, [2, 0, 1]) if K.image_data_format() == "channels_last" else values
    if len(shape) == 2:
        return (tf.transpose(values) if shape[0] > shape[1] else values)[None]
    return values[None, :, None] if len(shape) == 1 else None
