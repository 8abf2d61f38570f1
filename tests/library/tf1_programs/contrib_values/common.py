"""What the cases share."""

import collections
import zlib

import numpy as np
import tensorflow as tf

contrib = tf.contrib
CASES = collections.defaultdict(list)  # By the name of their file.
# Optimizing these small graphs would take longer than running them.
PLAIN = tf.ConfigProto(graph_options={"rewrite_options": {"disable_meta_optimizer": True}})


def case(function):
    CASES[function.__module__].append(function)
    return function


def normal(name, *shape):
    return np.random.RandomState(zlib.crc32(name.encode())).normal(0, 0.7, shape).astype(np.float32)


def start_session():
    """Gives each trainable variable a value that depends only on its name."""
    session = tf.Session(config=PLAIN)
    values = {
        v.initializer.inputs[1]: normal(v.op.name, *v.shape.as_list()) for v in tf.trainable_variables()
    }
    session.run([tf.global_variables_initializer(), tf.local_variables_initializer()], values)
    session.run(tf.tables_initializer())
    return session


def run(fetches, feed=None):
    names = {v.op.name: v.shape.as_list() for v in tf.global_variables()}
    return {"values": start_session().run(fetches, feed), "variables": names}


def outcome(action):
    try:
        return action()
    except (KeyError, ValueError) as error:
        return type(error).__name__


def with_gradients(outputs, inputs):
    total = tf.add_n([tf.reduce_sum(tf.sin(output)) for output in contrib.framework.nest.flatten(outputs)])
    return [outputs, tf.gradients(total, [inputs, *tf.trainable_variables()])]


def optimize(make_optimizer, after=lambda optimizer, session: None, only_decay_first=False):
    """Three steps on dense and sparse gradients, with reference variables and with resource variables."""
    results = []
    for use_resource in (False, True):
        with tf.Graph().as_default():
            weight, bias, table = (
                tf.get_variable(name, shape, use_resource=use_resource)
                for name, shape in (("weight", [2, 2]), ("bias", [2]), ("table", [4, 2]))
            )
            loss = tf.reduce_sum(tf.square(tf.matmul(tf.gather(table, [0, 2, 2]), weight) + bias - 1))
            # Nothing may be updated before every gradient is known, or the result would depend on timing.
            optimizer = make_optimizer()
            gradients = optimizer.compute_gradients(loss, gate_gradients=optimizer.GATE_GRAPH)
            extra = {"decay_var_list": [weight]} if only_decay_first else {}
            step = tf.train.create_global_step()
            with tf.control_dependencies([gradient.op for gradient, _ in gradients]):
                train_op = optimizer.apply_gradients(gradients, step, **extra)
            session = start_session()
            for _ in range(3):
                session.run(train_op)
            results.append(
                [session.run({v.op.name: v for v in tf.global_variables()}), after(optimizer, session)]
            )
    return results


def gradients_and_starts(outputs, feed=None):
    """Returns the outputs, each variable's gradient, and each variable's first value if it is a constant."""
    flatten = contrib.framework.nest.flatten
    floats = [output for output in flatten(outputs) if output.dtype.is_floating]
    total = tf.add_n([tf.reduce_sum(tf.sin(output)) for output in floats])
    variables = tf.trainable_variables()
    gradients = {
        variable.op.name: tf.convert_to_tensor(gradient)
        for variable, gradient in zip(variables, tf.gradients(total, variables))
        if gradient is not None
    }
    result = run({"outputs": outputs, "gradients": gradients}, feed)
    starts = tf.Session(config=PLAIN).run([variable.initial_value for variable in variables])
    result["starts"] = [
        [variable.op.name, start.flat[0] if np.ptp(start) == 0 else "random"]
        for variable, start in zip(variables, starts)
    ]
    return result
