"""`tf.contrib.opt.ScipyOptimizerInterface`: minimizing a graph's loss with an optimizer outside the graph."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import scipy.optimize
import tensorflow.compat.v1 as tf

_Function = Callable[[np.ndarray], Any]


def _flat(tensors: Sequence[Any]) -> tf.Tensor:
    return tf.concat([tf.cast(tf.reshape(tensor, [-1]), tf.float64) for tensor in tensors], 0)


class ExternalOptimizerInterface:
    """Presents the variables as one vector to the `_minimize` of a subclass.

    Each of `equalities` is to be zero at the solution, and each of `inequalities` at least zero.
    """

    def __init__(
        self,
        loss: tf.Tensor,
        var_list: Sequence[tf.Variable] | None = None,
        equalities: Sequence[tf.Tensor] | None = None,
        inequalities: Sequence[tf.Tensor] | None = None,
        var_to_bounds: Mapping[Any, tuple[Any, Any]] | None = None,
        **optimizer_kwargs: Any,
    ) -> None:
        self.optimizer_kwargs = optimizer_kwargs
        self._vars = tf.trainable_variables() if var_list is None else list(var_list)
        self._loss, self._loss_gradient = loss, self._gradient(loss)
        self._equalities, self._inequalities = (
            [(value, self._gradient(value)) for value in values or ()]
            for values in (equalities, inequalities)
        )
        self._packed_var = _flat(self._vars)
        self._new_vector = tf.placeholder(tf.float64, [None])
        parts = tf.split(self._new_vector, [variable.shape.num_elements() for variable in self._vars])
        self._assign = tf.group(
            [
                variable.assign(tf.cast(tf.reshape(part, variable.shape), variable.dtype.base_dtype))
                for variable, part in zip(self._vars, parts, strict=True)
            ]
        )
        self._packed_bounds = None
        if var_to_bounds is not None:
            self._packed_bounds = [
                (low, high)
                for variable in self._vars
                for low, high, _ in np.broadcast(
                    *var_to_bounds.get(variable, (-np.inf, np.inf)), np.empty(variable.shape.as_list())
                )
            ]

    def _gradient(self, value: tf.Tensor) -> tf.Tensor:
        gradients = zip(tf.gradients(value, self._vars), self._vars, strict=True)
        return _flat([tf.zeros_like(variable) if each is None else each for each, variable in gradients])

    def minimize(
        self,
        session: tf.Session | None = None,
        feed_dict: Mapping[Any, Any] | None = None,
        fetches: Sequence[Any] | None = None,
        step_callback: _Function | None = None,
        loss_callback: Callable[..., Any] | None = None,
        **run_kwargs: Any,
    ) -> None:
        """Minimizes the loss, and leaves the solution in the variables.

        `loss_callback` gets the values of `fetches` at each evaluation, and `step_callback` the vector at
        each step.
        """
        run = (session or tf.get_default_session()).run

        def at(tensors: Any) -> _Function:
            def evaluate(vector: np.ndarray) -> Any:
                run(self._assign, {self._new_vector: vector})  # A resource variable cannot be fed.
                return run(tensors, feed_dict)

            return evaluate

        def loss_and_gradient(vector: np.ndarray) -> tuple[float, np.ndarray]:
            loss, gradient, *fetched = at([self._loss, self._loss_gradient, *(fetches or ())])(vector)
            if loss_callback:
                loss_callback(*fetched)
            return loss.item(), gradient

        solution = self._minimize(
            initial_val=run(self._packed_var),
            loss_grad_func=loss_and_gradient,
            equality_funcs=[at(value) for value, _ in self._equalities],
            equality_grad_funcs=[at(gradient) for _, gradient in self._equalities],
            inequality_funcs=[at(value) for value, _ in self._inequalities],
            inequality_grad_funcs=[at(gradient) for _, gradient in self._inequalities],
            packed_bounds=self._packed_bounds,
            step_callback=step_callback or (lambda vector: None),
            optimizer_kwargs=self.optimizer_kwargs,
        )
        run(self._assign, {self._new_vector: solution}, **run_kwargs)

    def _minimize(self, **problem: Any) -> np.ndarray:
        raise NotImplementedError


class ScipyOptimizerInterface(ExternalOptimizerInterface):
    """Passes its other keyword arguments to `scipy.optimize.minimize`. The default method is L-BFGS-B."""

    def _minimize(self, **problem: Any) -> np.ndarray:
        constraints = [
            {"type": kind, "fun": value, "jac": gradient}
            for kind, name in (("eq", "equality"), ("ineq", "inequality"))
            for value, gradient in zip(problem[f"{name}_funcs"], problem[f"{name}_grad_funcs"], strict=True)
        ]
        result = scipy.optimize.minimize(
            problem["loss_grad_func"],
            problem["initial_val"],
            jac=True,
            bounds=problem["packed_bounds"],
            constraints=constraints,
            callback=problem["step_callback"],
            **{"method": "L-BFGS-B", **problem["optimizer_kwargs"]},
        )
        tf.logging.info("SciPy stopped at a loss of %g: %s", result.fun, result.message)
        return result.x
