import tensorflow as tf
from common import case, contrib, run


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
