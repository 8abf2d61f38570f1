"""Batch normalization. Frozen, it still uses the batch's statistics in training, and only stops updating."""

from collections.abc import Sequence
from typing import Any

from estimators.compat.keras_legacy import backend as K
from estimators.compat.keras_legacy.engine.base_layer import InputSpec
from estimators.compat.keras_legacy.layers.declared import Declared, penalties_of


class BatchNormalization(Declared):
    _arguments = {
        "axis": -1,
        "momentum": 0.99,
        "epsilon": 1e-3,
        "center": True,
        "scale": True,
        "beta_initializer": "zeros",
        "gamma_initializer": "ones",
        "moving_mean_initializer": "zeros",
        "moving_variance_initializer": "ones",
        **penalties_of("beta", "gamma", activity=False),
    }
    _passes_masks = True

    @classmethod
    def _from_keras_1(cls, args: Sequence[Any], kwargs: dict[str, Any]) -> Sequence[Any]:
        if kwargs.pop("mode", 0) != 0:
            raise TypeError("BatchNormalization has only Keras 1's mode=0, as in Keras 2.2.4.")
        return args

    def build(self, input_shape: Any) -> None:
        size = self._size_of_axis(input_shape, self.axis)
        self.input_spec = InputSpec(ndim=len(input_shape), axes={self.axis: size})
        self.gamma = self._weight("gamma", [size]) if self.scale else None
        self.beta = self._weight("beta", [size]) if self.center else None
        self.moving_mean = self._weight("moving_mean", [size], trainable=False)
        self.moving_variance = self._weight("moving_variance", [size], trainable=False)
        self.built = True

    def call(self, inputs: Any, training: Any = None) -> Any:
        rank = len(K.int_shape(inputs))
        others = [axis for axis in range(rank) if axis != self.axis % rank]

        def with_moving_statistics() -> Any:
            weights = [self.moving_mean, self.moving_variance, self.beta, self.gamma]
            if rank - 1 in others:
                shape = [1 if axis in others else -1 for axis in range(rank)]
                weights = [None if weight is None else K.reshape(weight, shape) for weight in weights]
            return K.batch_normalization(inputs, *weights, axis=self.axis, epsilon=self.epsilon)

        if training is not None and not K.is_tensor(training) and not training:
            return with_moving_statistics()
        normalized, mean, variance = K.normalize_batch_in_training(
            inputs, self.gamma, self.beta, others, self.epsilon
        )
        count = K.cast(K.prod(K.gather(K.shape(inputs), others)), K.dtype(inputs))
        # Keras applies Bessel's correction also where the fused op has done so already.
        variance *= count / (count - (1.0 + self.epsilon))
        averages = ((self.moving_mean, mean), (self.moving_variance, variance))
        self.add_update([K.moving_average_update(*pair, self.momentum) for pair in averages], inputs)
        return K.in_train_phase(normalized, with_moving_statistics, training)
