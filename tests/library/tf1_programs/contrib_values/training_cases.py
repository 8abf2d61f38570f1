import os
import tempfile

import tensorflow as tf
from common import (
    case,
    contrib,
    outcome,
)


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


@case
def bucketing():
    length = tf.train.input_producer(
        tf.constant([1, 4, 2, 3, 5, 9, 1]), num_epochs=1, shuffle=False
    ).dequeue()
    lengths, batch = contrib.training.bucket_by_sequence_length(
        length,
        {"ids": tf.range(length) + 1, "length": length},
        2,
        [3, 5],
        dynamic_pad=True,
        allow_smaller_final_batch=True,
        keep_input=length < 9,
    )
    number, fixed = contrib.training.bucket([tf.ones([2])], 1, 3, 2)
    batches = []
    with tf.train.MonitoredSession() as session:
        first = session.run([number, fixed])
        while True:
            found = session.run([lengths, batch["ids"]])
            batches.append([found[0].tolist(), found[1].tolist()])
    return [sorted(batches), first, fixed.shape.as_list(), batch["ids"].shape.as_list()]


@case
def load_balancing():
    strategy = contrib.training.GreedyLoadBalancingStrategy(2, contrib.training.byte_size_load_fn)
    with tf.device(tf.train.replica_device_setter(2, ps_strategy=strategy)):
        return [tf.Variable(tf.zeros([size])).device for size in (5, 2, 2, 2, 1)]
