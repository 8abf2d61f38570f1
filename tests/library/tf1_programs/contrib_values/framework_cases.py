import tensorflow as tf
from common import case, contrib, outcome, run


@case
def shape_checks():
    unknown = tf.placeholder_with_default(tf.ones([2, 3]), [None, None])
    checked = [
        contrib.framework.with_shape([2, 3], unknown),
        contrib.framework.with_same_shape(unknown, tf.zeros([2, 3])),
        contrib.framework.with_shape([], tf.ones([1])),
    ]
    try:
        late = run(contrib.framework.with_same_shape(unknown, tf.zeros([3, 3])))
    except tf.errors.InvalidArgumentError:
        late = "refused"
    early = outcome(lambda: contrib.framework.with_same_shape(tf.ones([2]), tf.ones([3])))
    return [run(checked), [each.shape.as_list() for each in checked], late, early]
