"""A repeated `Session.run` takes a short cut, and behaves as the first one does."""

import collections

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

import estimators

Pair = collections.namedtuple("Pair", "first second")


@pytest.fixture
def session():
    with tf.Session(graph=tf.Graph()) as opened:
        yield opened


def outcome(session, fetches, feeds):
    try:
        return repr(session.run(fetches, feeds))
    except Exception as error:
        return type(error), str(error)


def test_every_call_gives_what_tensorflow_gives(session):
    x, count = tf.placeholder(tf.float32, [None, 2], "x"), tf.placeholder(tf.int32, name="count")
    text, sparse = tf.placeholder(tf.string), tf.sparse_placeholder(tf.float32)
    variable, total = tf.Variable(2.0), tf.reduce_sum(x, name="total")
    resource = tf.Variable(3.0, use_resource=True)
    session.run(tf.global_variables_initializer())
    row = np.float32([[1, 2]])
    calls = [
        *((fetches, {x: row}) for fetches in (total, "total:0", "total", total.op, x, [], {})),
        *((kind([total, total, variable]), {x: row}) for kind in (list, tuple)),
        ({"b": Pair(total.op, [resource, ()]), "a": total}, {"x:0": row}),
        ({"c": [total.op, (resource, [])], "d": total}, {"x:0": row}),
        (collections.OrderedDict(b=total, a=variable), {x: row}),
        *(
            (total, {x: value})
            for value in ([[1, 2], [3, 4]], np.float64(row), [1, 2], [[1], [2, 3]], None, x)
        ),
        *(
            (total, {x: value})
            for value in ("text", [["a", "b"]], np.zeros([0, 2]), np.float32([[1, 3], [2, 4]]).T)
        ),
        (count, {count: 1}),
        *((doubled, {count: value}) for doubled in [count * 2] for value in (1, True, 2.7, 2**31, [2**40])),
        *((same, {text: value}) for same in [tf.identity(text)] for value in (["a"], b"b", "é", [b"c\0"], 1)),
        (tf.sparse.to_dense(sparse), {sparse: ([[1]], [5.0], [3])}),
        (total, {(x, count): (row, 1)}),
        (total, {x: row, "x:0": 2 * row}),
        (variable * 2, {variable: 5.0}),
        (total, {}),
        ([total, None], {x: row}),
    ]
    estimators.tune(False)
    expected = [outcome(session, *call) for call in calls]
    estimators.tune()
    for _ in range(2):
        assert [outcome(session, *call) for call in calls] == expected


def test_the_second_call_skips_the_look_ups(session, monkeypatch):
    x = tf.placeholder(tf.float32)
    doubled = 2 * x
    session.run(doubled, {x: 1})
    monkeypatch.setattr(tf.Graph, "as_graph_element", None)
    assert session.run(doubled, {x: 2}) == 4


def test_a_grown_graph_is_checked_again_and_a_closed_session_refuses(session):
    x = tf.placeholder(tf.float32)
    doubled = 2 * x
    session.run(doubled, {x: [1]})
    session.run(doubled, {x: [1]})
    x.set_shape([2])
    tf.no_op()
    with pytest.raises(ValueError, match="Cannot feed value of shape"):
        session.run(doubled, {x: [1]})
    session.run(doubled, {x: [1, 2]})
    session.close()
    with pytest.raises(RuntimeError, match="closed Session"):
        session.run(doubled, {x: [1, 2]})
