"""Prints, as JSON, what `tf.contrib` computes for fixed inputs.

tests/golden/contrib.json is this program's output on TensorFlow 1.15.5 and Python 3.7.
"""

import json
import os
import tempfile
import zlib

import numpy as np
import tensorflow as tf

contrib = tf.contrib
CASES = []
case = CASES.append


def normal(name, *shape):
    return np.random.RandomState(zlib.crc32(name.encode())).normal(0, 0.7, shape).astype(np.float32)


def start_session():
    """Gives each trainable variable a value that depends only on its name."""
    session = tf.Session()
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


@case
def hparams():
    def make():
        return contrib.training.HParams(rate=0.5, depth=3, name="a", on=False, sizes=[1, 2], pair=(0.5, 1.0))

    texts = [
        "",
        "rate=1,depth=-4",
        "name=b c,on=true,",
        "on=0, sizes=[3 4, 5]",
        "rate = 1e-4,name=",
        "pair=[2]",
    ]
    texts += [
        "depth=1.5",
        "nope=1",
        "depth=1,depth=2",
        "sizes=3",
        "depth=[3]",
        "sizes[0]=7",
        "on=yes",
        "rate",
        "=1",
    ]
    changes = [
        ("rate", 2),
        ("depth", 2.0),
        ("depth", True),
        ("on", 1),
        ("name", 5),
        ("sizes", (1,)),
        ("nope", 1),
    ]
    edited = make()
    edited.add_hparam("later", None)
    edited.set_hparam("later", "anything")
    edited.del_hparam("pair")
    edited.set_model_structure("structure")
    kinds = {"a": int, "b": float, "x.y": str}
    assignments = [
        "a[1]=2,a[3]=4,b=[1,2]",
        "a=1,a[0]=2",
        "a[0]=1,a[0]=2",
        "a[0]=[1]",
        "x.y=/a-b.c",
        "c=1,a=2",
    ]
    return {
        "parse": {
            text: outcome(lambda text=text: make().parse(text).to_json(sort_keys=True)) for text in texts
        },
        "set": [outcome(lambda pair=pair: str(make().override_from_dict(dict([pair])))) for pair in changes],
        "json": repr(make().parse_json('{"rate": 3, "sizes": [9]}').set_from_map({"name": "z"})),
        "get": [
            outcome(lambda args=args: make().get(*args)) for args in (["depth"], ["x", 7], ["depth", "text"])
        ],
        "add": [
            outcome(lambda args=args: make().add_hparam(*args))
            for args in (["rate", 1], ["values", 1], ["e", []])
        ],
        "edited": [
            sorted(edited.values()),
            "later" in edited,
            "pair" in edited,
            edited.get_model_structure(),
        ],
        "parse_values": [
            repr(outcome(lambda t=text: contrib.training.parse_values(t, kinds))) for text in assignments
        ],
        "ignore_unknown": contrib.training.parse_values("c=1,a=2", kinds, ignore_unknown=True),
    }


def crf_case(time):
    scores = tf.placeholder(tf.float32, [None, None, 3])
    tags = np.random.RandomState(1).randint(0, 3, (4, time)).astype(np.int32)
    tags = tf.placeholder_with_default(tags, [None, None])
    lengths = tf.constant(np.minimum([5, 3, 1, 0], time).astype(np.int32))
    likelihood, transitions = contrib.crf.crf_log_likelihood(scores, tags, lengths)
    gradients = [tf.convert_to_tensor(g) for g in tf.gradients(likelihood, [scores, transitions])]
    fetches = {
        "likelihood": likelihood,
        "gradients": gradients,
        "norm": contrib.crf.crf_log_norm(scores, lengths, transitions),
        "score": contrib.crf.crf_sequence_score(scores, tags, lengths, transitions),
        "unary": contrib.crf.crf_unary_score(tags, lengths, scores),
        "binary": contrib.crf.crf_binary_score(tags, lengths, transitions),
        "decode": contrib.crf.crf_decode(scores, transitions, lengths),
    }
    return run(fetches, {scores: normal("scores", 4, time, 3)})


@case
def crf():
    return dict(crf_case(5), viterbi=contrib.crf.viterbi_decode(normal("one", 6, 3), normal("moves", 3, 3)))


@case
def crf_of_one_step():
    return crf_case(1)


def with_gradients(outputs, inputs):
    total = tf.add_n([tf.reduce_sum(tf.sin(output)) for output in contrib.framework.nest.flatten(outputs)])
    return [outputs, tf.gradients(total, [inputs, *tf.trainable_variables()])]


