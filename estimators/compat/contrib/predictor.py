"""`tf.contrib.predictor`: a SavedModel or an Estimator as a function from arrays to arrays."""

import dataclasses
import os
from collections.abc import Callable, Mapping
from typing import Any

import tensorflow.compat.v1 as tf


@dataclasses.dataclass(frozen=True, eq=False)
class Predictor:
    session: tf.Session
    feed_tensors: dict[str, tf.Tensor]
    fetch_tensors: dict[str, tf.Tensor]

    @property
    def graph(self) -> tf.Graph:
        return self.session.graph

    def __call__(self, input_dict: Mapping[str, Any]) -> dict[str, Any]:
        """An input that is left out, or is None, keeps its default in the graph."""
        if unknown := input_dict.keys() - self.feed_tensors.keys():
            raise ValueError(
                f"The model has no inputs {sorted(unknown)}. It has {sorted(self.feed_tensors)}."
            )
        feed = {self.feed_tensors[key]: value for key, value in input_dict.items() if value is not None}
        return self.session.run(self.fetch_tensors, feed)


def from_saved_model(
    export_dir: Any,
    signature_def_key: str | None = None,
    signature_def: Any = None,
    input_names: Mapping[str, str] | None = None,
    output_names: Mapping[str, str] | None = None,
    tags: str | None = None,
    graph: tf.Graph | None = None,
    config: Any = None,
) -> Predictor:
    """Loads a signature: by key (`serving_default` if none is given), as a proto, or by tensor names.

    `tags` has commas between its tags, and is `serve` by default.
    """
    if (input_names is None) != (output_names is None):
        raise ValueError("Give both input_names and output_names, or neither.")
    if sum(choice is not None for choice in (signature_def_key, signature_def, input_names)) > 1:
        raise ValueError(
            "Give only one of signature_def_key, signature_def, and input_names with output_names."
        )
    session = tf.Session(graph=graph or tf.Graph(), config=config)
    with session.graph.as_default():
        tag_list = [tag.strip() for tag in (tags or "serve").split(",")]
        signatures = tf.saved_model.load(session, tag_list, os.fsdecode(export_dir)).signature_def

    if input_names is None or output_names is None:
        key = signature_def_key or "serving_default"
        if signature_def is None and key not in signatures:
            raise ValueError(f"{export_dir} has no signature {key!r}. It has {sorted(signatures)}.")
        input_names, output_names = _tensor_names(signatures[key] if signature_def is None else signature_def)
    return _by_names(session, input_names, output_names)


def from_estimator(
    estimator: Any,
    serving_input_receiver_fn: Callable[[], Any],
    output_key: str | None = None,
    graph: tf.Graph | None = None,
    config: Any = None,
) -> Predictor:
    """Builds an Estimator's serving graph, with the weights of its newest checkpoint."""
    checkpoint = estimator.latest_checkpoint()
    if checkpoint is None:
        raise ValueError(f"{estimator.model_dir} has no checkpoint. Train the Estimator first.")
    with (graph or tf.Graph()).as_default():
        receiver = serving_input_receiver_fn()
        tf.train.get_or_create_global_step()
        spec = estimator.model_fn(receiver.features, None, tf.estimator.ModeKeys.PREDICT, estimator.config)
        key = output_key or "serving_default"
        if key not in spec.export_outputs:
            raise KeyError(f"The model has no output {key!r}. It has {sorted(spec.export_outputs)}.")
        signature = spec.export_outputs[key].as_signature_def(receiver.receiver_tensors)
        creator = tf.train.ChiefSessionCreator(
            spec.scaffold, config=config, checkpoint_filename_with_path=checkpoint
        )
        return _by_names(creator.create_session(), *_tensor_names(signature))


def _tensor_names(signature: Any) -> list[dict[str, str]]:
    return [{key: info.name for key, info in side.items()} for side in (signature.inputs, signature.outputs)]


def _by_names(
    session: tf.Session, input_names: Mapping[str, str], output_names: Mapping[str, str]
) -> Predictor:
    feeds, fetches = (
        {key: session.graph.get_tensor_by_name(name) for key, name in names.items()}
        for names in (input_names, output_names)
    )
    return Predictor(session, feeds, fetches)
