"""`Model`: a network that can be compiled, trained and evaluated."""

import contextlib
import warnings
from typing import Any

from estimators.compat.keras_legacy import backend as K
from estimators.compat.keras_legacy import keras1
from estimators.compat.keras_legacy.api import losses, optimizers
from estimators.compat.keras_legacy.engine import batches, compiling, loops, training_utils
from estimators.compat.keras_legacy.engine.network import Network
from estimators.compat.keras_legacy.generic_utils import has_arg, slice_arrays, to_list, unpack_singleton


class Model(Network):
    train_function: Any = None
    test_function: Any = None
    predict_function: Any = None
    total_loss: Any

    def compile(
        self,
        optimizer: Any,
        loss: Any = None,
        metrics: Any = None,
        loss_weights: Any = None,
        sample_weight_mode: Any = None,
        weighted_metrics: Any = None,
        target_tensors: Any = None,
        **kwargs: Any,
    ) -> None:
        """Builds the loss and the metrics, and fixes which weights train. `kwargs` go to `Session.run`."""
        self.optimizer = optimizers.get(optimizer)
        self.loss, self.loss_weights, self.sample_weight_mode = loss or [], loss_weights, sample_weight_mode
        self.metrics, self.weighted_metrics = metrics or [], weighted_metrics
        self._target_tensors, self._function_kwargs = target_tensors, kwargs
        if self.built:  # Otherwise the first data gives the inputs' shapes.
            self._build_objective()

    def _build_objective(self) -> None:
        outputs = compiling.describe_outputs(self, self._target_tensors)
        self._fed_outputs = [output for output in outputs if output.weights is not None]
        self.loss_functions = [output.loss for output in outputs]
        self.targets = [output.target for output in outputs]
        self.sample_weights = [output.weights for output in outputs]
        self.sample_weight_modes = [output.weight_mode for output in outputs]
        self._feed_targets = [output.target for output in self._fed_outputs]
        self._feed_sample_weights = [output.weights for output in self._fed_outputs]
        self._feed_output_names = [output.name for output in self._fed_outputs]
        self.metrics_names = ["loss"]
        self.metrics_tensors: list[Any] = []
        self.metrics_updates: list[Any] = []
        self.stateful_metric_names: list[str] = []
        self.stateful_metric_functions: list[Any] = []
        with K.name_scope("loss"):
            compiling.add_loss(self, outputs)
        with K.name_scope("metrics"):
            compiling.add_metrics(self, outputs)
        self.train_function = self.test_function = self.predict_function = None
        self._collected_trainable_weights = list(self.trainable_weights)
        self._is_compiled = True

    def _uses_dynamic_learning_phase(self) -> bool:
        return self.uses_learning_phase and not isinstance(K.learning_phase(), int)

    def _phase(self, value: Any) -> list[Any]:
        return [value] if self._uses_dynamic_learning_phase() else []

    def _function(self, name: str, inputs: list[Any], outputs: list[Any], updates: list[Any]) -> Any:
        phase = [K.learning_phase()] if self._uses_dynamic_learning_phase() else []
        return K.function(
            inputs + phase, outputs, updates, name=name, **getattr(self, "_function_kwargs", {})
        )

    def _scoring_function(self, name: str, updates: list[Any]) -> Any:
        inputs = self._feed_inputs + self._feed_targets + self._feed_sample_weights
        return self._function(
            name, inputs, [self.total_loss, *self.metrics_tensors], updates + self.metrics_updates
        )

    def _require_compiled(self) -> None:
        if not hasattr(self, "total_loss"):
            raise RuntimeError(
                "You must compile a model before training/testing. Use `model.compile(optimizer, loss)`."
            )

    def _check_trainable_weights_consistency(self) -> None:
        if len(self.trainable_weights) != len(self._collected_trainable_weights):
            warnings.warn(
                "Discrepancy between trainable weights and collected trainable weights: `trainable` changed "
                "after `compile`. The weights that were trainable then are trained.",
                stacklevel=2,
            )

    def _make_train_function(self) -> None:
        self._require_compiled()
        if self.train_function is None:
            self._check_trainable_weights_consistency()
            with K.name_scope("training"):
                with K.name_scope(type(self.optimizer).__name__):
                    updates = self.optimizer.get_updates(
                        params=self._collected_trainable_weights, loss=self.total_loss
                    )
                self.train_function = self._scoring_function("train_function", self.updates + updates)

    def _make_test_function(self) -> None:
        self._require_compiled()
        if self.test_function is None:
            self.test_function = self._scoring_function("test_function", self.state_updates)

    def _make_predict_function(self) -> None:
        if self.predict_function is None:
            self.predict_function = self._function(
                "predict_function", self._feed_inputs, self.outputs, self.state_updates
            )

    def _set_inputs(self, inputs: Any, outputs: Any = None, training: Any = None) -> None:
        """Builds a subclassed model for inputs like these arrays, or on these tensors."""
        given = [training_utils.standardize_single_array(each) for each in to_list(inputs, allow_tuple=True)]
        self.input_names = [f"input_{number}" for number in range(1, len(given) + 1)]
        self.inputs = [
            each if K.is_tensor(each) else K.placeholder((None, *each.shape[1:]), name=name)
            for name, each in zip(self.input_names, given, strict=True)
        ]
        fed = {
            name: each
            for name, each in zip(self.input_names, self.inputs, strict=True)
            if K.is_placeholder(each)
        }
        self._feed_input_names, self._feed_inputs, self._feed_input_shapes = list(fed), list(fed.values()), []
        if outputs is None:
            arguments = {"training": training} if has_arg(self.call, "training") else {}
            outputs = self.call(unpack_singleton(self.inputs), **arguments)
        self.outputs = to_list(outputs, allow_tuple=True)
        self.output_names = [f"output_{number}" for number in range(1, len(self.outputs) + 1)]
        self._output_masks = [None] * len(self.outputs)
        self.built = True

    def _standardize_user_data(
        self,
        x: Any,
        y: Any = None,
        sample_weight: Any = None,
        class_weight: Any = None,
        check_array_lengths: bool = True,
        batch_size: int | None = None,
    ) -> tuple[list[Any], list[Any], list[Any]]:
        """Returns the lists of inputs, targets and sample weights to feed."""
        if not self.built and not self.inputs:
            self._set_inputs(x)
        if self.optimizer and not self._is_compiled and hasattr(self, "loss"):
            self._build_objective()
        x = training_utils.standardize_input_data(
            x if self._feed_inputs else None, self._feed_input_names, self._feed_input_shapes, False, "input"
        )
        if self.stateful and batch_size and x and x[0].shape[0] % batch_size:
            raise ValueError(
                f"A stateful model needs whole batches, but got {x[0].shape[0]} samples for batches of "
                f"{batch_size}."
            )
        if y is None:
            return x, [], []
        self._require_compiled()
        fed, names = self._fed_outputs, self._feed_output_names
        shapes = [output.target_shape() for output in fed] if self._is_graph_network else None
        y = training_utils.standardize_input_data(y, names, shapes, False, "target")
        for output, target in zip(fed, y, strict=True):
            if output.loss is losses.categorical_crossentropy and target.shape[-1] == 1:
                raise ValueError(
                    "categorical_crossentropy needs one-hot targets, but theirs have the shape "
                    f"{target.shape}. "
                    "Convert them with keras.utils.to_categorical, or use sparse_categorical_crossentropy."
                )
        by_sample = training_utils.standardize_sample_or_class_weights(sample_weight, names, "sample_weight")
        by_class = training_utils.standardize_sample_or_class_weights(class_weight, names, "class_weight")
        modes = [output.weight_mode for output in fed]
        weights = list(map(training_utils.standardize_weights, y, by_sample, by_class, modes))
        training_utils.check_array_length_consistency(x, y, weights)
        return x, y, weights

    def _arrays(self, *args: Any, **kwargs: Any) -> list[Any]:
        return [array for group in self._standardize_user_data(*args, **kwargs) for array in group]

    def _run(self, function: Any, arrays: list[Any], phase: float) -> Any:
        """The phase is the last input, even where a model has no targets to be given before it."""
        if self._uses_dynamic_learning_phase():
            arrays = [*arrays, *[None] * (len(getattr(function, "inputs", ())) - len(arrays) - 1), phase]
        return unpack_singleton(function(arrays))

    def _train_step(self, arrays: list[Any]) -> Any:
        self._make_train_function()
        return self._run(self.train_function, arrays, 1.0)

    def _test_step(self, arrays: list[Any]) -> Any:
        self._make_test_function()
        return self._run(self.test_function, arrays, 0.0)

    def _predict_step(self, arrays: list[Any]) -> Any:
        self._make_predict_function()
        return self._run(self.predict_function, arrays, 0.0)

    def train_on_batch(self, x: Any, y: Any, sample_weight: Any = None, class_weight: Any = None) -> Any:
        return self._train_step(self._arrays(x, y, sample_weight, class_weight))

    def test_on_batch(self, x: Any, y: Any, sample_weight: Any = None) -> Any:
        return self._test_step(self._arrays(x, y, sample_weight))

    def predict_on_batch(self, x: Any) -> Any:
        return self._predict_step(self._arrays(x))

    @keras1.legacy_support
    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: int = 1,
        callbacks: Any = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: Any = True,
        class_weight: Any = None,
        sample_weight: Any = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        **queue: Any,
    ) -> Any:
        if batches.is_generator(x):  # Accepted from Keras 2.3 on, with the arguments of its queue.
            arguments = (
                x,
                steps_per_epoch,
                epochs,
                verbose,
                callbacks,
                validation_data,
                validation_steps,
                class_weight,
            )
            return self.fit_generator(*arguments, shuffle=shuffle, initial_epoch=initial_epoch, **queue)
        if queue:
            raise TypeError(f"fit does not take {sorted(queue)} with arrays.")
        if validation_steps and steps_per_epoch is None:
            raise ValueError("validation_steps can only be used together with steps_per_epoch.")
        arrays = self._arrays(x, y, sample_weight, class_weight, batch_size=batch_size)
        held_out: Any = [] if validation_steps else None
        if validation_data:
            held_out = self._arrays(*batches.unpack(validation_data), batch_size=batch_size)
        elif validation_split and 0 < validation_split < 1:
            split = int(arrays[0].shape[0] * (1.0 - validation_split))
            arrays, held_out = slice_arrays(arrays, 0, split), slice_arrays(arrays, split)
        training = batches.of_arrays(arrays, batch_size, steps_per_epoch, shuffle)
        validation = None if held_out is None else batches.of_arrays(held_out, batch_size, validation_steps)
        self._make_train_function()
        if verbose and validation and training.samples and validation.samples:
            print(f"Train on {training.samples} samples, validate on {validation.samples} samples")
        validate = (lambda _: loops.evaluate(self, self._test_step, validation, 0)) if validation else None
        shown = held_out + self._phase(0.0) if held_out else []
        return loops.fit(
            self,
            self._train_step,
            training,
            range(initial_epoch, epochs),
            verbose,
            callbacks,
            validate,
            shown,
        )

    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        verbose: int = 1,
        sample_weight: Any = None,
        steps: int | None = None,
    ) -> Any:
        if batches.is_generator(x):
            return self.evaluate_generator(x, steps, verbose=verbose)
        arrays = self._arrays(x, y, sample_weight, batch_size=batch_size)
        self._make_test_function()
        return loops.evaluate(self, self._test_step, batches.of_arrays(arrays, batch_size, steps), verbose)

    def predict(
        self, x: Any, batch_size: int | None = None, verbose: int = 0, steps: int | None = None
    ) -> Any:
        if batches.is_generator(x):
            return self.predict_generator(x, steps, verbose=verbose)
        return loops.predict(
            self._predict_step, batches.of_arrays(self._arrays(x), batch_size, steps), verbose
        )

    @keras1.legacy_generator_methods_support
    def fit_generator(
        self,
        generator: Any,
        steps_per_epoch: int | None = None,
        epochs: int = 1,
        verbose: int = 1,
        callbacks: Any = None,
        validation_data: Any = None,
        validation_steps: int | None = None,
        class_weight: Any = None,
        max_queue_size: int = 10,
        workers: int = 1,
        use_multiprocessing: bool = False,
        shuffle: bool = True,
        initial_epoch: int = 0,
    ) -> Any:
        queue = (max_queue_size, workers, use_multiprocessing)
        if not self.built and hasattr(generator, "__getitem__"):
            self._standardize_user_data(generator[0][0])
        self._make_train_function()
        with contextlib.ExitStack() as stack:
            shown, validate = None, None
            if batches.is_generator(validation_data):
                validation = stack.enter_context(
                    batches.of_generator(validation_data, validation_steps or None, *queue)
                )

                def validate(batch_size: int) -> Any:
                    return loops.evaluate(self, self._test_on_item, validation, 0)

            elif validation_data:
                held_out = self._arrays(*batches.unpack(validation_data))
                shown = held_out + self._phase(0.0)

                def validate(batch_size: int) -> Any:
                    return loops.evaluate(
                        self, self._test_step, batches.of_arrays(held_out, batch_size, None), 0
                    )

            def step(item: Any) -> Any:
                x, y, sample_weight = batches.unpack(item)
                return self.train_on_batch(x, y, sample_weight=sample_weight, class_weight=class_weight)

            training = stack.enter_context(batches.of_generator(generator, steps_per_epoch, *queue, shuffle))
            return loops.fit(
                self, step, training, range(initial_epoch, epochs), verbose, callbacks, validate, shown
            )

    def _test_on_item(self, item: Any) -> Any:
        return self.test_on_batch(*batches.unpack(item))

    @keras1.legacy_generator_methods_support
    def evaluate_generator(
        self,
        generator: Any,
        steps: int | None = None,
        max_queue_size: int = 10,
        workers: int = 1,
        use_multiprocessing: bool = False,
        verbose: int = 0,
    ) -> Any:
        self._make_test_function()
        with batches.of_generator(generator, steps, max_queue_size, workers, use_multiprocessing) as source:
            return loops.evaluate(self, self._test_on_item, source, verbose)

    @keras1.legacy_generator_methods_support
    def predict_generator(
        self,
        generator: Any,
        steps: int | None = None,
        max_queue_size: int = 10,
        workers: int = 1,
        use_multiprocessing: bool = False,
        verbose: int = 0,
    ) -> Any:
        def step(item: Any) -> Any:
            return self.predict_on_batch(item[0] if isinstance(item, tuple) else item)

        with batches.of_generator(generator, steps, max_queue_size, workers, use_multiprocessing) as source:
            return loops.predict(step, source, verbose)