@case
def fused_lstm():
    inputs, lengths = tf.constant(normal("inputs", 4, 3, 2)), tf.constant([4, 2, 0])
    state = (tf.constant(normal("c", 3, 2)), tf.constant(normal("h", 3, 2)))
    forward = contrib.rnn.LSTMBlockFusedCell(2)
    backward = contrib.rnn.TimeReversedFusedRNN(contrib.rnn.LSTMBlockFusedCell(2))
    with tf.variable_scope("options"):
        options = contrib.rnn.LSTMBlockFusedCell(2, forget_bias=0.3, cell_clip=0.4, use_peephole=True)
        with_options = options(inputs, initial_state=state, sequence_length=lengths)
    outputs = [
        with_options,
        forward(inputs, dtype=tf.float32, sequence_length=lengths),
        forward(inputs, initial_state=state),
        backward(inputs, dtype=tf.float32, sequence_length=lengths),
        backward(inputs, dtype=tf.float32),
    ]
    return run(with_gradients(outputs, inputs))


@case
def stepwise_cells():
    inputs, lengths = tf.constant(normal("inputs", 4, 3, 2)), tf.constant([4, 2, 1])
    cells = [
        contrib.rnn.LSTMBlockCell(2, use_peephole=True),
        contrib.rnn.BasicLSTMCell(2),
        contrib.rnn.GRUCell(2),
    ]
    stack = contrib.rnn.MultiRNNCell([contrib.rnn.DropoutWrapper(cell) for cell in cells])
    dynamic = contrib.rnn.FusedRNNCellAdaptor(stack, use_dynamic_rnn=True)
    static = contrib.rnn.TimeReversedFusedRNN(contrib.rnn.FusedRNNCellAdaptor(contrib.rnn.LSTMBlockCell(2)))
    outputs = [
        dynamic(inputs, dtype=tf.float32, sequence_length=lengths),
        static(tf.unstack(inputs), dtype=tf.float32, scope="static"),
    ]
    return run(with_gradients(outputs, inputs))


@case
def image():
    batch = tf.constant(normal("images", 2, 4, 5, 2))
    skew = [1.1, 0.2, -0.3, -0.1, 0.9, 0.4, 0.02, 0.03]
    turned = contrib.image.rotate(batch, [0.4, -2.0], "BILINEAR")
    fetches = [
        with_gradients(turned, batch),
        contrib.image.rotate(batch[0], 0.3),
        contrib.image.rotate(np.arange(20, dtype=np.uint8).reshape(4, 5), 1.1, interpolation="bilinear"),
        contrib.image.translate(batch, [[1, -2], [0.25, 0.75]], "BILINEAR"),
        contrib.image.translate(batch[0, :, :, 0], [2, 1]),
        contrib.image.transform(batch, skew, output_shape=[3, 6]),
        contrib.image.angles_to_projective_transforms([0.5], 4.0, 5.0),
        contrib.image.translations_to_projective_transforms([3, 4]),
    ]
    return dict(run(fetches), shape=turned.shape.as_list())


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
def clipping():
    return optimize(
        lambda: contrib.estimator.clip_gradients_by_norm(tf.train.MomentumOptimizer(0.1, 0.5), 0.5)
    )


@case
def predictor():
    x, y = tf.placeholder(tf.float32, [None], "x"), tf.placeholder_with_default(10.0, [], "y")
    total = tf.add(x * tf.get_variable("scale", []), y, "total")
    with tempfile.TemporaryDirectory() as directory:
        export = os.path.join(directory, "export")
        tf.saved_model.simple_save(start_session(), export, {"x": x, "y": y}, {"total": total})
        predict = contrib.predictor.from_saved_model(export)
        by_name = contrib.predictor.from_saved_model(
            export, input_names={"a": "x:0"}, output_names={"b": "total:0"}
        )
        refused = outcome(lambda: contrib.predictor.from_saved_model(export, input_names={"a": "x:0"}))
    results = [predict({"x": [1, 2]}), predict({"x": [1], "y": 0}), by_name({"a": [3]})]
    return [
        results,
        sorted(predict.feed_tensors),
        sorted(predict.fetch_tensors),
        refused,
        outcome(lambda: predict({"z": 1})),
    ]


@case
def lookup():
    words = tf.constant(["b", "z"])
    fetches = [
        contrib.lookup.index_table_from_tensor(mapping=["a", "b"], num_oov_buckets=3).lookup(words),
        contrib.lookup.string_to_index_table_from_tensor(["a", "b"], default_value=7).lookup(words),
        contrib.lookup.index_to_string_table_from_tensor(mapping=["a", "b"]).lookup(
            tf.constant([1, 5], tf.int64)
        ),
        contrib.lookup.HashTable(contrib.lookup.KeyValueTensorInitializer(["z"], [4]), -1).lookup(words),
    ]
    return run(fetches)


