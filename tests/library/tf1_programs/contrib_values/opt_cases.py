import os
import tempfile

import numpy as np
import tensorflow as tf
from common import (
    case,
    contrib,
    optimize,
    start_session,
)


@case
def lars():
    plain = optimize(lambda: contrib.opt.LARSOptimizer(0.1))
    options = {"momentum": 0.5, "weight_decay": 0.1, "eeta": 0.2, "epsilon": 0.3, "use_nesterov": True}
    return [plain, optimize(lambda: contrib.opt.LARSOptimizer(0.05, skip_list=["bias"], **options))]


@case
def adam_w():
    return [
        optimize(lambda: contrib.opt.AdamWOptimizer(0.1, 0.05), only_decay_first=only)
        for only in (False, True)
    ]


@case
def moving_average_optimizer():
    def saved(optimizer, session):
        with tempfile.TemporaryDirectory() as directory:
            path = optimizer.swapping_saver().save(session, os.path.join(directory, "model"))
            names = [name for name, _ in contrib.framework.list_variables(checkpoint_dir=directory)]
            assert contrib.framework.load_checkpoint(filepattern=path).has_tensor("weight")
            values = {name: contrib.framework.load_variable(checkpoint_dir=path, name=name) for name in names}
            copy = tf.get_variable("copy", [2])
            contrib.framework.init_from_checkpoint(checkpoint_dir=path, assignment_map={"bias": copy})
            session.run(copy.initializer)
            return [values, session.run(copy)]

    return optimize(
        lambda: contrib.opt.MovingAverageOptimizer(tf.train.MomentumOptimizer(0.02, 0.5), 0.6), saved
    )


@case
def scipy_optimizer():
    point, unused = tf.get_variable("point", [2], tf.float64), tf.get_variable("unused", [1, 1], tf.float64)
    target = tf.placeholder(tf.float64, [2])
    loss = tf.reduce_sum(tf.square(point - target) * [1, 3])
    problems = [
        {"options": {"maxiter": 50}},
        {"var_to_bounds": {point: ([0, 0], 1.5)}},
        {"equalities": [point[0] - 2 * point[1]], "inequalities": [0.5 - point[0]], "method": "SLSQP"},
    ]
    results = []
    for problem in problems:
        session, seen, steps = start_session(), [], []
        optimizer = contrib.opt.ScipyOptimizerInterface(loss, **problem)
        optimizer.minimize(session, {target: [1, 2]}, [loss], steps.append, seen.append)
        results.append([np.round(session.run(point), 3), session.run(unused), seen[0], bool(steps)])
    return results


@case
def adam_variants():
    kinds = (contrib.opt.LazyAdamOptimizer, contrib.opt.NadamOptimizer, contrib.opt.AdaMaxOptimizer)
    return [optimize(lambda kind=kind: kind(0.1, 0.6, 0.8, 0.01)) for kind in kinds]


@case
def other_weight_decay():
    adagrad_w = contrib.opt.extend_with_decoupled_weight_decay(tf.train.AdagradOptimizer)
    return [
        optimize(lambda: contrib.opt.MomentumWOptimizer(0.1, 0.02, 0.5, use_nesterov=True)),
        optimize(lambda: adagrad_w(0.2, learning_rate=0.1), only_decay_first=True),
    ]
