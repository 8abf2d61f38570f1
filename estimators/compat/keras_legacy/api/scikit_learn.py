"""`keras.wrappers.scikit_learn`: a function that builds a compiled model, as a scikit-learn estimator."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from estimators.compat.keras_legacy.api.data_utils import to_categorical
from estimators.compat.keras_legacy.generic_utils import has_arg, to_list


class BaseWrapper:
    """Each of `sk_params` goes to those of `build_fn`, `fit`, `predict` and `evaluate` that take it."""

    def __init__(self, build_fn: Any = None, **sk_params: Any) -> None:
        self.build_fn, self.sk_params = build_fn, sk_params
        self.check_params(sk_params)

    def __sklearn_tags__(self) -> Any:
        from sklearn.base import BaseEstimator

        return BaseEstimator().__sklearn_tags__()

    def check_params(self, params: dict[str, Any]) -> None:
        takers = (self.build_fn or self, tf.keras.Model.fit, tf.keras.Model.predict, tf.keras.Model.evaluate)
        for name in params.keys() - {"nb_epoch"}:  # Keras 2.2.4 accepted this one, and ignored it.
            if not any(has_arg(taker, name) for taker in takers):  # type: ignore[arg-type]
                raise ValueError(f"{name} is not a legal parameter: neither build_fn nor the model takes it.")

    def get_params(self, **params: Any) -> dict[str, Any]:
        return {**self.sk_params, "build_fn": self.build_fn}

    def set_params(self, **params: Any) -> "BaseWrapper":
        self.check_params(params)
        self.sk_params.update(params)
        return self

    def filter_sk_params(self, fn: Callable[..., Any], override: Any = None) -> dict[str, Any]:
        return {
            **{name: value for name, value in self.sk_params.items() if has_arg(fn, name)},
            **(override or {}),
        }

    def _targets(self, y: Any) -> Any:
        is_one_hot = getattr(self.model.loss, "__name__", self.model.loss) == "categorical_crossentropy"
        return to_categorical(y, self.model.output_shape[-1]) if is_one_hot and np.ndim(y) != 2 else y

    def fit(self, x: Any, y: Any, **kwargs: Any) -> Any:
        build = self.build_fn or self
        self.model: Any = build(**self.filter_sk_params(build))  # type: ignore[arg-type, operator]
        return self.model.fit(x, self._targets(y), **self.filter_sk_params(self.model.fit, kwargs))

    def _outputs(self, x: Any, kwargs: dict[str, Any]) -> Any:
        return self.model.predict(x, **self.filter_sk_params(self.model.predict, kwargs))

    def _scores(self, x: Any, y: Any, kwargs: dict[str, Any]) -> list[Any]:
        return to_list(
            self.model.evaluate(x, self._targets(y), **self.filter_sk_params(self.model.evaluate, kwargs))
        )


class KerasClassifier(BaseWrapper):
    def _indices(self, y: Any) -> Any:
        return y if np.ndim(y) == 2 and np.shape(y)[1] > 1 else np.searchsorted(self.classes_, y)

    def fit(self, x: Any, y: Any, sample_weight: Any = None, **kwargs: Any) -> Any:
        y = np.asarray(y)
        self.classes_: Any = np.arange(y.shape[1]) if y.ndim == 2 and y.shape[1] > 1 else np.unique(y)
        self.n_classes_ = len(self.classes_)
        return super().fit(x, self._indices(y), sample_weight=sample_weight, **kwargs)

    def predict(self, x: Any, **kwargs: Any) -> Any:
        outputs = self._outputs(x, kwargs)
        return self.classes_[outputs.argmax(-1) if outputs.shape[-1] > 1 else (outputs > 0.5).astype(int)]

    def predict_proba(self, x: Any, **kwargs: Any) -> Any:
        outputs = self._outputs(x, kwargs)
        return outputs if outputs.shape[1] > 1 else np.hstack([1 - outputs, outputs])

    def score(self, x: Any, y: Any, **kwargs: Any) -> Any:
        scores = dict(zip(self.model.metrics_names, self._scores(x, self._indices(y), kwargs), strict=True))
        if not scores.keys() & {"acc", "accuracy"}:
            raise ValueError('To be scored, the model must be compiled with metrics=["accuracy"].')
        return scores.get("acc", scores.get("accuracy"))


class KerasRegressor(BaseWrapper):
    def predict(self, x: Any, **kwargs: Any) -> Any:
        return np.squeeze(self._outputs(x, kwargs))

    def score(self, x: Any, y: Any, **kwargs: Any) -> Any:
        return -self._scores(x, y, kwargs)[0]
