"""`tf.contrib.layers`' embedding of sequences, which tf-slim left out."""

from typing import Any

import tensorflow.compat.v1 as tf
import tf_slim


def embedding_lookup_unique(
    params: Any, ids: Any, partition_strategy: str = "mod", name: str | None = None
) -> tf.Tensor:
    """Returns `tf.nn.embedding_lookup`, but reads each distinct id once."""
    with tf.name_scope(name, "EmbeddingLookupUnique"):
        ids = tf.convert_to_tensor(ids)
        distinct, places = tf.unique(tf.reshape(ids, [-1]))
        vectors = tf.nn.embedding_lookup(params, distinct, partition_strategy)
        return tf.gather(vectors, tf.ensure_shape(tf.reshape(places, tf.shape(ids)), ids.shape))


def embed_sequence(
    ids: Any,
    vocab_size: int | None = None,
    embed_dim: int | None = None,
    unique: bool = False,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool = True,
    scope: Any = None,
    reuse: Any = None,
) -> tf.Tensor:
    """Returns the vector of each id, from the scope's variable `embeddings`."""
    shape = [vocab_size, embed_dim] if vocab_size and embed_dim else None
    if shape is None and not reuse:
        raise ValueError(
            f"vocab_size ({vocab_size}) and embed_dim ({embed_dim}) are required unless reuse is set."
        )
    with tf.variable_scope(scope, "EmbedSequence", reuse=reuse):
        table = tf_slim.model_variable(
            "embeddings", shape, initializer=initializer, regularizer=regularizer, trainable=trainable
        )
        return (embedding_lookup_unique if unique else tf.nn.embedding_lookup)(table, ids)