@case
def data():
    numbers = tf.data.Dataset.range(5)
    datasets = [
        numbers.apply(contrib.data.batch_and_drop_remainder(2)),
        numbers.map(tf.range).apply(
            contrib.data.padded_batch_and_drop_remainder(2, [4], tf.constant(9, tf.int64))
        ),
        numbers.apply(contrib.data.sloppy_interleave(lambda n: tf.data.Dataset.range(n), cycle_length=1)),
        numbers.apply(contrib.data.parallel_interleave(lambda n: tf.data.Dataset.range(n), cycle_length=2)),
        numbers.apply(contrib.data.map_and_batch(lambda n: n * 2, 2, drop_remainder=True)),
    ]
    return run([dataset.batch(99).make_one_shot_iterator().get_next() for dataset in datasets])


@case
def layers_and_metrics():
    images = tf.constant(normal("images", 2, 4, 4, 3))
    layers = contrib.layers
    with contrib.framework.arg_scope([contrib.slim.conv2d], weights_regularizer=layers.l2_regularizer(0.1)):
        net = contrib.slim.conv2d(images, 2, 3, normalizer_fn=layers.batch_norm)
    net = layers.fully_connected(layers.layer_norm(layers.flatten(net)), 3, activation_fn=None)
    net = tf.layers.dense(tf.layers.dropout(tf.layers.batch_normalization(net, training=True)), 2)
    fetches = [
        net,
        tf.losses.get_regularization_loss(),
        contrib.losses.mean_squared_error(net, tf.ones_like(net)),
        contrib.metrics.streaming_pearson_correlation(images[0], images[1])[1],
        contrib.stateless.stateless_random_normal([3], [1, 2]),
        contrib.stateless.stateless_random_uniform([3], [1, 2]),
    ]
    return run(fetches)


@case
def summary_recording():
    """Nothing is recorded unless a scope says so."""
    summary = contrib.summary
    advance = tf.assign_add(tf.train.create_global_step(), 1)
    with tempfile.TemporaryDirectory() as directory:
        with summary.create_file_writer(directory).as_default():
            by_default = summary.should_record_summaries()
            summary.scalar("unasked", 1.0)
            with summary.always_record_summaries():
                summary.scalar("always", 2.0)
                with summary.never_record_summaries():
                    summary.scalar("never", 3.0)
            with summary.record_summaries_every_n_global_steps(2):
                summary.scalar("even", 4.0, family="group")
            session = start_session()
            summary.initialize(session=session)
            for _ in range(3):
                session.run(summary.all_summary_ops())
                session.run(advance)
            session.run(summary.flush())
        events = [
            e
            for name in os.listdir(directory)
            for e in tf.train.summary_iterator(os.path.join(directory, name))
        ]
    return [
        session.run(by_default),
        sorted((v.tag, e.step, v.simple_value) for e in events for v in e.summary.value),
    ]


@case
def run_config():
    fields = ["master", "evaluation_master", "save_checkpoints_secs", "save_checkpoints_steps", "is_chief"]
    fields += [
        "keep_checkpoint_max",
        "tf_random_seed",
        "model_dir",
        "log_step_count_steps",
        "num_ps_replicas",
    ]
    configs = [
        contrib.learn.RunConfig(),
        contrib.learn.RunConfig(
            "m", 2, tf_random_seed=3, save_checkpoints_steps=9, evaluation_master="e", model_dir="d"
        ),
    ]
    return [
        [getattr(c, field) for field in fields] + [c.tf_config.intra_op_parallelism_threads] for c in configs
    ]


@case
def checkpoints():
    advance = tf.assign_add(tf.train.create_global_step(), 1)
    with tempfile.TemporaryDirectory() as directory:
        hook = contrib.tpu.AsyncCheckpointSaverHook(directory, save_steps=1000, saver=tf.train.Saver())
        with tf.train.MonitoredSession(hooks=[hook]) as session:
            for _ in range(3):
                session.run(advance)
        answers = [False, True]
        found = contrib.training.checkpoints_iterator(directory, timeout=0, timeout_fn=lambda: answers.pop(0))
        names = [os.path.basename(path) for path in found]
        return [names, answers, tf.train.load_variable(directory, "global_step")]


def plain(value):
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, (np.ndarray, np.generic)):
        return plain(value.tolist())
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return float("%.7g" % value)
    return value.decode() if isinstance(value, bytes) else value


def main():
    lines = []
    for function in CASES:
        with tf.Graph().as_default():
            lines.append('"%s": %s' % (function.__name__, json.dumps(plain(function()), sort_keys=True)))
    print("{\n" + ",\n".join(lines) + "\n}")


if __name__ == "__main__":
    main()
