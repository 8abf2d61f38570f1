"""`tf.contrib.estimator`'s heads, and `forward_features`.

The heads are those of the canned estimators, except that by default their loss is a mean and not a sum.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow_estimator.python.estimator.canned import head

_MEAN = tf.losses.Reduction.SUM_OVER_BATCH_SIZE


def binary_classification_head(
    weight_column: Any = None,
    thresholds: Sequence[float] | None = None,
    label_vocabulary: Sequence[str] | None = None,
    loss_reduction: str = _MEAN,
    loss_fn: Any = None,
    name: str | None = None,
) -> Any:
    """Returns the head for one logit and sigmoid cross-entropy."""
    return head._binary_logistic_head_with_sigmoid_cross_entropy_loss(**locals())


def multi_class_head(
    n_classes: int,
    weight_column: Any = None,
    label_vocabulary: Sequence[str] | None = None,
    loss_reduction: str = _MEAN,
    loss_fn: Any = None,
    name: str | None = None,
) -> Any:
    """Returns the head for softmax cross-entropy."""
    return head._multi_class_head_with_softmax_cross_entropy_loss(**locals())


def regression_head(
    weight_column: Any = None,
    label_dimension: int = 1,
    loss_reduction: str = _MEAN,
    loss_fn: Any = None,
    inverse_link_fn: Any = None,
    name: str | None = None,
) -> Any:
    """Returns the head for squared error."""
    return head._regression_head(**locals())


def forward_features(
    estimator: Any,
    keys: str | Sequence[str] | None = None,
    sparse_default_values: Mapping[str, Any] | None = None,
) -> Any:
    """Returns an Estimator whose predictions and exports also hold some features: by default all."""

    def dense(features: Mapping[str, Any], key: str) -> tf.Tensor:
        if key not in features:
            raise ValueError(f"There is no feature {key!r} to forward. The features are {sorted(features)}.")
        if not isinstance(features[key], tf.SparseTensor):
            return tf.convert_to_tensor(features[key])
        if key not in (sparse_default_values or {}):
            raise ValueError(f"The feature {key!r} is sparse. Give its padding in sparse_default_values.")
        return tf.sparse.to_dense(features[key], dict(sparse_default_values or {})[key])

    def model_fn(features: Any, labels: Any, mode: str, config: Any) -> Any:
        spec = estimator.model_fn(features, labels, mode, config)
        if spec.predictions is None:
            return spec
        names = features if keys is None else [keys] if isinstance(keys, str) else keys
        forwarded = {key: dense(features, key) for key in names}
        if not isinstance(spec.predictions, dict) or forwarded.keys() & spec.predictions.keys():
            raise ValueError(f"The predictions must be a dict without the keys {sorted(forwarded)}.")
        for signature in ("predict", "serving_default"):
            output = (spec.export_outputs or {}).get(signature)
            if isinstance(output, tf.estimator.export.PredictOutput):
                output.outputs.update(forwarded)
        return spec._replace(predictions={**spec.predictions, **forwarded})

    return tf.estimator.Estimator(model_fn, estimator.model_dir, estimator.config)
