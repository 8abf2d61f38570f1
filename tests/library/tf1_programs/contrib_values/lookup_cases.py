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


@case
def older_lookups():
    entries = contrib.lookup.KeyValueTensorInitializer(["z"], [4])
    table = contrib.lookup.HashTable(entries, -1, "shared", "words")
    fetches = [
        contrib.lookup.string_to_index(tf.constant(["b", "z"]), ["a", "b"]),
        contrib.lookup.index_to_string(tf.constant([1, 5], tf.int64), ["a", "b"]),
    ]
    return [run(fetches), table.name, table.resource_handle.op.get_attr("shared_name")]
