import tensorflow as tf
from common import case, contrib, normal, optimize, run, start_session


@case
def clipping():
    return optimize(
        lambda: contrib.estimator.clip_gradients_by_norm(tf.train.MomentumOptimizer(0.1, 0.5), 0.5)
    )


@case
def towers():
    def model_fn(features, labels, mode):
        outputs = tf.gather(tf.get_variable("table", [3]), features["id"]) * tf.get_variable("scale", [])
        if mode == "infer":
            return tf.estimator.EstimatorSpec(mode, {"output": outputs})
        loss = tf.losses.mean_squared_error(labels, outputs)
        if mode == "eval":
            return tf.estimator.EstimatorSpec(
                mode, loss=loss, eval_metric_ops={"mean": tf.metrics.mean(outputs)}
            )
        optimizer = contrib.estimator.TowerOptimizer(lambda: tf.train.AdamOptimizer(0.1))
        return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=optimizer.minimize(loss))

    results = []
    mean, total = tf.losses.Reduction.MEAN, tf.losses.Reduction.SUM
    for mode, reduction, count in [
        ("train", mean, 2),
        ("train", total, 2),
        ("train", mean, 1),
        ("eval", mean, 2),
        ("infer", mean, 2),
    ]:
        with tf.Graph().as_default():
            replicated = contrib.estimator.replicate_model_fn(model_fn, reduction, ["/cpu:0"] * count)
            spec = replicated({"id": tf.constant([0, 2, 2, 1])}, tf.constant([1.0, 2, 3, 4]), mode)
            session = start_session()
            if mode == "infer":
                results.append(
                    session.run([spec.predictions, spec.export_outputs["serving_default"].outputs])
                )
                continue
            loss = session.run(spec.loss)
            for _ in range(2):
                session.run(spec.train_op if mode == "train" else spec.eval_metric_ops["mean"][1])
            metrics = {name: value for name, (value, _) in spec.eval_metric_ops.items()}
            results.append([loss, session.run([metrics, {v.op.name: v for v in tf.global_variables()}])])
    return results


@case
def heads():
    made = [
        (contrib.estimator.binary_classification_head(), [[0], [1]]),
        (contrib.estimator.multi_class_head(3, "weight"), [[2], [0]]),
        (contrib.estimator.regression_head(label_dimension=2), [[0.5, 1], [2, 3]]),
    ]
    features = {"weight": tf.constant([[1.0], [3.0]])}
    specs = [
        head.create_estimator_spec(
            features,
            "train",
            normal("logits", 2, head.logits_dimension),
            tf.constant(labels),
            train_op_fn=tf.identity,
        )
        for head, labels in made
    ]
    return run([[spec.loss, spec.predictions] for spec in specs])
