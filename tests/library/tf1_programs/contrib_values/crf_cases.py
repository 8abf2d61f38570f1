import numpy as np
import tensorflow as tf
from common import case, contrib, normal, run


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
