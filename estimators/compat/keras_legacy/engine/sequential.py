"""`Sequential`: a model whose layers form a chain."""

from typing import Any

from estimators.compat.keras_legacy import backend as K
from estimators.compat.keras_legacy.engine import base_layer, training_utils
from estimators.compat.keras_legacy.engine.network import Network
from estimators.compat.keras_legacy.engine.training import Model


class Sequential(Model):
    """A chain of layers. It is built once its input's shape is known."""

    def __init__(self, layers: Any = None, name: str | None = None) -> None:
        super().__init__(name=name)
        self._build_input_shape: Any = None
        for layer in layers or ():
            self.add(layer)

    @property
    def layers(self) -> list[Any]:
        has_input = self._layers and isinstance(self._layers[0], base_layer.InputLayer)
        return self._layers[1:] if has_input else self._layers

    @property
    def model(self) -> "Sequential":
        return self

    def add(self, layer: Any) -> None:
        if not isinstance(layer, base_layer.Layer):
            raise TypeError(
                "The added layer must be an instance of keras.layers.Layer, not of tf.keras's. Found: "
                f"{layer}"
            )
        if isinstance(layer, base_layer.InputLayer) and not self._layers:
            self._connect(layer.output, layer.output)
        elif self.outputs:
            self._connect(self.inputs, layer(self.outputs[0]))
        elif not self._layers and hasattr(first := _first_layer(layer), "batch_input_shape"):
            inputs = base_layer.Input(
                batch_shape=first.batch_input_shape, dtype=first.dtype, name=f"{layer.name}_input"
            )
            self._connect(inputs, layer(inputs))
        else:
            self._layers.append(layer)

    def _connect(self, inputs: Any, output: Any) -> None:
        if isinstance(output, list):
            raise TypeError(
                "Each layer of a Sequential model must have one output. For more, use the functional API."
            )
        self._init_graph_network(inputs, output, self.name)

    def pop(self) -> None:
        if not self.layers:
            raise TypeError("There are no layers in the model.")
        last = self._layers.pop()
        if self.outputs and self.layers:
            self._connect(self.inputs, self._nodes_of(last)[-1].input_tensors[0])
        elif self.outputs:
            self._layers, self.inputs, self.outputs, self.built = [], None, None, False

    def build(self, input_shape: Any = None) -> None:
        if input_shape and not self.inputs:
            self._build_input_shape = tuple(input_shape)
            inputs = output = base_layer.Input(batch_shape=self._build_input_shape, name=f"{self.name}_input")
            for layer in self._layers:
                output = layer(output)
            self._connect(inputs, output)
        elif self.inputs:  # Programs edit `outputs`, and then call this.
            self._init_graph_network(self.inputs, self.outputs, self.name)

    def _set_inputs(self, inputs: Any, outputs: Any = None, training: Any = None) -> None:
        array = training_utils.standardize_input_data(inputs, ["input"])[0]
        self.build((None, *(K.int_shape(array) if K.is_tensor(array) else array.shape)[1:]))

    def predict_proba(self, x: Any, batch_size: int = 32, verbose: int = 0) -> Any:
        return self.predict(x, batch_size, verbose)

    def predict_classes(self, x: Any, batch_size: int = 32, verbose: int = 0) -> Any:
        probabilities = self.predict(x, batch_size, verbose)
        return (
            probabilities.argmax(-1) if probabilities.shape[-1] > 1 else (probabilities > 0.5).astype("int32")
        )

    def get_config(self) -> Any:
        is_implied = (
            self._build_input_shape or not self.layers or hasattr(_first_layer(self), "batch_input_shape")
        )
        config = {
            "name": self.name,
            "layers": list(map(base_layer.serialize, self.layers if is_implied else self._layers)),
        }
        return {**config, "build_input_shape": self._build_input_shape} if self._build_input_shape else config

    @classmethod
    def from_config(cls, config: Any, custom_objects: Any = None) -> Any:
        config = {"layers": config} if isinstance(config, list) else config  # A list up to Keras 2.2.2.
        model = cls(name=config.get("name"))
        for entry in config["layers"]:
            model.add(base_layer.deserialize(entry, custom_objects))
        if not model.inputs:
            model.build(config.get("build_input_shape"))
        return model


def _first_layer(layer: Any) -> Any:
    while isinstance(layer, Network) and layer.layers:
        layer = layer.layers[0]
    return layer
